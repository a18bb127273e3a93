/* Assembler macro for a library that only forwards to libunwind.so.8 (see exports.h). */
/* clang-format off */
#include "local/entry.h"

/* Defines each of `names`, after `prefix`. */
.macro FORWARD prefix, names:vararg
    .text
    .irp name, \names
    JUMPING \prefix\name, __unspool\prefix\name
    .endr
.endm

.macro FORWARD_ACCESSORS prefix
    FORWARD \prefix, find_proc_info, put_unwind_info, get_dyn_info_list_addr, resume
    FORWARD \prefix, access_mem, access_reg, access_fpreg, get_proc_name, get_elf_filename
.endm

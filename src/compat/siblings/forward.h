/* Assembler macro for a library that only forwards to libunwind.so.8 (see exports.h). */
/* clang-format off */
#include <cet.h>

/* Defines each of `names`, after `prefix`. */
.macro FORWARD prefix, names:vararg
    .text
    .irp name, \names
    FORWARD_ONE \prefix\name
    .endr
.endm

.macro FORWARD_ACCESSORS prefix
    FORWARD \prefix, find_proc_info, put_unwind_info, get_dyn_info_list_addr, resume
    FORWARD \prefix, access_mem, access_reg, access_fpreg, get_proc_name, get_elf_filename
.endm

.macro FORWARD_ONE name
    .globl \name
    .type \name, @function
    .p2align 4
\name:
    .cfi_startproc
    _CET_ENDBR
    jmp *__unspool\name@GOTPCREL(%rip)
    .cfi_endproc
    .size \name, . - \name
.endm

    .section .note.GNU-stack, "", @progbits

/* Assembler macros for the data that libunwind.so.8 and a sibling must both define. */
/* clang-format off */
#ifdef __x86_64__
#include "x86_64/context.h"
#endif

/* Programs copy this by a relocation, and the loader warns at every start if ours is larger than
 * the one that they were linked with. So it claims the 64 bytes of libunwind 1.6, and has the 88
 * of 1.8 for those who read it in place. */
.macro ACCESSOR_TABLE prefix
    .data
    .p2align 3
    .globl \prefix\()accessors
    .type \prefix\()accessors, @object
    .size \prefix\()accessors, 64
\prefix\()accessors:
    .irp name, find_proc_info, put_unwind_info, get_dyn_info_list_addr, access_mem, access_reg, \
        access_fpreg, resume, get_proc_name, get_elf_filename
    .quad \prefix\name
    .endr
    .quad 0, 0
.endm

/* Where struct user_regs_struct keeps each register, by DWARF number. */
.macro REGISTER_OFFSETS
    .section .rodata
    .p2align 2
    .globl _UPT_reg_offset
    .type _UPT_reg_offset, @object
_UPT_reg_offset:
#if defined(__x86_64__)
    .irp word, USER_REGS_WORDS
    .long 8 * \word
    .endr
#elif defined(__aarch64__)
    .rept 34
    .long 2 * (. - _UPT_reg_offset)
    .endr
    .fill 64, 4, 0
#endif
    .size _UPT_reg_offset, . - _UPT_reg_offset
.endm

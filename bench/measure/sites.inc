/* Macros that make functions by the thousand, far faster than a compiler would. sites.h tells how
 * they are called. Their frames are a compiler's: one in eight is based on rbp, half of the others
 * save rbp and use it for something else, and sizes and spacing are irregular. */

/* A function with `count` call sites. Each site is "call *%rax; jmp *%rbx", padded to `stride`. */
.macro function count, framed, bulk
    .set seed, (seed * 1103515245 + 12345) & 0x7fffffff
    .set stride, 5 + (seed >> 8 & 3)
    .set locals, \bulk + 16 * (seed >> 12 & 7)
    .if \framed || (seed >> 16 & 7) == 0
    .set style, 0
    .else
    .set style, 1 + (seed >> 20 & 1)
    .endif
    .skip 1 + (seed >> 24 & 31), 0xcc
1:  .cfi_startproc
    .if style == 0
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    push %rbx
    .cfi_offset %rbx, -24
    sub $locals + 8, %rsp
    .elseif style == 1
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    push %rbx
    .cfi_def_cfa_offset 24
    .cfi_offset %rbx, -24
    sub $locals + 8, %rsp
    .cfi_def_cfa_offset locals + 32
    mov %rdi, %rbp
    .else
    push %rbx
    .cfi_def_cfa_offset 16
    .cfi_offset %rbx, -16
    sub $locals, %rsp
    .cfi_def_cfa_offset locals + 16
    .endif
    imul $stride, 8(%rdi), %rcx
    lea 2f(%rip), %rbx
    add %rbx, %rcx
    add $\count * stride, %rbx
    add $16, %rdi
    mov (%rdi), %rax
    jmp *%rcx
2:  .fill \count, stride, 0xe3ffd0ff
    .if style == 0
    mov -8(%rbp), %rbx
    leave
    .elseif style == 1
    add $locals + 8, %rsp
    .cfi_def_cfa_offset 24
    pop %rbx
    .cfi_def_cfa_offset 16
    pop %rbp
    .else
    add $locals, %rsp
    .cfi_def_cfa_offset 16
    pop %rbx
    .endif
    .cfi_def_cfa %rsp, 8
    ret
    .cfi_endproc
    .subsection 1
    .long 1b - .
    .subsection 0
.endm

/* A struct site_table called `name`. Each frame has `bulk` bytes more than it otherwise would. */
.macro site_table name, functions, count, framed, bulk=0
    .text
    .set seed, 1
3:  .cfi_startproc
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    int3
    leave
    .cfi_def_cfa %rsp, 8
    ret
    .cfi_endproc
    .subsection 1
    .balign 4
    .globl \name
\name:
    .long \functions, \count, 3b - .
    .subsection 0
    .rept \functions
    function \count, \framed, \bulk
    .endr
.endm

    .section .note.GNU-stack, "", @progbits

#include "sites.inc"

    site_table sites_plain, 2048, 1, 0
    site_table sites_framed, 2048, 1, 1
    site_table sites_many, 16384, 64, 0

    .globl sites_enter_framed
sites_enter_framed:
    .cfi_startproc
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    xor %ebp, %ebp
    call *(%rdi)
    pop %rbp
    .cfi_def_cfa_offset 8
    ret
    .cfi_endproc

    .globl sites_enter_wild
sites_enter_wild:
    .cfi_startproc
    push %rbp
    push %rbx
    push %rax
    .cfi_def_cfa_offset 32
    xor %ebp, %ebp
    mov 24(%rsp), %rbx
    mov %rsi, 24(%rsp)
    call *(%rdi)
    mov %rbx, 24(%rsp)
    pop %rax
    pop %rbx
    pop %rbp
    ret
    .cfi_endproc

/* Starts a fiber on this same stack, as runtimes do: with a null return address. */
    .globl sites_enter_fiber
sites_enter_fiber:
    push %rbp
    push %rbx
    push %rax
    xor %ebp, %ebp
    mov %rsp, %rbx
    push $0
    .cfi_startproc
    push %rax
    .cfi_def_cfa_offset 16
    call *(%rdi)
    call 1f
    ud2
    .cfi_endproc
1:  mov %rbx, %rsp
    pop %rax
    pop %rbx
    pop %rbp
    ret

    .globl sites_enter_interpreted
sites_enter_interpreted:
    .cfi_startproc
    push %rbx
    .cfi_def_cfa_offset 16
    .cfi_offset %rbx, -16
    mov %rsp, %rbx
    .cfi_def_cfa_register %rbx
    call *(%rdi)
    pop %rbx
    .cfi_def_cfa %rsp, 8
    ret
    .cfi_endproc

/* Frames that compilers do not make on demand. Each is name(arg, next), and calls
 * next(arg, its own return address). */
.macro begin name
    .globl \name
    .type \name, @function
\name:
    .cfi_startproc
    mov %rsi, %rax
    mov (%rsp), %rsi
.endm

.macro finish
    .cfi_def_cfa rsp, 8
    ret
    .cfi_endproc
.endm

    .text
/* rbp holds no frame pointer, and the caller's is saved that far down. */
.macro scratch_rbp name, size
begin \name
    sub $\size, %rsp
    .cfi_adjust_cfa_offset \size
    mov %rbp, (%rsp)
    .cfi_rel_offset rbp, 0
    mov %rsi, %rbp
    call *%rax
    mov (%rsp), %rbp
    .cfi_restore rbp
    add $\size, %rsp
finish
.endm
scratch_rbp frame_rbp_saved_near, 8
scratch_rbp frame_rbp_saved_far, 136

/* The CFA is on rbx, as in the loader's trampolines. */
begin frame_on_rbx
    push %rbx
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset rbx, 0
    mov %rsp, %rbx
    .cfi_def_cfa_register rbx
    and $-256, %rsp
    call *%rax
    mov %rbx, %rsp
    pop %rbx
    .cfi_restore rbx
finish

/* The CFA is *(rsp + 8) + 8, as in OpenSSL. */
begin frame_indirect
    mov %rsp, %rcx
    .cfi_def_cfa_register rcx
    sub $16, %rsp
    and $-256, %rsp
    mov %rcx, 8(%rsp)
    .cfi_escape 0x0f, 5, 0x77, 8, 0x06, 0x23, 8
    call *%rax
    mov 8(%rsp), %rsp
finish

/* The caller's rbp is kept in rbx. */
begin frame_rbp_in_rbx
    push %rbx
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset rbx, 0
    mov %rbp, %rbx
    .cfi_register rbp, rbx
    xor %ebp, %ebp
    call *%rax
    mov %rbx, %rbp
    .cfi_restore rbp
    pop %rbx
    .cfi_restore rbx
finish

    .section .note.GNU-stack, "", @progbits

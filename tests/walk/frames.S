/* Frames that compilers do not make on demand. Each is name(arg, next), and calls
 * next(arg, its own return address). */
#ifdef __x86_64__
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
scratch_rbp frame_fp_saved_near, 8
scratch_rbp frame_fp_saved_far, 136

/* The CFA is on rbx, as in the loader's trampolines. */
begin frame_on_other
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
begin frame_fp_in_other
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

#else
.macro begin name
    .globl \name
    .type \name, @function
\name:
    .cfi_startproc
    hint #34
    mov x16, x1
    mov x1, x30
.endm

.macro finish
    .cfi_def_cfa sp, 0
    .cfi_restore x30
    ret
    .cfi_endproc
.endm

/* Stores x30 and another register under sp. */
.macro push_link other
    stp \other, x30, [sp, #-16]!
    .cfi_def_cfa_offset 16
    .cfi_offset \other, -16
    .cfi_offset x30, -8
.endm

.macro pop_link other
    ldp \other, x30, [sp], #16
    .cfi_restore \other
.endm

    .text
    .balign 4
/* x29 holds no frame pointer, and the caller's is saved that far under x30. */
.macro scratch_fp name, distance
begin \name
    sub sp, sp, #160
    .cfi_def_cfa_offset 160
    str x29, [sp, #144 - \distance]
    str x30, [sp, #144]
    .cfi_rel_offset x29, 144 - \distance
    .cfi_rel_offset x30, 144
    mov x29, x1
    blr x16
    ldr x29, [sp, #144 - \distance]
    ldr x30, [sp, #144]
    .cfi_restore x29
    add sp, sp, #160
finish
.endm
scratch_fp frame_fp_saved_near, 8
scratch_fp frame_fp_saved_far, 136

begin frame_on_other
    push_link x19
    mov x19, sp
    .cfi_def_cfa_register x19
    and sp, x19, #-256
    blr x16
    mov sp, x19
    pop_link x19
finish

/* The CFA is *sp + 16. */
begin frame_indirect
    push_link x19
    mov x9, sp
    sub x10, x9, #16
    and sp, x10, #-256
    str x9, [sp]
    .cfi_escape 0x0f, 5, 0x8f, 0, 0x06, 0x23, 16
    blr x16
    ldr x9, [sp]
    mov sp, x9
    pop_link x19
finish

begin frame_fp_in_other
    push_link x19
    mov x19, x29
    .cfi_register x29, x19
    mov x29, #0
    blr x16
    mov x29, x19
    .cfi_restore x29
    pop_link x19
finish
#endif

    .section .note.GNU-stack, "", @progbits

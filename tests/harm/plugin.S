/* through(arg, next) calls next(arg, its own return address) from a zeroed frame of FRAME bytes.
 * Builds with 136 <= FRAME < 16000 differ in that number alone, in the code and in the CFI.
 * With -DFILLING=%rsi, a stale rule finds a return address wherever it looks. */
#ifdef __aarch64__
    /* Code follows the notes there, and must be at one place with a build-id or without. */
    .section apart, "ax"
    .balign 2048
#else
    .text
#endif
    .globl through
    .type through, @function
through:
    .cfi_startproc
#ifdef __x86_64__
#ifndef FILLING
#define FILLING $0
#endif
    mov %rsi, %rax
    mov (%rsp), %rsi
    sub $FRAME, %rsp
    .cfi_adjust_cfa_offset FRAME
    mov $FRAME / 8, %ecx
1:  movq FILLING, -8(%rsp, %rcx, 8)
    loop 1b
    call *%rax
    add $FRAME, %rsp
    .cfi_adjust_cfa_offset -FRAME
#else
    mov x16, x1
    mov x1, x30
    mov x9, #FRAME + 8
    sub sp, sp, x9
    .cfi_adjust_cfa_offset FRAME + 8
    str x30, [sp, #FRAME]
    .cfi_offset x30, -8
    mov x9, #FRAME
1:  sub x9, x9, #8
    str xzr, [sp, x9]
    cbnz x9, 1b
    blr x16
    ldr x30, [sp, #FRAME]
    .cfi_restore x30
    mov x9, #FRAME + 8
    add sp, sp, x9
    .cfi_adjust_cfa_offset -(FRAME + 8)
#endif
    ret
    .cfi_endproc
    .size through, . - through

    .section .note.GNU-stack, "", @progbits

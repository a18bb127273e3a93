/* through(arg, next) calls next(arg, its own return address) from a zeroed frame of FRAME bytes.
 * Builds with 136 <= FRAME < 16000 differ in that number alone, in the code and in the CFI.
 * With -DFILLING=%rsi, a stale rule finds a return address wherever it looks. */
#ifndef FILLING
#define FILLING $0
#endif
    .text
    .globl through
    .type through, @function
through:
    .cfi_startproc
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
    ret
    .cfi_endproc
    .size through, . - through

    .section .note.GNU-stack, "", @progbits

/* long plugin(long (*function)(void)) calls its argument from a frame of FRAME bytes, which it fills
 * with zeros. Builds that differ in FRAME have the same layout, and the same return address. */
#ifndef FRAME
#define FRAME 24
#endif
    .text
    .globl plugin
    .type plugin, @function
plugin:
    .cfi_startproc
    sub $FRAME, %rsp
    .cfi_adjust_cfa_offset FRAME
    mov %rdi, %rdx
    mov %rsp, %rdi
    mov $FRAME, %ecx
    xor %eax, %eax
    rep stosb
    call *%rdx
    add $FRAME, %rsp
    .cfi_adjust_cfa_offset -FRAME
    ret
    .cfi_endproc
    .size plugin, . - plugin

    .section .note.GNU-stack, "", @progbits

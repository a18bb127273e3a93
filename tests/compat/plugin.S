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
#ifdef __aarch64__
    sub sp, sp, #FRAME + 8
    .cfi_def_cfa_offset FRAME + 8
    str x30, [sp, #FRAME]
    .cfi_offset x30, -8
    mov x1, #FRAME
1:  subs x1, x1, #8
    str xzr, [sp, x1]
    b.ne 1b
    blr x0
    ldr x30, [sp, #FRAME]
    add sp, sp, #FRAME + 8
    .cfi_restore x30
    .cfi_def_cfa_offset 0
#else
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
#endif
    ret
    .cfi_endproc
    .size plugin, . - plugin

    .section .note.GNU-stack, "", @progbits

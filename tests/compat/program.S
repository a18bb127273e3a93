/* With plugin.S, a program that stops below `plugin`, with its outermost return address in rbx. It
 * then runs its argument. */
    .text
    .globl _start
_start:
    .cfi_startproc
    .cfi_undefined rip
    lea stop(%rip), %rdi
    lea 1f(%rip), %rbx
    call plugin
1:  lea 16(%rsp), %rsi
    mov (%rsi), %rdi
    xor %edx, %edx
    mov $59, %eax /* execve */
    syscall
    hlt
    .cfi_endproc

stop:
    .cfi_startproc
    int3
    ret
    .cfi_endproc

    .section .note.GNU-stack, "", @progbits

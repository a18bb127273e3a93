/* Frames whose layout the tests know. common.h describes them. */
#define KNOWN 0x5a00

.macro LABEL name
    .globl \name
\name:
.endm

.macro FUNCTION name
    .type \name, @function
    LABEL \name
    .cfi_startproc
.endm

.macro END name
    .cfi_endproc
    .size \name, . - \name
.endm

.macro GROW bytes
    sub $\bytes, %rsp
    .cfi_adjust_cfa_offset \bytes
.endm

.macro EACH_SAVED action
    \action rbx, 3
    \action rbp, 6
    \action r12, 12
    \action r13, 13
    \action r14, 14
    \action r15, 15
.endm

.macro SET_KNOWN reg, number
    mov %\reg, 8 * \number(%rsp)
    .cfi_rel_offset \reg, 8 * \number
    mov $KNOWN + \number, %\reg
.endm

.macro NOTE_AFTER reg, number
    mov %\reg, registers_after + 8 * \number(%rip)
    mov 8 * \number(%rsp), %\reg
    .cfi_restore \reg
.endm

    .text
FUNCTION with_known_registers
    GROW 136
    EACH_SAVED SET_KNOWN
    call *%rdi
LABEL known_return
    EACH_SAVED NOTE_AFTER
    GROW -136
    ret
END with_known_registers

FUNCTION with_pushed_arguments
    .cfi_personality 0x9b, personality_slot
    .cfi_lsda 0x1b, pushed_lsda
    push %rbp
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset rbp, 0
    mov %rsp, %rbp
    .cfi_def_cfa_register rbp
    sub $16, %rsp
    .cfi_escape 0x2e, 16
    call *%rdi
LABEL pushed_return
    mov $-1, %rax
    jmp 1f
LABEL pushed_landing_pad
    mov %rbp, %rax
    sub %rsp, %rax
1:  leave
    .cfi_def_cfa rsp, 8
    ret
LABEL pushed_end
END with_pushed_arguments

FUNCTION pushed_personality
    ud2
END pushed_personality

FUNCTION ends_in_call
    GROW 72
    call *%rdi
END ends_in_call

FUNCTION starts_with_trap
    ud2
LABEL trap_end
    ret
END starts_with_trap

    .type without_cfi, @function
LABEL without_cfi
    push %rbp
    mov %rsp, %rbp
    call *%rdi
LABEL without_cfi_return
    pop %rbp
    ret
    .size without_cfi, . - without_cfi

FUNCTION with_odd_frame
    push %r12
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset r12, 0
    .rept 1000
    .cfi_escape 0x0e, 16
    .endr
    mov %rsp, %r12
    .cfi_def_cfa_register r12
    and $-64, %rsp
    call *%rdi
LABEL odd_return
    mov %r12, %rsp
    .cfi_def_cfa_register rsp
    pop %r12
    .cfi_adjust_cfa_offset -8
    ret
LABEL odd_end
END with_odd_frame

LABEL lazy_stub
    jmp *personality_slot(%rip)
    .byte 0x68, 1, 0, 0, 0, 0xe9, 0, 0, 0, 0

    .data
personality_slot:
    .quad pushed_personality
    .hidden pushed_lsda, registers_after
LABEL pushed_lsda
    .quad 0
LABEL registers_after
    .zero 8 * 16

    .section .note.GNU-stack, "", @progbits

/* Saving and loading the registers of a ucontext_t. resume.c pins the offsets. */
#include <sys/syscall.h>

#include "x86_64/assembly.h"
#include "x86_64/context.h"
#include "x86_64/shadow.h"

#define GREG(index) (CONTEXT_GREGS + 8 * (index))
#define RDI GREG(8)
#define RSP GREG(15)
#define RIP GREG(16)

/* Applies a macro to each register's name and offset, in the order of gregs, up to rcx. */
.macro EACH_REGISTER action
    .set offset, CONTEXT_GREGS
    .irp reg, r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax, rcx
    \action \reg, offset
    .set offset, offset + 8
    .endr
.endm

.macro SAVE reg, at
    mov %\reg, \at(%rdi)
.endm

.macro LOAD reg, at
    .ifnc \reg, rdi
    mov \at(%rdi), %\reg
    .endif
.endm

    .text
/* Of the floating-point state only the control words outlive a call. */
FUNCTION _Ux86_64_getcontext
    EACH_REGISTER SAVE
    lea 8(%rsp), %rax
    mov %rax, RSP(%rdi)
    mov (%rsp), %rax
    mov %rax, RIP(%rdi)
    lea CONTEXT_FPU(%rdi), %rax
    mov %rax, CONTEXT_FPREGS(%rdi)
    fnstcw (%rax)
    stmxcsr FPU_MXCSR(%rax)
    xor %eax, %eax
    ret
END _Ux86_64_getcontext

/* Gives up r10 and r11, as a call does. Once rsp has moved a signal may overwrite the context, so
 * that comes last. */
FUNCTION _Ux86_64_setcontext
    xor %esi, %esi
    .globl usp_x86_64_jump
    .hidden usp_x86_64_jump
usp_x86_64_jump:
    POP_SHADOW rsi
    lea CONTEXT_FPU(%rdi), %rax
    cmp %rax, CONTEXT_FPREGS(%rdi)
    jne 1f
    fldcw (%rax)
    ldmxcsr FPU_MXCSR(%rax)
1:  .cfi_undefined rip
    EACH_REGISTER LOAD
    mov RSP(%rdi), %r10
    mov RIP(%rdi), %r11
    mov RDI(%rdi), %rdi
    mov %r10, %rsp
    notrack jmp *%r11
END _Ux86_64_setcontext

    .hidden usp_x86_64_sigreturn
FUNCTION usp_x86_64_sigreturn
    .cfi_undefined rip
    POP_SHADOW rsi
    mov %rdi, %rsp
    mov $SYS_rt_sigreturn, %eax
    syscall
    ud2
END usp_x86_64_sigreturn

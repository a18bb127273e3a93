/* The frames of duties.c. Each but the last takes a function, and calls it. */
.macro BEGIN name, personality, how
    .text
    .globl \name
\name:
    .cfi_startproc \how
    .cfi_personality 0x9b, \personality\()_routine
    .cfi_lsda 0x1b, .L\name\()_lsda
    push %rbx
    .ifb \how
    .cfi_def_cfa_offset 16
    .cfi_offset rbx, -16
    .endif
.endm

.macro END name
    .cfi_endproc
    .section .rodata
    .balign 4
.L\name\()_lsda:
.endm

/* A frame of our own language, whose landing pad returns rbx + rdx. Its LSDA ends with the pad's
 * offset. Read as C's table, it would say that there is nothing to do. */
.macro OWN name, how, action:vararg
    BEGIN \name, own, \how
    mov $1, %ebx
    \action
    jmp 2f
1:  lea (%rbx, %rdx), %eax
2:  pop %rbx
    ret
    END \name
    .byte 0xff, 0xff, 1, 4, 0, 0x7f, 0, 0
    .long 1b - \name
.endm

/* A landing pad of C's. It counts, unless rsp is not what rbx says. */
.macro CLEANUP
    cmp %rbx, %rsp
    jne 9f
    incl cleanups(%rip)
9:  mov %rbx, %rsp
    mov %rax, %rdi
    call _Unwind_Resume@PLT
.endm

    OWN own_calling, , call *%rdi
    OWN own_trapping, , ud2

/* Its call has arguments on the stack. */
    BEGIN pushing, c
    mov %rsp, %rbx
    sub $16, %rsp
    .cfi_adjust_cfa_offset 16
    .cfi_escape 0x2e, 16
    call *%rdi
    .cfi_adjust_cfa_offset -16
    .cfi_escape 0x2e, 0
1:  CLEANUP
2:  END pushing
    .byte 0xff, 0xff, 1, 8, 0, 1b - pushing, 1b - pushing, 0, 1b - pushing, 2b - 1b, 0, 0

/* It traps at its return address, and only the trap has a cleanup. */
    BEGIN calling_then_trapping, c
    mov %rsp, %rbx
    call *%rdi
1:  ud2
2:  CLEANUP
3:  END calling_then_trapping
    .set start, calling_then_trapping
    .byte 0xff, 0xff, 1, 12, 0, 1b - start, 0, 0, 1b - start, 2, 2b - start, 0
    .byte 2b - start, 3b - 2b, 0, 0

/* Its pad counts from a base of its own, at 255. A reader that missed the base would take the rest
 * for a table whose first entry says that there is nothing to do. */
    BEGIN rebased, c
    mov %rsp, %rbx
    .org rebased + 8, 0x90
    call *%rdi
    .org rebased + 256
    CLEANUP
    END rebased
    .byte 0x41, 0xff, 1, 0xff, 1, 8, 2, 0, 0, 0, 8, 2, 1, 0
    .fill 255, 1, 0

/* Like LuaJIT's, its FDE has no rules. */
    OWN own_raising, simple, call _Unwind_RaiseException@PLT

/* ld would merge CIEs whose routines are named by local symbols of one section. */
    .data
    .globl own_routine, c_routine
own_routine:
    .quad own_personality
c_routine:
    .quad __gcc_personality_v0

    .section .note.GNU-stack, "", @progbits

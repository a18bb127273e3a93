/* Work for the oracle: CFI that compilers do not write, valid at every instruction; some that is
 * wrong; and frames with none. */

/* Lists the function in `works`, as a struct work. */
.macro WORK name
    .section .rodata
.Lname_\name: .asciz "\name"
    .data
    .quad .Lname_\name, \name, 0
    .text
    .type \name, @function
\name:
.endm

.macro SAVE reg
    push %\reg
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset %\reg, 0
.endm

.macro RESTORE reg
    pop %\reg
    .cfi_adjust_cfa_offset -8
    .cfi_restore %\reg
.endm

    .data
    .p2align 3
    .globl works
works:

    .text
/* Its callers' rules get their registers from here. */
callee:
    .cfi_startproc
    .irp reg, rbx, rbp, r12, r13, r14, r15
    SAVE \reg
    mov $-1, %\reg
    .endr
    .irp reg, r15, r14, r13, r12, rbp, rbx
    RESTORE \reg
    .endr
    ret
    .cfi_endproc

WORK cfa_on_scratch_registers
    .cfi_startproc
    .irp reg, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
    lea 40(%rsp), %\reg
    .cfi_def_cfa %\reg, -32
    sub $300, %rsp
    and $-256, %rsp
    lea -40(%\reg), %rsp
    .cfi_def_cfa %rsp, 8
    .endr
    ret
    .cfi_endproc

WORK cfa_on_saved_registers
    .cfi_startproc
    .irp reg, rbx, r12, r13, r14, r15
    SAVE \reg
    mov %rsp, %\reg
    .cfi_def_cfa_register %\reg
    and $-512, %rsp
    call callee
    mov %\reg, %rsp
    .cfi_def_cfa_register %rsp
    RESTORE \reg
    .endr
    ret
    .cfi_endproc

WORK cfa_by_expression
    .cfi_startproc
    lea 8(%rsp), %rax
    mov $3, %ecx
    sub $56, %rsp
    .cfi_def_cfa_offset 64
    mov %rax, 24(%rsp)
    /* breg7 0; breg2 0; lit8; mul; plus; deref */
    .cfi_escape 0x0f, 8, 0x77, 0, 0x72, 0, 0x38, 0x1e, 0x22, 0x06
    nop
    /* breg7 24; deref; plus_uconst 0 */
    .cfi_escape 0x0f, 5, 0x77, 24, 0x06, 0x23, 0
    call callee
    add $56, %rsp
    .cfi_def_cfa %rsp, 8
    ret
    .cfi_endproc

WORK return_address_in_register
    .cfi_startproc
    pop %rsi
    .cfi_def_cfa_offset 0
    .cfi_register %rip, %rsi
    movq $0, -8(%rsp)
    SAVE rbx
    mov %rsi, %rbx
    .cfi_register %rip, %rbx
    call callee
    mov %rbx, %rdx
    .cfi_register %rip, %rdx
    RESTORE rbx
    jmp *%rdx
    .cfi_endproc

WORK registers_in_odd_places
    .cfi_startproc
    sub $70008, %rsp
    .cfi_adjust_cfa_offset 70008
    .cfi_val_offset %rsp, 0
    mov %rbp, 8(%rsp)
    .cfi_rel_offset %rbp, 8
    mov %r12, %rbp
    .cfi_register %r12, %rbp
    not %r12
    mov %r13, 16(%rsp)
    /* r13 is at: breg7 16 */
    .cfi_escape 0x10, 13, 2, 0x77, 16
    xor %r13d, %r13d
    inc %r14
    /* r14 is: breg14 -1 */
    .cfi_escape 0x16, 14, 2, 0x7e, 0x7f
    call callee
    dec %r14
    .cfi_same_value %r14
    mov 16(%rsp), %r13
    .cfi_restore %r13
    mov %rbp, %r12
    .cfi_restore %r12
    mov 8(%rsp), %rbp
    .cfi_restore %rbp
    add $70008, %rsp
    .cfi_adjust_cfa_offset -70008
    ret
    .cfi_endproc

WORK nested_states
    .cfi_startproc
    .rept 7
    .cfi_remember_state
    push %rcx
    .cfi_adjust_cfa_offset 8
    .endr
    call callee
    .rept 7
    pop %rcx
    .cfi_restore_state
    .endr
    ret
    .cfi_endproc

WORK untracked_registers
    .cfi_startproc
    pushfq
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset 49, 0
    sub $32, %rsp
    .cfi_adjust_cfa_offset 32
    movups %xmm15, (%rsp)
    .cfi_rel_offset %xmm15, 0
    stmxcsr 16(%rsp)
    .cfi_rel_offset 64, 16
    .cfi_undefined %rax
    .cfi_register 33, 34
    call callee
    add $40, %rsp
    .cfi_adjust_cfa_offset -40
    ret
    .cfi_endproc

/* Where the return address should be, the CFI finds each kind of value that is not one. */
WORK wrong_cfi
    .cfi_startproc
    lea callee(%rip), %rcx
    lea works(%rip), %rdx
    .irp junk, $0, $1, $-1, $0x7000, %rsp, %rcx, %rdx
    push \junk
    call callee
    pop %rax
    .endr
    ret
    .cfi_endproc

/* The CFI misses one push among others that it describes. Nothing but the word that it finds tells. */
WORK cfi_misses_a_push
    .cfi_startproc
    SAVE rbx
    mov $3, %ebx
    push $1
    push $2
1:  dec %ebx
    jnz 1b
    add $16, %rsp
    RESTORE rbx
    ret
    .cfi_endproc

/* The same, at a return address. */
WORK cfi_misses_arguments
    .cfi_startproc
    SAVE rbx
    push $1
    push $2
    call callee
    add $16, %rsp
    RESTORE rbx
    ret
    .cfi_endproc

/* No reading of the instructions gives the size of this frame. */
WORK wrong_cfi_for_good
    .cfi_startproc
    mov $16, %eax
    movd %eax, %xmm0
    sub %rax, %rsp
    movq $1, (%rsp)
    movd %xmm0, %eax
    add %rax, %rsp
    ret
    .cfi_endproc

/* Vector and cipher routines align the stack, and keep the old rsp where they like. */
.macro SPIN
    mov $3, %ecx
1:  movaps %xmm0, (%rsp)
    dec %ecx
    jnz 1b
.endm

    .p2align 4
WORK no_cfi_sp_in_scratch_register
    mov %rsp, %r11
    and $-32, %rsp
    sub $320, %rsp
    SPIN
    mov %r11, %rsp
    ret

    .p2align 4
WORK no_cfi_sp_in_saved_register
    push %r13
    lea 16(%rsp), %r13
    and $-64, %rsp
    sub $64, %rsp
    call callee
    SPIN
    lea -16(%r13), %rsp
    pop %r13
    ret

    .p2align 4
WORK no_cfi_sp_in_slot
    push %rbx
    push %rbp
    mov %rsp, %rax
    sub $200, %rsp
    and $-64, %rsp
    mov %rax, 152(%rsp)
    xor %eax, %eax
    xor %ebp, %ebp
    call callee
    SPIN
    mov 152(%rsp), %rsp
    pop %rbp
    pop %rbx
    ret

/* As OpenSSL's multiplication, whose frame's size depends on an argument. */
    .p2align 4
WORK no_cfi_sp_in_indexed_slot
    mov $5, %r9d
    mov %rsp, %rax
    push %rbx
    push %r12
    sub $128, %rsp
    and $-1024, %rsp
    mov %rax, 8(%rsp, %r9, 8)
    xor %ebx, %ebx
    mov %rbx, %rax
    mov %rbx, %r12
    SPIN
    mov 8(%rsp, %r9, 8), %rsi
    mov -16(%rsi), %r12
    mov -8(%rsi), %rbx
    lea (%rsi), %rsp
    ret

    .p2align 4
WORK no_cfi_sp_as_distance
    mov %rsp, %rdx
    and $-256, %rsp
    sub $16, %rsp
    sub %rsp, %rdx
    SPIN
    add %rdx, %rsp
    ret

    .p2align 4
WORK no_cfi_frame_pointer
    push %rbp
    mov %rsp, %rbp
    push %rbx
    push %r15
    xor %ebx, %ebx
    mov $100000, %r15d
    sub %r15, %rsp
    call callee
    lea -16(%rbp), %rsp
    pop %r15
    pop %rbx
    pop %rbp
    ret

/* As V8's builtins: it pushes in a loop, and its way out tells nothing. */
WORK no_cfi_pushing_loop
    push %rbp
    mov %rsp, %rbp
    mov $5, %ecx
    test %ecx, %ecx
    jz 3f
    jmp 2f
1:  push %rcx
2:  dec %ecx
    jnz 1b
    call callee
3:  mov %rbp, %rax
    mov %rax, %rsp
    pop %rbp
    ret

    .data
    .quad 0, 0, 0

    .section .note.GNU-stack, "", @progbits

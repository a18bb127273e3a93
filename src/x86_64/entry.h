/* Assembler macro for a public function that must see its caller's registers untouched. */
/* clang-format off */
#include "x86_64/assembly.h"

/* Defines `name`. It lays a struct caller (local/trace.h) under its return address, and calls
 * `function` with its own arguments and that struct's address: as argument number `place`,
 * which is 2 to 5, or 7. */
.macro CAPTURING name, function, place
    .pushsection unspool_entry, "ax", @progbits
FUNCTION \name
    .irp reg, r15, r14, r13, r12, rbx, rbp
    push %\reg
    .cfi_adjust_cfa_offset 8
    .endr
    .if \place == 2
    mov %rsp, %rsi
    .elseif \place == 3
    mov %rsp, %rdx
    .elseif \place == 4
    mov %rsp, %rcx
    .elseif \place == 5
    mov %rsp, %r8
    .endif
    push %rsp
    .cfi_adjust_cfa_offset 8
    call \function
    add $56, %rsp
    .cfi_adjust_cfa_offset -56
    ret
END \name
    .popsection
.endm

/* A function that only passes control to another library's. */
.macro JUMPING name, target
FUNCTION \name
    jmp *\target@GOTPCREL(%rip)
END \name
.endm

/* Assembler macro for a public function that must see its caller's registers untouched. */
/* clang-format off */
#include "aarch64/assembly.h"

/* Defines `name`. It lays a struct caller (local/trace.h) at the top of its frame, and calls
 * `function` with its own arguments and that struct's address, as argument number `place`. */
.macro CAPTURING name, function, place
    .pushsection unspool_entry, "ax", %progbits
FUNCTION \name
    mov x9, x30
#if FEATURE_PAC
    hint #25 /* paciasp */
    .cfi_window_save
#endif
    stp x29, x30, [sp, #-176]!
    .cfi_def_cfa_offset 176
    .cfi_offset x29, -176
    .cfi_offset x30, -168
    stp x29, x19, [sp, #16]
    mov x29, sp
    stp x20, x21, [sp, #32]
    stp x22, x23, [sp, #48]
    stp x24, x25, [sp, #64]
    stp x26, x27, [sp, #80]
    str x28, [sp, #96]
    stp d8, d9, [sp, #104]
    stp d10, d11, [sp, #120]
    stp d12, d13, [sp, #136]
    stp d14, d15, [sp, #152]
    str x9, [sp, #168]
    .irp number, 1, 2, 3, 4, 5, 6, 7
    .if \place == \number + 1
    add x\number, sp, #16
    .endif
    .endr
    bl \function
    ldp x29, x30, [sp], #176
    .cfi_restore x29
    .cfi_restore x30
    .cfi_def_cfa_offset 0
#if FEATURE_PAC
    hint #29 /* autiasp */
    .cfi_window_save
#endif
    ret
END \name
    .popsection
.endm

/* A function that only passes control to another library's. */
.macro JUMPING name, target
FUNCTION \name
    adrp x16, :got:\target
    ldr x16, [x16, :got_lo12:\target]
    br x16
END \name
.endm

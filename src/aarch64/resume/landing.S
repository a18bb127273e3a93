#include "aarch64/assembly.h"
#include "common/probe.h"

/* DW_CFA_expression: it is saved at x0 + 8 * number. */
.macro IN_ARRAY number
    .cfi_escape 0x10, \number, 3, 0x70, 0x80 | (8 * \number & 0x7f), 8 * \number >> 7
.endm

/* To a sampler, the landing pad's frame is the caller all along, as if a signal had interrupted it.
 * Once sp has moved a signal may overwrite the array, so that comes last. A return needs no BTI at
 * the pad, where compilers put none. */
    .text
    .hidden usp_land
FUNCTION usp_land
    .cfi_signal_frame
    .cfi_return_column 32
    .cfi_def_cfa x1, 0
    .cfi_register 32, x2
    .irp number, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30
    IN_ARRAY \number
    .endr
.Lprobe:
    nop
    mov x16, x1
    mov x17, x2
    .cfi_def_cfa x16, 0
    .cfi_register 32, x17
    ldp x19, x20, [x0, #8 * 19]
    ldp x21, x22, [x0, #8 * 21]
    ldp x23, x24, [x0, #8 * 23]
    ldp x25, x26, [x0, #8 * 25]
    ldp x27, x28, [x0, #8 * 27]
    ldp x29, x30, [x0, #8 * 29]
    .irp number, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30
    .cfi_same_value \number
    .endr
    add x1, x0, #8 * 72
    ldp d8, d9, [x1]
    ldp d10, d11, [x1, #16]
    ldp d12, d13, [x1, #32]
    ldp d14, d15, [x1, #48]
    ldp x2, x3, [x0, #16]
    ldp x0, x1, [x0]
    mov sp, x16
    ret x17
END usp_land

    LANDING_PROBE .Lprobe, "8@x1 8@x2"

#include "common/probe.h"
#include "x86_64/assembly.h"
#include "x86_64/shadow.h"

/* Applies a macro to the name and DWARF number of each callee-saved register. */
.macro EACH_SAVED action
    \action rbx, 3
    \action rbp, 6
    .irp number, 12, 13, 14, 15
    \action r\number, \number
    .endr
.endm

/* DW_CFA_expression: it is saved at rdi + 8 * number. */
.macro IN_ARRAY reg, number
    .cfi_escape 0x10, \number, 3, 0x75, 0x80 | 8 * \number, 0
.endm

.macro LOAD reg, number
    mov 8 * \number(%rdi), %\reg
    .cfi_same_value \reg
.endm

/* To a sampler, the landing pad's frame is the caller all along, as if a signal had interrupted it.
 * Once rsp has moved a signal may overwrite the array, so that comes last. */
    .text
    .globl usp_land
    .hidden usp_land
    .type usp_land, @function
    .p2align 4
usp_land:
    .cfi_startproc
    .cfi_signal_frame
    .cfi_def_cfa rsi, 0
    .cfi_register rip, rdx
    EACH_SAVED IN_ARRAY
    _CET_ENDBR
    POP_SHADOW rcx
    mov %rdx, %rcx
    .cfi_register rip, rcx
.Lprobe:
    nop
    mov (%rdi), %rax
    mov 8(%rdi), %rdx
    EACH_SAVED LOAD
    mov %rsi, %rsp
    notrack jmp *%rcx
END usp_land

    LANDING_PROBE .Lprobe, "8@%rsi 8@%rcx"

/* Assembler macro. gdb's `next` and `finish` learn from this SystemTap probe where a throw lands.
 * Its arguments are the sp and the pc. */
/* clang-format off */
.macro LANDING_PROBE label, arguments
    .section .note.stapsdt, "", @note
    .balign 4
    .long 2f - 1f, 4f - 3f, 3
1:  .asciz "stapsdt"
2:  .balign 4
3:  .quad \label, _.stapsdt.base, 0
    .asciz "libgcc", "unwind", "\arguments"
4:  .balign 4

    .section .stapsdt.base, "aG", @progbits, .stapsdt.base, comdat
    .weak _.stapsdt.base
    .hidden _.stapsdt.base
_.stapsdt.base:
    .byte 0
.endm

/* Functions of scene.h's type Through. VARIANT is 1 or 2. The variants have their call at the same
 * place, but differ in the frame's size, the LSDA's place and the landing pad, which adds VARIANT
 * to the count. */
#define FRAME_BYTES (32 * VARIANT)
#define PASTE(name, variant) name##variant
#define NAMED(name, variant) PASTE(name, variant)

/* `cfi` is empty, or names a macro that takes CFI directives. */
.macro CODE name, cfi, resume
\name:
    push %rbx
    \cfi .cfi_def_cfa_offset 16
    \cfi .cfi_offset rbx, -16
    sub $FRAME_BYTES, %rsp
    \cfi .cfi_def_cfa_offset 16 + FRAME_BYTES
    mov %rsi, %rbx
.L\name\()_call:
    call *%rdi
.L\name\()_return:
    add $FRAME_BYTES, %rsp
    pop %rbx
    ret
    .fill 16 * VARIANT, 1, 0xcc
.L\name\()_pad:
    addl $VARIANT, (%rbx)
    mov %rax, %rdi
    call *\resume(%rip)
    .fill 16 * (3 - VARIANT), 1, 0xcc
.L\name\()_end:
.endm

.macro LSDA name
    .fill 16 * VARIANT, 1, 0
.L\name\()_lsda:
    .byte 0xff, 0xff, 1, 8
    .byte .L\name\()_call - \name, .L\name\()_return - .L\name\()_call, .L\name\()_pad - \name, 0
    .byte .L\name\()_pad - \name, .L\name\()_end - .L\name\()_pad, 0, 0
    .fill 16 * (3 - VARIANT), 1, 0
.endm

.macro EMIT directive:vararg
    \directive
.endm

.macro DROP directive:vararg
.endm

#ifdef PLUGIN
/* With tables, with none, and with them in .debug_frame alone: as the build says. */
    .text
    .globl through
    .type through, @function
#ifdef DEBUG_FRAME
    .cfi_sections .debug_frame
#endif
#ifdef NO_CFI
    CODE through, DROP, resume
#else
    .cfi_startproc
#ifndef DEBUG_FRAME
    .cfi_personality 0x9b, personality
    .cfi_lsda 0x1b, .Lthrough_lsda
#endif
    CODE through, EMIT, resume
    .cfi_endproc
#endif
    .section .rodata
    LSDA through
    .data
personality:
    .quad __gxx_personality_v0
resume:
    .quad _Unwind_Resume

#else
/* A struct Image of code.cc: it works wherever it is copied to. */
    .data
    .balign 16
    .globl NAMED(image_, VARIANT)
NAMED(image_, VARIANT):
    CODE generated, DROP, resume
    LSDA generated
    .org generated + 240
personality:
    .quad __gxx_personality_v0
resume:
    .quad _Unwind_Resume
cie:
    .long 2f - 1f
1:  .long 0
    .byte 1
    .asciz "zPLR"
    .byte 1, 0x78, 16, 7, 0x9b
    .long personality - .
    .byte 0x1b, 0x1b, 0x0c, 7, 8, 0x90, 1
    .balign 8, 0
2:  .long 4f - 3f
3:  .long . - cie
    .long generated - ., .Lgenerated_end - generated
    .byte 4
    .long .Lgenerated_lsda - .
    .byte 0x41, 0x83, 2, 0x0e, 16, 0x44, 0x0e, 16 + FRAME_BYTES
    .balign 8, 0
4:  .long 0
    .org generated + 384
#endif

    .section .note.GNU-stack, "", @progbits

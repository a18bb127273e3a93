/* What every assembly file needs. The hints do nothing on processors without their feature. */
/* clang-format off */
#define BTI_C hint #34

#ifdef __ARM_FEATURE_BTI_DEFAULT
#define FEATURE_BTI 1
#else
#define FEATURE_BTI 0
#endif

#ifdef __ARM_FEATURE_PAC_DEFAULT
#define FEATURE_PAC 2
#else
#define FEATURE_PAC 0
#endif

.macro FUNCTION name
    .globl \name
    .type \name, %function
    .p2align 4
\name:
    .cfi_startproc
    BTI_C
.endm

.macro END name
    .cfi_endproc
    .size \name, . - \name
.endm

/* The linker marks a library as protected only if each of its objects is. */
    .pushsection .note.gnu.property, "a", %note
    .balign 8
    .long 4, 16, 5
    .asciz "GNU"
    .long 0xc0000000, 4, FEATURE_BTI | FEATURE_PAC, 0
    .popsection

    .pushsection .note.GNU-stack, "", %progbits
    .popsection

/* What every assembly file needs. */
/* clang-format off */
#include <cet.h>

.macro FUNCTION name
    .globl \name
    .type \name, @function
    .p2align 4
\name:
    .cfi_startproc
    _CET_ENDBR
.endm

.macro END name
    .cfi_endproc
    .size \name, . - \name
.endm

    .pushsection .note.GNU-stack, "", @progbits
    .popsection

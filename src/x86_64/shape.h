/* What a shape's machine-defined parts mean on x86_64. */
#pragma once
#include "walk/shape.h"

/* gcc's: the CFA is stored at rbp - offset, rbp is saved at rbp, and the saves count from there. */
#define SHAPE_REALIGNED SHAPE_SPECIAL_1
/* OpenSSL's: the CFA is *(rsp + the offset's low 16 bits) + its high 16 bits. */
#define SHAPE_INDIRECT SHAPE_SPECIAL_2

enum { SAVE_RBX = SAVE_FP + 1, SAVE_R12 };

/* push %rbp; mov %rsp, %rbp */
static inline shape_t shape_frame_pointer(void)
{
    return shape_make(SHAPE_FP, 8) | shape_saving(SAVE_FP, 1);
}

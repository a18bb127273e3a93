/* What a shape's machine-defined parts mean on x86_64. */
#pragma once
#include "walk/shape.h"

/* gcc's: the CFA is stored at rbp - offset, rbp is saved at rbp, and the saves count from there. */
#define SHAPE_REALIGNED SHAPE_SPECIAL_1
/* OpenSSL's: the CFA is *(rsp + the offset's low 16 bits) + its high 16 bits. */
#define SHAPE_INDIRECT SHAPE_SPECIAL_2

enum { SAVE_RBX = SAVE_FP + 1, SAVE_R12 };

/* What an unsure shape says to try. To rehearse is to follow the code with the frame's values. */
enum unsure {
    UNSURE_LANDED,          /* a call that has just landed here, then a frame pointer */
    UNSURE_REHEARSED,       /* a rehearsal alone */
    UNSURE_REHEARSED_FIRST, /* a rehearsal, then as UNSURE_LANDED */
    UNSURE_BORROWED,        /* a rehearsal, then rbp, which is still that of the former stack */
    UNSURE_CLONED,          /* the root in a new thread, and a leaf in its creator */
    UNSURE_STRETCHED,       /* an sp-based frame whose offset is added to this, or else rbp */
    UNSURE_REHEARSED_OR_SP, /* a rehearsal, then such an sp-based frame */
    UNSURE_REHEARSED_OR_FP, /* a rehearsal, then a frame pointer */
    UNSURE_MASK = 7,
};

static inline shape_t shape_unsure(enum unsure what)
{
    return shape_make(SHAPE_UNSURE, what);
}

/* push %rbp; mov %rsp, %rbp */
static inline shape_t shape_frame_pointer(void)
{
    return shape_make(SHAPE_FP, 8) | shape_saving(SAVE_FP, 1);
}

/* The one shape that an unsure one falls back on, or else the unsure shape itself. */
static inline shape_t shape_fallback(shape_t shape)
{
    enum unsure what = shape_offset(shape) & UNSURE_MASK;
    if (what == UNSURE_REHEARSED_OR_FP)
        return (shape ^ shape_unsure(what)) | shape_frame_pointer();
    return what == UNSURE_REHEARSED_OR_SP || what == UNSURE_STRETCHED ? shape ^ shape_unsure(what)
                                                                      : shape;
}

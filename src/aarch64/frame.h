/* A frame's layout, as CFI or the instructions give it, and the shape that it makes. */
#pragma once
#include "aarch64/arch.h"

enum { FRAME_UNCHANGED = 0, FRAME_ELSEWHERE = 1 };

struct layout {
    unsigned base; /* A64_SP or A64_FP */
    int64_t size;  /* from the base to the caller's sp */
    /* For x19 to x30: how many bytes below the caller's sp each is saved, or one of the above. */
    int64_t below[A64_LR - A64_X19 + 1];
    bool saves_more;
};

/* SHAPE_GENERAL if none fits. */
shape_t usp_aarch64_shape_of(const struct layout *layout, bool is_exact);

/* stp x29, x30, [...]; mov x29, <that address>. It does not tell the frame's size. */
static inline shape_t shape_record(void)
{
    return shape_linked(SHAPE_FP, 8, 0) | shape_saving(SAVE_FP, 1);
}

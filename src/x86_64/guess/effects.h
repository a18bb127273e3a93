/* What running some instructions does to a stack frame, in terms of rsp and rbp at the first. */
#pragma once
#include "x86_64/guess/decode.h"
#include "x86_64/shape.h"

/* A word on the stack: its offset, a multiple of 8, plus the register that it counts from. */
typedef int32_t place_t;
enum { PLACE_UNKNOWN, PLACE_RSP, PLACE_RBP, PLACE_BASE = 7 };

struct effects {
    place_t sp, bp;
    place_t pushed[SAVE_COUNT];   /* where these instructions keep a register for now */
    place_t restored[SAVE_COUNT]; /* whence they took one that earlier code had saved */
    place_t r10_source;           /* gcc keeps a realigned frame's CFA in r10 */
    uint8_t just_pushed;          /* a bit for each field pushed since rsp last moved otherwise */
    uint8_t passed;               /* `just_pushed` at a call: they may have been its arguments */
    bool has_pushed_r10;          /* so its copy was not yet there at the first instruction */
    bool is_realigned;            /* rsp came from r10 */
};

static inline int place_base(place_t place)
{
    return place & PLACE_BASE;
}

static inline int32_t place_offset(place_t place)
{
    return place & ~PLACE_BASE;
}

static inline bool places_compare(place_t a, place_t b)
{
    return a && place_base(a) == place_base(b);
}

static inline struct effects effects_none(void)
{
    return (struct effects){.sp = PLACE_RSP, .bp = PLACE_RBP};
}

/* Whether the instructions have pushed rbp, and pointed it at the copy. */
static inline bool effects_set_frame_pointer(const struct effects *effects)
{
    return effects->bp < 0 && effects->bp == effects->pushed[SAVE_FP];
}

/* A call is taken to return at once. */
void usp_effects_run(struct effects *effects, const struct instruction *instruction);

/* The shape at the first instruction, if a return follows the last. */
bool usp_effects_shape_before(const struct effects *effects, shape_t *shape);

/* The shape after the last instruction, if the first began a function. */
bool usp_effects_shape_after(const struct effects *effects, shape_t *shape);

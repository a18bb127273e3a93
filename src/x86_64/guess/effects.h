/* What running some instructions does to a stack frame, in terms of rsp and rbp at the first. */
#pragma once
#include "walk/shape.h"
#include "x86_64/guess/decode.h"

/* A word on the stack: its offset, a multiple of 8, plus the register that it counts from. */
typedef int32_t place_t;
enum { PLACE_UNKNOWN, PLACE_RSP, PLACE_RBP, PLACE_BASE = 7 };

struct frame {
    place_t sp, bp;
    place_t pushed[SAVE_COUNT];   /* where these instructions keep a register for now */
    place_t restored[SAVE_COUNT]; /* whence they took one that earlier code had saved */
    place_t r10_source;           /* gcc keeps a realigned frame's CFA in r10 */
    uint8_t just_pushed;          /* a bit for each field pushed since rsp last moved otherwise */
    uint8_t passed;               /* the same, at a call: these may have been its arguments */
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

static inline struct frame frame_start(void)
{
    return (struct frame){.sp = PLACE_RSP, .bp = PLACE_RBP};
}

/* Whether the instructions have pushed rbp, and pointed it at the copy. */
static inline bool frame_has_pointer(const struct frame *frame)
{
    return frame->bp < 0 && frame->bp == frame->pushed[SAVE_RBP];
}

/* A call is taken to return at once. */
void usp_frame_run(struct frame *frame, const struct instruction *instruction);

/* The shape at the first instruction, if a return follows the last. */
bool usp_frame_shape_before(const struct frame *frame, shape_t *shape);

/* The shape after the last instruction, if the first began a function. */
bool usp_frame_shape_after(const struct frame *frame, shape_t *shape);

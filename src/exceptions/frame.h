/* The frame at which an unwinding stands. Its registers are values, in the context that callbacks
 * see. As in a trace, plain frames are crossed inline, and any other by one step of a walk. */
#pragma once
#include "exceptions/sites.h"
#include "local/trace.h"
#include "walk/move.h"

struct frame {
    struct context context;
    struct site site;
    const struct caller *caller; /* the first frame */
    uint64_t depth;              /* steps from there */
    struct stack_window window;
    bool has_walk; /* it starts at the first frame that needs it, and notices a loop among those */
    struct walk walk;
};

/* A throw is about to run the frames that it crosses, so it takes them for sound, and makes no
 * system call to check them. */
#define WHOLE_MEMORY ((struct stack_window){PAGE_BYTES, HOST_IS_LINKED ? UINT64_MAX : INT64_MAX, 0})

/* Enough of a start for plain steps and for a landing. */
static ALWAYS_INLINE void frame_place(struct frame *frame, const struct caller *caller)
{
    struct context *context = &frame->context;
#pragma GCC unroll 32
    for (unsigned field = 0; field < HOST_SAVED_REGISTERS; field++)
        context->regs[dwarf_number(HOST->saved[field])] = caller->saved[field];
    context->pc = caller->return_address;
    context->sp = (uintptr_t)(caller + 1);
    context->flags = CONTEXT_HAS_VALUES;
    frame->caller = caller;
    frame->depth = 0;
}

/* The rest of the start. Plain steps may come before it. */
static ALWAYS_INLINE void frame_furnish(struct frame *frame, struct stack_window window)
{
    struct context *context = &frame->context;
    unsigned __int128 saved = 0;
#pragma GCC unroll 32
    for (unsigned field = 0; field < HOST_SAVED_REGISTERS; field++)
        saved |= (unsigned __int128)1 << dwarf_number(HOST->saved[field]);
#pragma GCC unroll 128
    for (unsigned reg = 0; reg < LIBGCC_COLUMNS; reg++)
        if (!(saved >> reg & 1))
            context->regs[reg] = 0;
    memset(context->is_value, true, sizeof context->is_value);
    context->version = 0;
    frame->window = window;
    frame->has_walk = false;
}

/* Finds the frame's site, which makes the context fit to be shown. It may renew the view. */
static ALWAYS_INLINE void frame_describe(struct frame *frame, struct sites_view *view,
                                         enum purpose purpose)
{
    struct context *context = &frame->context;
    context->regs[HOST->pc] = context->pc;
    context->regs[HOST->sp] = context->sp;
    if (HOST_IS_LINKED && !context_is_exact(context))
        context->regs[HOST->link] = context->pc;
    if (unlikely(context_is_exact(context) ||
                 !site_recall(view, context->pc, false, purpose, context, &frame->site))) {
        usp_site_find(context, purpose, &frame->site);
        *view = sites_view();
    }
}

/* Of a described frame: whether it is the last, for lack of an FDE; or has one that is unusable. */
static inline bool frame_is_last(const struct frame *frame)
{
    return frame->site.shape == shape_end(UNSPOOL_END_NO_INFO);
}

static inline bool frame_is_broken(const struct frame *frame)
{
    shape_t shape = frame->site.shape;
    return shape_kind(shape) == SHAPE_END && !shape_is_root(shape) && !frame_is_last(frame);
}

/* The step from a return address by a plain shape; false, with nothing changed, if the slot is not
 * where one can be. Unless `is_checked`, the window is taken to be the whole of memory. */
static ALWAYS_INLINE bool frame_step_plainly(struct frame *frame, shape_t shape, bool is_checked)
{
    struct context *context = &frame->context;
    uint64_t slot = context->sp + shape_slot(shape, HOST_IS_LINKED),
             gap = shape_gap(shape, HOST_IS_LINKED);
    if (unlikely(shape_is_partial(shape, HOST_IS_LINKED)))
        return false;
    if (shape_kind(shape) == SHAPE_FP) {
        slot = context->regs[HOST->fp] + shape_slot(shape, HOST_IS_LINKED);
        if (unlikely(slot < context->sp))
            return false;
    }
    if (is_checked &&
        unlikely(slot < frame->window.start + 8 * SAVE_DEPTH_MAX ||
                 !window_holds(&frame->window, slot) || !window_holds(&frame->window, slot + gap)))
        return false;
    if (HOST_IS_LINKED) {
        move_find_saves(context->regs, shape, slot, slot + 8 + gap, HOST, true);
    } else if (is_checked || shape & SHAPE_SAVES) {
#pragma GCC unroll 32
        for (unsigned field = 0; field < SAVE_COUNT; field++) {
            uint64_t *reg = &context->regs[HOST->saved[field]];
            uint64_t depth = shape_depth(shape, field);
            /* A backtrace's path is often new, and would make a branch mispredict. */
            if (is_checked)
                *reg = choose(depth, peek(slot - 8 * depth), *reg);
            else if (depth)
                *reg = peek(slot - 8 * depth);
        }
    }
    context->pc = peek(slot) & host_code_mask();
    context->sp = slot + 8 + gap;
    frame->depth++;
    return true;
}

bool usp_frame_walk(struct frame *frame, bool is_checked);

/* Moves a described frame to its caller; false if its CFI leads nowhere. As in libgcc, the root's
 * caller is a last frame whose pc is 0. */
static ALWAYS_INLINE bool frame_step(struct frame *frame, bool is_checked)
{
    return likely(shape_is_plain(frame->site.shape) && !context_is_exact(&frame->context) &&
                  frame_step_plainly(frame, frame->site.shape, is_checked)) ||
           usp_frame_walk(frame, is_checked);
}

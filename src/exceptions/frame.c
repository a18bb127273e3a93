#include "exceptions/frame.h"

#include "common/checkers.h"
#include "exceptions/describe.h"

static void place_walk(struct frame *frame)
{
    const struct context *context = &frame->context;
    struct walk *walk = &frame->walk;
    if (!frame->has_walk)
        usp_walk_start(walk, HOST, &usp_exceptions_ops, context->pc, context->sp, false);
    frame->has_walk = true;
    walk->pc = context->pc;
    walk->sp = context->sp;
    walk->flags = context_is_exact(context) ? UNSPOOL_FRAME_EXACT : 0;
    walk->window = frame->window;
    for (unsigned reg = 0; reg < HOST->register_count; reg++) {
        /* The interpreter tells by the pc's home that one return address is used twice. */
        if (reg != HOST->pc || walk->homes[reg] < HOME_MEMORY)
            walk->homes[reg] = HOME_VALUE;
        walk->values[reg] = context->regs[dwarf_number(reg)];
    }
    if (HOST->register_count > COLUMN_VECTOR_LENGTH)
        context_read(NULL, COLUMN_VECTOR_LENGTH, &walk->values[COLUMN_VECTOR_LENGTH]);
}

/* A register that the CFI gives up keeps its value. */
static void adopt_walk(struct frame *frame)
{
    struct context *context = &frame->context;
    struct walk *walk = &frame->walk;
    for (unsigned reg = 0; reg < HOST->register_count; reg++) {
        uint64_t value;
        if (!walk_fetch(walk, walk->homes[reg], &walk->values[reg], &value))
            context->regs[dwarf_number(reg)] = value;
    }
    context->pc = walk->pc;
    context->sp = walk->sp;
    context->flags = CONTEXT_HAS_VALUES | (walk->flags & UNSPOOL_FRAME_EXACT ? CONTEXT_EXACT : 0);
    frame->window = walk->window;
    frame->depth++;
}

bool usp_frame_walk(struct frame *frame, bool is_checked)
{
    enum unspool_end end = UNSPOOL_END_ROOT;
    if (!shape_is_root(frame->site.shape)) {
        MUTE_SANITIZERS();
        place_walk(frame);
        /* A sound stack may be in any number of segments, in any order. */
        if (!is_checked)
            frame->walk.descents = 0;
        /* Nothing may land by a frame that was mended. */
        end = usp_walk_obey(&frame->walk, frame->site.shape);
    }
    /* A null return address marks a root too. */
    if (end == UNSPOOL_END_ROOT || end == UNSPOOL_END_BAD_ADDRESS) {
        frame->context.pc = 0;
        frame->context.sp += CALL_PUSHED_BYTES;
        frame->context.flags = CONTEXT_HAS_VALUES;
        return true;
    }
    if (end || frame->walk.flags & UNSPOOL_FRAME_GUESSED)
        return false;
    adopt_walk(frame);
    return true;
}

#include "walk/trace.h"

#include "common/cold.h"

/* A stride tracks three registers. In the rare frame that needs another, a second walk that tracks
 * them all is brought up from where it was left, so the work stays linear. */
struct tracer {
    struct stride *stride;
    struct walk *walk; /* at the current frame: `full` or `rough` */
    struct walk *full; /* at the frame stored just before `full_next` */
    const uint64_t *full_next;
    uint64_t fp;
    struct walk *rough;
};

/* On a copy, so that the stride can stay in registers. */
static ALWAYS_INLINE enum unspool_end run(struct stride *stride, const enum stride_mode mode,
                                          bool *is_at_signal)
{
    struct stride copy = *stride;
    enum unspool_end end = mode >= STRIDE_REMOTE
                               ? stride_remote(&copy, mode == STRIDE_REMOTE_LINKED)
                               : stride_local(&copy, mode, is_at_signal);
    stride->pc = copy.pc;
    stride->sp = copy.sp;
    stride->fp_at = copy.fp_at;
    stride->next = copy.next;
    stride->last_slot = copy.last_slot;
    stride->flags = copy.flags;
    stride->flagged = copy.flagged;
    return end;
}

static NOINLINE enum unspool_end run_remote_linked(struct stride *stride)
{
    return run(stride, STRIDE_REMOTE_LINKED, NULL);
}

static NOINLINE enum unspool_end run_remote(struct stride *stride)
{
    if (!stride->walk || !stride->walk->ops->region)
        return END_NONE;
    return stride->walk->arch->is_linked ? run_remote_linked(stride)
                                         : run(stride, STRIDE_REMOTE, NULL);
}

static NOINLINE enum unspool_end run_local(struct stride *stride)
{
    for (;;) {
        bool is_at_signal = false;
        enum unspool_end end = stride->near ? run(stride, STRIDE_NEAR, &is_at_signal)
                                            : run(stride, STRIDE_FAR, &is_at_signal);
        if (likely(end) || !is_at_signal || !stride->hooks->leap(stride, &end) || end)
            return end;
    }
}

/* A sample's code is cold, so this is no more than the usual one needs. */
SAMPLE_PATH enum unspool_end usp_trace_stride(struct stride *stride)
{
    if (unlikely(!stride->hooks))
        return run_remote(stride);
    enum unspool_end end = END_NONE;
    for (uint64_t missed = 0; stride->near;) {
        struct stride copy = *stride;
        rule_t rule = (rule_t)(stride_by_briefs(&copy, STRIDE_NEAR, 0) & ~RULE_CALLED);
        stride->pc = copy.pc;
        stride->sp = copy.sp;
        stride->fp_at = copy.fp_at;
        stride->next = copy.next;
        if (rule == RULE_ROOT)
            return UNSPOOL_END_ROOT;
        if (rule == RULE_SIGNAL) {
            if (!stride->hooks->leap(stride, &end) || end)
                return end;
        } else if (likely(!rule && missed != copy.sp)) {
            missed = copy.sp;
            stride->hooks->shape(stride->lookup, copy.pc, true);
        } else {
            break;
        }
    }
    return run_local(stride);
}

/* Carries on from the frame at which a stride stopped. */
static void adopt_stride(struct tracer *tracer)
{
    const struct stride *stride = tracer->stride;
    struct walk *rough = tracer->rough;
    if (tracer->walk != rough)
        memcpy(rough, tracer->walk, offsetof(struct walk, homes));
    tracer->walk = rough;
    rough->pc = stride->pc;
    rough->sp = stride->sp;
    rough->flags = 0;
    rough->values[rough->arch->fp] = peek(stride->fp_at);
    if (rough->arch->register_count <= COLUMNS_FEW)
        memset(rough->homes, HOME_LOST, COLUMNS_FEW * sizeof *rough->homes);
    else
        memset(rough->homes, HOME_LOST, sizeof rough->homes);
    rough->homes[rough->arch->fp] = HOME_VALUE;
    /* The stride may have moved on to another page, or another stack. */
    if (stride->last_slot + 8 != rough->window.end)
        rough->window = (struct stack_window){page_down(stride->sp - 8), stride->last_slot + 8, 0};
}

static bool prepare_stride(struct tracer *tracer)
{
    struct walk *walk = tracer->walk;
    struct stride *stride = tracer->stride;
    if (walk->flags & UNSPOOL_FRAME_EXACT || !cache_admits(walk->pc) ||
        usp_walk_reg(walk, walk->arch->fp, &tracer->fp) || !window_holds(&walk->window, walk->sp) ||
        walk->window.end > INT64_MAX)
        return false;
    stride->pc = walk->pc;
    stride->sp = walk->sp;
    stride->fp_at = (uintptr_t)&tracer->fp;
    stride->last_slot = walk->window.end - 8;
    stride->delta = walk->window.delta;
    stride->walk = walk;
    return true;
}

/* Brings the walk that tracks all registers to the frame that is stored just before `next`. */
static enum unspool_end catch_up(struct tracer *tracer, const uint64_t *next)
{
    enum unspool_end end = END_NONE;
    for (; !end && tracer->full_next != next; tracer->full_next++)
        end = usp_walk_step(tracer->full);
    tracer->walk = tracer->full;
    return end;
}

static shape_t shape_here(struct walk *walk)
{
    return walk->ops->shape(walk, walk->pc, walk->flags & UNSPOOL_FRAME_EXACT);
}

static enum unspool_end step_with_all_registers(struct tracer *tracer)
{
    enum unspool_end end = catch_up(tracer, tracer->stride->next);
    return end ? end : usp_walk_step_warily(tracer->full, shape_here(tracer->full));
}

/* The last frame is no return address. Takes it back if the frame before can be mended. */
static NOINLINE enum unspool_end step_again(struct tracer *tracer)
{
    struct stride *stride = tracer->stride;
    if (tracer->full_next == stride->next || catch_up(tracer, stride->next - 1))
        return UNSPOOL_END_BAD_ADDRESS;
    enum unspool_end end = usp_walk_mend(tracer->full, shape_here(tracer->full));
    if (end == UNSPOOL_END_NO_INFO || end == UNSPOOL_END_NO_REGISTER)
        return UNSPOOL_END_BAD_ADDRESS;
    if (stride->flags && stride->flagged == stride->next) {
        stride->flagged--;
        stride->flags--;
    }
    stride->next--;
    return end;
}

/* A local stride may have paid dearly for the frame's shape just now. But one that can have come
 * from a brief lacks most saves. */
static shape_t shape_for_step(const struct stride *stride, struct walk *walk)
{
    bool is_exact = walk->flags & UNSPOOL_FRAME_EXACT;
    if (stride->hooks && !is_exact) {
        shape_t shape = stride->hooks->shape(stride->lookup, walk->pc, false);
        if (shape_owner(shape) || !rule_of(shape))
            return shape;
    }
    return walk->ops->shape(walk, walk->pc, is_exact);
}

/* Takes the one frame that a stride could not. */
static enum unspool_end step(struct tracer *tracer)
{
    struct stride *stride = tracer->stride;
    struct walk *walk = tracer->walk;
    shape_t shape = shape_for_step(stride, walk);
    if (stride->next == stride->limit && shape_kind(shape) != SHAPE_END)
        return UNSPOOL_END_FULL;

    /* The full walk cannot be taken back, so it must not go astray. */
    bool is_full = walk == tracer->full;
    enum unspool_end end =
        is_full ? usp_walk_step_warily(walk, shape) : usp_walk_step_shape(walk, shape);
    if (end && shape_is_bad_address(shape))
        end = step_again(tracer);
    else if (end && !is_full &&
             (end == UNSPOOL_END_NO_REGISTER || shape_kind(shape) == SHAPE_GENERAL))
        end = step_with_all_registers(tracer);

    if (!end) {
        *stride->next++ = tracer->walk->pc;
        stride_flag(stride, tracer->walk->flags);
        if (tracer->walk == tracer->full)
            tracer->full_next = stride->next;
    }
    return end;
}

enum unspool_end usp_trace_resume(struct walk *walk, struct stride *stride, const uint64_t *first)
{
    struct tracer tracer;
    tracer.stride = stride;
    tracer.rough = WALK_CUT_AT(values[walk->arch->register_count]);
    tracer.walk = tracer.full = walk;
    tracer.full_next = first + 1;

    enum unspool_end end = END_NONE;
    for (const uint64_t *stepped = first + 1; !end; stepped = stride->next) {
        if (stride->next == stepped && prepare_stride(&tracer))
            end = usp_trace_stride(stride);
        if (!end && stride->next != stepped)
            adopt_stride(&tracer);
        if (!end)
            end = step(&tracer);
    }
    stride->judged = tracer.walk->judged;
    stride->verdict = tracer.walk->verdict;
    /* Both may point into the tracer. */
    stride->walk = NULL;
    stride->fp_at = 0;
    return end;
}

enum unspool_end usp_trace(struct walk *walk, struct trace_buffer *buffer)
{
    if (buffer->max <= 0)
        return UNSPOOL_END_FULL;
    uint64_t *first = buffer->ips;
    struct stride stride = {
        .next = first + 1, .limit = first + buffer->max, .flags = buffer->flags, .flagged = first};
    *first = walk->pc;
    stride_flag(&stride, walk->flags);
    enum unspool_end end = usp_trace_resume(walk, &stride, first);
    stride_flag(&stride, 0);
    buffer->count = (int)(stride.next - first);
    return end;
}

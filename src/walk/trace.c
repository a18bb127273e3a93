#include "walk/trace.h"

/* A stride tracks three registers. In the rare frame that needs another, a second walk that tracks
 * them all is brought up from where it was left, so the work stays linear. */
struct tracer {
    struct stride *stride;
    struct walk *walk; /* at the current frame: `full` or `rough` */
    struct walk *full; /* at the frame stored just before `full_next` */
    const uint64_t *full_next;
    uint64_t fp;
    struct walk rough;
};

#define DEFINE_STRIDE(name, mode)                                     \
    static NOINLINE enum unspool_end name(struct stride *stride)      \
    {                                                                 \
        struct stride in_registers = *stride;                         \
        enum unspool_end end = stride_run(&in_registers, mode, NULL); \
        stride->pc = in_registers.pc;                                 \
        stride->sp = in_registers.sp;                                 \
        stride->fp_at = in_registers.fp_at;                           \
        stride->next = in_registers.next;                             \
        stride->last_slot = in_registers.last_slot;                   \
        stride->memo = in_registers.memo;                             \
        stride->fresh = in_registers.fresh;                           \
        return end;                                                   \
    }

DEFINE_STRIDE(stride_local, STRIDE_LOCAL)
DEFINE_STRIDE(stride_memo, STRIDE_MEMO)
DEFINE_STRIDE(stride_remote, STRIDE_REMOTE)

enum unspool_end usp_trace_stride(struct stride *stride)
{
    if (!stride->cache)
        return stride->walk && stride->walk->ops->region ? stride_remote(stride) : END_NONE;
    return stride->memo ? stride_memo(stride) : stride_local(stride);
}

/* Carries on from the frame at which a stride stopped. */
static void adopt_stride(struct tracer *tracer)
{
    const struct stride *stride = tracer->stride;
    struct walk *rough = &tracer->rough;
    if (tracer->walk != rough)
        memcpy(rough, tracer->walk, offsetof(struct walk, homes));
    tracer->walk = rough;
    rough->pc = stride->pc;
    rough->sp = stride->sp;
    rough->flags = 0;
    rough->values[rough->arch->fp] = peek(stride->fp_at);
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

static enum unspool_end step_with_all_registers(struct tracer *tracer, shape_t shape)
{
    for (; tracer->full_next != tracer->stride->next; tracer->full_next++) {
        enum unspool_end end = usp_walk_step(tracer->full);
        if (end)
            return end;
    }
    tracer->walk = tracer->full;
    return usp_walk_step_shape(tracer->walk, shape);
}

/* Whether a later trace that finds the same frame may load its return address and fp unchecked.
 * Not across a change of stacks: the other one may be gone by then. */
static bool is_repeatable(struct tracer *tracer, shape_t shape, uint64_t pc, uint64_t sp)
{
    struct walk *walk = tracer->walk;
    return shape_is_plain(shape) && stride_trusts(tracer->stride, shape, pc) &&
           cache_admits(walk->pc) && walk->sp >= sp + 8 + shape_offset(shape) &&
           window_holds(&walk->window, sp) && window_holds(&walk->window, walk->sp - 8);
}

/* Takes the one frame that a stride could not. */
static enum unspool_end step(struct tracer *tracer)
{
    struct stride *stride = tracer->stride;
    struct walk *walk = tracer->walk;
    uint64_t pc = walk->pc, sp = walk->sp;
    bool is_exact = walk->flags & UNSPOOL_FRAME_EXACT;
    shape_t shape = walk->ops->shape(walk, pc, is_exact);
    if (stride->next == stride->limit && shape_kind(shape) != SHAPE_END)
        return UNSPOOL_END_FULL;

    enum unspool_end end = usp_walk_step_shape(walk, shape);
    if (end && walk != tracer->full &&
        (end == UNSPOOL_END_NO_REGISTER || shape_kind(shape) == SHAPE_GENERAL))
        end = step_with_all_registers(tracer, shape);

    /* A frame that leads nowhere may be no frame, but a word from beyond the stack's top. */
    if (stride->memo && !is_exact && (!end || shape_is_root(shape))) {
        bool is_known =
            end ? stride_trusts(stride, shape, pc) : is_repeatable(tracer, shape, pc, sp);
        if (!stride_note(stride, pc & ~SHAPE_TAG, sp, is_known ? shape : MEMO_BARRIER))
            stride_finish(stride);
    }
    if (!end) {
        *stride->next++ = tracer->walk->pc;
        if (tracer->walk == tracer->full)
            tracer->full_next = stride->next;
    }
    return end;
}

enum unspool_end usp_trace_resume(struct walk *walk, struct stride *stride, const uint64_t *first,
                                  uint8_t *flags)
{
    struct tracer tracer;
    tracer.stride = stride;
    tracer.walk = tracer.full = walk;
    tracer.full_next = first + 1;
    if (flags)
        flags[0] = walk->flags;

    enum unspool_end end = END_NONE;
    for (const uint64_t *stepped = first + 1;;) {
        if (stride->next == stepped && prepare_stride(&tracer))
            end = usp_trace_stride(stride);
        if (stride->next != stepped) {
            if (flags)
                memset(flags + (stepped - first), 0, stride->next - stepped);
            if (!end)
                adopt_stride(&tracer);
        }
        if (!end)
            end = step(&tracer);
        if (end)
            break;
        stepped = stride->next;
        if (flags)
            flags[stepped - first - 1] = tracer.walk->flags;
    }
    stride->walk = NULL; /* it may be the tracer's */
    return end;
}

enum unspool_end usp_trace(struct walk *walk, struct trace_buffer *buffer)
{
    if (buffer->count >= buffer->max)
        return UNSPOOL_END_FULL;
    uint64_t *first = buffer->ips + buffer->count;
    struct stride stride = {.next = first + 1, .limit = buffer->ips + buffer->max};
    *first = walk->pc;
    enum unspool_end end = usp_trace_resume(walk, &stride, first,
                                            buffer->flags ? buffer->flags + buffer->count : NULL);
    buffer->count = stride.next - buffer->ips;
    return end;
}

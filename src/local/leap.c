#include "local/leap.h"

#include "common/cold.h"
#include "local/briefs.h"
#include "local/memo_pool.h"
#include "local/module_slots.h"
#include "local/prepared.h"
#include "local/shapes.h"

/* A sampler's caches are cold, and it would wait for one line after another. */

ENTRY_PATH void usp_leap_warm_up(void)
{
    _Atomic brief_t *near = usp_thread_briefs.near;
    if (usp_prepared_used)
        __builtin_prefetch(usp_prepared_places);
    else
        usp_module_slots_prefetch();
    PREFETCH_PATH(sample);
    if (near)
        prefetch_range((uintptr_t)near, (uintptr_t)(near + NEAR_BRIEFS));
}

static ALWAYS_INLINE void prefetch(struct lookup *lookup, uint64_t pc, uint64_t sp)
{
    enum { STACK_BYTES = 3072, SCANNED_BYTES = 1024 };
    _Atomic brief_t *near = usp_thread_briefs.near;
    uint64_t end = MIN(sp + STACK_BYTES, usp_own_stack.top);
    usp_thread_briefs.expects_sample = true;
    lookup->skips_far = near && usp_prepared_used;
    if (!lookup->skips_far)
        wordmap_prefetch(&usp_local_cache, cache_key(pc, true));
    prefetch_range(sp, end);
    if (!lookup->is_warmed)
        usp_leap_warm_up();
    lookup->is_warmed = true;
    if (lookup->skips_far)
        usp_prepared_prefetch(pc, sp, MIN(sp + SCANNED_BYTES, end), near);
}

/* As `enter`, for a stack that is not known to be the thread's own. */
static NOINLINE struct stack_window enter_foreign(const struct stride *stride, uint64_t sp)
{
    if (!stack_is_own(stride->sp - 8) && sp > stride->sp &&
        sp < stride->last_slot + SIGNAL_FRAME_MAX)
        return (struct stack_window){stride->sp, stride->last_slot + 8, 0};
    if (stride->lookup->has_moved || sp > INT64_MAX - PAGE_BYTES || !usp_checked_probe(sp))
        return (struct stack_window){0};
    stride->lookup->has_moved = true;
    return (struct stack_window){page_down(sp), page_down(sp) + PAGE_BYTES, 0};
}

/* What may be loaded of the interrupted stack, from about `sp` up; empty if a walk must decide. A
 * stride cannot tell a cycle, so it only climbs, but for one move to a foreign stack. */
static ALWAYS_INLINE struct stack_window enter(const struct stride *stride, uint64_t sp)
{
    bool goes_down = stack_is_own(stride->sp - 8) && sp <= stride->sp;
    if (likely(stack_is_own(sp)) || usp_stack_adopt(sp))
        return (struct stack_window){usp_own_stack.low, goes_down ? 0 : usp_own_stack.top, 0};
    return enter_foreign(stride, sp);
}

/* Takes the run of frames from the stride's, which is stored already, from the memo. */
static NOINLINE enum unspool_end go_by_memo(struct stride *stride)
{
    enum { FRAMES_THAT_REPAY = 128 };
    volatile uint64_t word;
    struct memo *memo = memo_borrow(stride->lookup->state, &word);
    if (!memo)
        return END_NONE;
    struct stride at = *stride;
    struct memo_run run;
    /* A trace that interrupted this one may only just have leased the memo and its table. */
    at.near = usp_thread_briefs.near;
    const uint64_t *first = --at.next;
    enum unspool_end end = memo_trace(memo, &at, usp_own_stack.top, 0, &run);
    long stored = at.next - first;
    /* A sample finds the memo and its code cold, which only many frames repay. */
    bool repays = run.walked <= MEMO_FIRST_STEPS || stored - run.walked >= FRAMES_THAT_REPAY;
    memo_return(memo, run, repays ? stored : 0, end ? stored : 2 * stored);
    stride->pc = at.pc;
    stride->sp = at.sp;
    stride->fp_at = at.fp_at;
    stride->next = at.next;
    return end;
}

SAMPLE_PATH bool usp_leap_from(struct stride *stride, const ucontext_t *context,
                               enum unspool_end *end)
{
    uint64_t pc = context_reg(context, HOST->pc), sp = context_reg(context, HOST->sp);
    if (stride->limit - stride->next < 2)
        return false;
    const struct memo *memo = usp_thread_memo.active;
    if (likely(stack_is_own(sp)) && !(memo && memo->repeats))
        prefetch(stride->lookup, pc, sp);
    shape_t shape;
    if (!usp_prepared_used || !usp_prepared_shape(pc, true, &shape))
        shape = usp_shapes_get(stride->lookup->confirmed, pc, true);
    bool is_guessed = shape & SHAPE_GUESSED, is_leaf = shape_is_leaf(shape, HOST_IS_LINKED);
    if (!(is_leaf || shape_is_plain(shape & ~SHAPE_GUESSED)) ||
        shape_lacks_size(shape, HOST_IS_LINKED) || (is_guessed && context_faulted_at_pc(context)))
        return false;

    struct stride frame = {.sp = sp, .fp_at = (uintptr_t)context + context_offset(HOST->fp)};
    uint64_t slot = is_leaf ? sp : stride_slot(&frame, shape), save = shape_depth(shape, SAVE_FP);
    struct stack_window window = enter(stride, sp);
    if (!window.end || slot - 8 * save < window.start)
        return false;
    if (unlikely(slot > window.end - 8)) {
        if (is_guessed || stack_is_own(sp) || !usp_stack_reach(pc, sp, window.end - 8, slot))
            return false;
        window.end = page_up(slot + 8);
    }
    uint64_t caller = (is_leaf ? context_reg(context, HOST->link) : peek(slot)) & host_code_mask();
    uint64_t gap = shape_gap(shape, HOST_IS_LINKED);
    if (!cache_admits(caller) || (is_guessed && !usp_briefs_accepts(stride->lookup, caller)))
        return false;

    *stride->next++ = stride->lookup->interrupted = pc;
    stride_flag(stride, UNSPOOL_FRAME_EXACT);
    stride->fp_at = frame.fp_at;
    stride->last_slot = window.end - 8;
    stride->near = usp_thread_briefs.near;
    stride_move(stride, *stride->next++ = caller,
                is_leaf ? sp + shape_offset(shape) : slot + 8 + gap, gap, save, 0);
    if (is_guessed)
        stride_flag(stride, UNSPOOL_FRAME_GUESSED);
    /* A buffer that is this short would only have the memo cut. */
    else if (stride->limit - stride->next > MEMO_SPARE && memo_suits(stride->sp))
        *end = go_by_memo(stride);
    return true;
}

SAMPLE_PATH bool usp_leap(struct stride *stride, enum unspool_end *end)
{
    return stride->sp + HOST->signal_bytes - 8 <= stride->last_slot &&
           usp_leap_from(stride, (const ucontext_t *)(stride->sp + HOST->signal_context), end);
}

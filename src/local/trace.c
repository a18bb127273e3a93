#include "local/trace.h"

#include <errno.h>

#include "common/checkers.h"
#include "common/cold.h"
#include "common/signals.h"
#include "local/briefs.h"
#include "local/fde.h"
#include "local/host.h"
#include "local/leap.h"
#include "local/memo_pool.h"
#include "local/prepared.h"
#include "local/shapes.h"
#include "local/stack.h"
#include "local/verdicts.h"
#include "walk/trace.h"

enum { QUICK_SKIP_MAX = 15 };

/* A trace needs none of this: before it has run, traces are only slower. */
__attribute__((constructor(101))) static void prepare(void)
{
    usp_stack_prepare();
    usp_briefs.is_watched = usp_checkers_find();
    MUTE_SANITIZERS();
    usp_loader_list_permanent();
    usp_loader_counts_find();
    /* Shapes from before the list name owners that they no longer need. */
    if (usp_local_cache.misses)
        usp_local_flush();
}

enum unspool_end usp_local_describe(uint64_t address, struct code_info *info)
{
    struct code_source source;
    return usp_code_describe(address, info, &source);
}

static enum unspool_end describe(struct walk *walk, uint64_t address, struct code_info *info)
{
    (void)walk;
    return usp_local_describe(address, info);
}

static enum unspool_end read_origin(struct walk *walk, unsigned reg, uint64_t *value)
{
    return context_read(walk->arg, reg, value) ? END_NONE : UNSPOOL_END_NO_REGISTER;
}

static shape_t find_shape(struct walk *walk, uint64_t pc, bool is_exact)
{
    return usp_shapes_get(walk->confirmed, pc, is_exact);
}

static const struct walk_ops local_ops = {.read = usp_stack_read,
                                          .read_origin = read_origin,
                                          .read_code = usp_code_read,
                                          .describe = describe,
                                          .shape = find_shape};

void usp_local_start(struct walk *walk, const ucontext_t *context, bool is_exact)
{
    usp_walk_start(walk, HOST, &local_ops, context_reg(context, HOST->pc),
                   context_reg(context, HOST->sp), is_exact);
    walk->arg = (void *)context;
    walk->is_unfetched = is_exact && context_faulted_at_pc(context);
    walk->window = stack_window_around((uintptr_t)__builtin_dwarf_cfa() - 8);
}

static void start_at_caller(struct walk *walk, const struct caller *caller)
{
    usp_walk_start(walk, HOST, &local_ops, caller->return_address, (uintptr_t)(caller + 1), false);
    walk->window = stack_window_around((uintptr_t)&caller->return_address);
    for (unsigned field = 0; field < HOST_SAVED_REGISTERS; field++) {
        walk->homes[HOST->saved[field]] = HOME_VALUE;
        walk->values[HOST->saved[field]] = caller->saved[field];
    }
}

static const struct stride_hooks hooks = {usp_briefs_shape, usp_briefs_accepts, usp_leap,
                                          usp_stack_reach};

/* One call's arguments. It starts at `context` if there is one, and else at `caller`. */
struct request {
    const struct caller *caller;
    const ucontext_t *context;
    bool is_exact;
    int skip;
    uint64_t *ips;
    uint8_t *flags;
    int max;
    bool spares_flags;
};

static enum unspool_end start(struct walk *walk, const struct request *request)
{
    if (request->context)
        usp_local_start(walk, request->context, request->is_exact);
    else
        start_at_caller(walk, request->caller);
    enum unspool_end end = END_NONE;
    /* Warily, or a word that wrong CFI takes for a return address would count as a frame. */
    for (int i = 0; i < request->skip && !end; i++)
        end = usp_walk_step_warily(walk,
                                   find_shape(walk, walk->pc, walk->flags & UNSPOOL_FRAME_EXACT));
    return end;
}

/* Runs the rest of a trace a step at a time, or all of it if the stride has stored nothing. */
static NOINLINE enum unspool_end resume(const struct request *request, struct stride *stride)
{
    struct walk *walk = WALK_CUT_AT(values[HOST->register_count]);
    enum unspool_end end = END_NONE;
    if (stride->next != request->ips && (end = usp_verdicts_recall(stride, request->ips)))
        return end;
    /* A stride that has only skipped may have landed on a word that is no return address. */
    if (request->skip && stride->next == request->ips + 1) {
        stride->next = stride->flagged = request->ips;
        stride->flags = request->flags;
    }
    end = start(walk, request);
    if (end)
        return end;
    if (stride->next == request->ips) {
        *stride->next++ = walk->pc;
        stride_flag(stride, walk->flags);
    }
    end = usp_trace_resume(walk, stride, request->ips);
    usp_verdicts_note(stride);
    return end;
}

static ALWAYS_INLINE struct stride new_stride(const struct request *request, struct lookup *lookup)
{
    struct stride stride = {.next = request->ips,
                            .limit = request->ips + request->max,
                            .flags = request->flags,
                            .flagged = request->ips,
                            .hooks = &hooks,
                            .lookup = lookup,
                            .far = &usp_briefs.far};
    if (request->caller) {
        stride.pc = request->caller->return_address;
        stride.sp = (uintptr_t)(request->caller + 1);
        stride.fp_at = (uintptr_t)&request->caller->saved[SAVE_FP];
    }
    return stride;
}

/* Crosses the frames that are not wanted, if that takes no walk. */
static NOINLINE bool skip_frames(struct stride *stride, int count)
{
    uint64_t skipped[QUICK_SKIP_MAX];
    uint8_t flags[QUICK_SKIP_MAX];
    struct stride skipper = *stride;
    if (count > QUICK_SKIP_MAX)
        return false;
    skipper.next = skipper.flagged = skipped;
    skipper.limit = skipped + count;
    skipper.flags = flags;
    usp_trace_stride(&skipper);
    stride_flag(&skipper, 0);
    if (skipper.next != skipper.limit || flags[count - 1])
        return false;
    stride->pc = skipper.pc;
    stride->sp = skipper.sp;
    stride->fp_at = skipper.fp_at;
    stride->last_slot = skipper.last_slot;
    return true;
}

/* Stores the first frame that is wanted and puts the stride there, if that takes no walk. */
static ALWAYS_INLINE bool start_stride(struct stride *stride, const struct request *request)
{
    stride->last_slot = stack_window_around(stride->sp - 8).end - 8;
    if (unlikely(!cache_admits(stride->pc)) ||
        (request->skip && !skip_frames(stride, request->skip)))
        return false;
    *stride->next++ = stride->pc;
    return true;
}

/* Where the loader's counts are unknown, code that can be unloaded has no briefs. This crosses it
 * by the shape cache, and confirms each module once. */
static NOINLINE enum unspool_end stride_by_shapes(struct stride *stride)
{
    struct stride at = *stride;
    enum unspool_end end = END_NONE;
    shape_t shape;
    do {
        if (unlikely(!wordmap_find_at_once(&usp_local_cache, at.pc, &shape) ||
                     !shape_is_plain(shape) || !shapes_is_confirmed(at.lookup->confirmed, shape)))
            shape = usp_shapes_get(at.lookup->confirmed, at.pc, false);
    } while (stride_cross(&at, shape, &end));
    /* It may have cost system calls, and will be asked for again. */
    if (!end && shape_owner(shape) >= OWNER_CODE) {
        at.lookup->last_pc = at.pc;
        at.lookup->last_shape = shape;
    }
    *stride = at;
    return end;
}

/* Where a trace stands when its inlined part gives up. */
struct progress {
    uint64_t pc, sp, fp_at, last_slot;
    uint64_t *next;
};

/* The rest of a trace, or all of it if nothing has been stored. */
static SAMPLE_PATH NOINLINE int go_on(const struct request *request, struct lookup *lookup,
                                      const struct progress *so_far, enum unspool_end *end_out)
{
    struct stride stride = new_stride(request, lookup);
    enum unspool_end end = END_NONE;
    if (lookup->is_warmed)
        stride.near = usp_thread_briefs.near;
    uint64_t rights = stack_open_keys();
    bool is_started = so_far->next != request->ips;
    if (is_started) {
        stride.pc = so_far->pc;
        stride.sp = so_far->sp;
        stride.fp_at = so_far->fp_at;
        stride.last_slot = so_far->last_slot;
        stride.next = so_far->next;
    } else if (!request->context) {
        is_started = start_stride(&stride, request);
    } else if (request->is_exact && !request->skip) {
        stride.sp = (uintptr_t)&stride;
        stride.last_slot = stack_window_around(stride.sp).end - 8;
        is_started = usp_leap_from(&stride, request->context, &end);
    }
    if (unlikely(usp_briefs.lacks_modules) && !loader_is_counted() && is_started && !end)
        end = stride_by_shapes(&stride);
    if (is_started && !end)
        end = usp_trace_stride(&stride);
    if (unlikely(!end))
        end = resume(request, &stride);
    keys_close(rights);
    stride_flag(&stride, 0);
    if (end_out)
        *end_out = end;
    return (int)(stride.next - request->ips);
}

static ALWAYS_INLINE bool suits_memo(const struct caller *caller)
{
    return likely(memo_suits((uintptr_t)(caller + 1)) && cache_admits(caller->return_address));
}

/* The slow path gets copies, so that the stride and the request can stay in registers. */
static ALWAYS_INLINE int finish(const struct request *request, const struct stride *stride,
                                enum unspool_end end, enum unspool_end *end_out)
{
    if (unlikely(!end)) {
        const struct request asked = *request;
        const struct progress so_far = {stride->pc, stride->sp, stride->fp_at, stride->last_slot,
                                        stride->next};
        return go_on(&asked, stride->lookup, &so_far, end_out);
    }
    if (request->spares_flags)
        request->flags[0] = FLAGS_SPARED;
    else if (request->flags)
        memset(request->flags, 0, stride->next - request->ips);
    if (end_out)
        *end_out = end;
    return (int)(stride->next - request->ips);
}

/* From the caller, without a memo. A function of its own, so that its loop has all the registers.
 */
static NOINLINE int trace_afresh(const struct request *request, enum unspool_end *end_out)
{
    struct lookup lookup;
    LIFT_TAG_CHECKS();
    briefs_begin(&lookup);
    memo_go_without();
    struct stride stride = new_stride(request, &lookup);
    bool is_whole = !request->skip && start_stride(&stride, &(struct request){0}) &&
                    (stride_by_briefs(&stride, STRIDE_FAR, 3) & ~RULE_CALLED) == RULE_ROOT;
    return finish(request, &stride, is_whole ? UNSPOOL_END_ROOT : END_NONE, end_out);
}

/* From a caller that suits the memo. */
static ALWAYS_INLINE int trace(const struct request request, enum unspool_end *end_out)
{
    struct lookup lookup;
    volatile uint64_t word;
    /* suits_memo has read it, which the analyser cannot see from here. */
    if (!request.caller)
        __builtin_unreachable();
    LIFT_TAG_CHECKS();
    briefs_begin(&lookup);
    struct stride stride = new_stride(&request, &lookup);
    struct memo *memo = memo_borrow(lookup.state, &word);
    if (unlikely(!memo))
        return finish(&request, &stride, END_NONE, end_out);

    struct memo_run run;
    uint64_t top = usp_own_stack.top;
    stride.near = usp_thread_briefs.near;
    stride.last_slot = top - 8;
    enum unspool_end end = memo_trace(memo, &stride, top, request.skip, &run);
    /* The frames behind a signal frame want the memo, and are what it is judged by. */
    if (unlikely(!run.goal))
        memo_set_user(NULL);
    int count = finish(&request, &stride, end, end_out);
    if (likely(run.goal))
        memo_return(memo, run, stride.next - request.ips, count);
    return count;
}

/* A trace reads dead words of the stack, and memory that other threads have filled. A checker must
 * not see that, and a handler must not leave it muted. */
static NOINLINE int trace_watched(const struct request *request, enum unspool_end *end)
{
    struct lookup lookup;
    LIFT_TAG_CHECKS();
    usp_signals_hold();
    unsigned muted = usp_checkers_mute(usp_checkers);
    briefs_begin(&lookup);
    int count = go_on(request, &lookup, &(struct progress){.next = request->ips}, end);
    usp_checkers_unmute(muted);
    usp_signals_release();
    note_result(request->ips, count * sizeof *request->ips);
    note_result(request->flags, count);
    return count;
}

/* From a context, or from what is probably a sampler's handler. */
static ENTRY_PATH NOINLINE int trace_sample(const struct request *request, enum unspool_end *end)
{
    struct lookup lookup;
    LIFT_TAG_CHECKS();
    bool is_cold = usp_thread_briefs.expects_sample;
    if (is_cold)
        usp_leap_warm_up();
    usp_thread_briefs.expects_sample = false;
    briefs_begin(&lookup);
    lookup.is_warmed = is_cold;
    memo_go_without();
    return go_on(request, &lookup, &(struct progress){.next = request->ips}, end);
}

static NOINLINE int trace_by_memo(const struct request *request, enum unspool_end *end)
{
    return trace(*request, end);
}

static NOINLINE int trace_addresses(uint64_t *ips, int max, const struct caller *caller)
{
    return trace((struct request){.caller = caller, .ips = ips, .max = max}, NULL);
}

static NOINLINE int trace_sparing(uint64_t *ips, uint8_t *flags, int max, enum unspool_end *end,
                                  const struct caller *caller)
{
    return trace((struct request){caller, NULL, true, 0, ips, flags, max, true}, end);
}

static ALWAYS_INLINE bool is_usual(const ucontext_t *context)
{
    return likely(!context && !usp_briefs.is_watched && !usp_thread_briefs.expects_sample);
}

static ENTRY_PATH int trace_in_detail(const struct request *request, enum unspool_end *end)
{
    bool is_valid = request->max > 0 && request->ips && request->skip >= 0;
    if (likely(is_valid && !usp_briefs.is_watched)) {
        if (!is_usual(request->context))
            return trace_sample(request, end);
        return suits_memo(request->caller) ? trace_by_memo(request, end)
                                           : trace_afresh(request, end);
    }
    note_result(end, sizeof *end);
    if (is_valid)
        return trace_watched(request, end);
    if (end)
        *end = request->max || request->skip < 0 ? UNSPOOL_END_INVALID : UNSPOOL_END_FULL;
    return 0;
}

ENTRY_PATH int usp_local_backtrace(void **ips, int max, const struct caller *caller)
{
    if (likely(max > 0 && ips) && is_usual(NULL) && suits_memo(caller))
        return trace_addresses((uint64_t *)ips, max, caller);
    return trace_in_detail(&(struct request){.caller = caller, .ips = (uint64_t *)ips, .max = max},
                           NULL);
}

ENTRY_PATH int usp_local_trace(const ucontext_t *context, int skip, void **ips, uint8_t *flags,
                               int max, enum unspool_end *end, const struct caller *caller)
{
    return trace_in_detail(
        &(struct request){caller, context, true, skip, (uint64_t *)ips, flags, max, false}, end);
}

int usp_local_trace_sparing(const ucontext_t *context, uint64_t *ips, uint8_t *flags, int max,
                            enum unspool_end *end, const struct caller *caller)
{
    if (is_usual(context) && suits_memo(caller))
        return trace_sparing(ips, flags, max, end, caller);
    return trace_in_detail(&(struct request){caller, context, true, 0, ips, flags, max, !context},
                           end);
}

int usp_local_trace_context(const ucontext_t *context, bool is_exact, void **ips, int max)
{
    if (!context)
        return 0;
    return trace_in_detail(
        &(struct request){NULL, context, is_exact, 0, (uint64_t *)ips, NULL, max, false}, NULL);
}

void usp_local_flush(void)
{
    usp_prepared_forget();
    usp_wordmap_clear(&usp_local_cache);
    briefs_reset();
}

int64_t usp_local_stat(enum unspool_stat which)
{
    struct briefs_stats briefs = usp_briefs_stats();
    switch (which) {
    case UNSPOOL_STAT_SHAPES:
        return usp_local_cache.used + briefs.alone;
    case UNSPOOL_STAT_CAPACITY:
        return (int64_t)usp_wordmap_capacity(&usp_local_cache) + briefs.capacity;
    case UNSPOOL_STAT_BYTES:
        return (int64_t)(usp_local_cache.bytes + usp_prepared_bytes()) + briefs.bytes;
    case UNSPOOL_STAT_GROWTHS:
        return usp_local_cache.growths + briefs.growths;
    case UNSPOOL_STAT_FLUSHES:
        return (int64_t)usp_local_cache.generation;
    case UNSPOOL_STAT_MISSES:
        return (int64_t)usp_local_cache.misses;
    case UNSPOOL_STAT_INTERPRETED:
        return (int64_t)usp_walk_interpreted();
    default:
        return -EINVAL;
    }
}

#include "local/trace.h"

#include <errno.h>

#include "local/fde.h"
#include "local/host.h"
#include "local/memo_pool.h"
#include "local/shapes.h"
#include "local/stack.h"
#include "walk/move.h"
#include "walk/trace.h"

enum { QUICK_SKIP_MAX = 15 };

/* A trace needs none of this: before it has run, traces are only slower. */
__attribute__((constructor(101))) static void prepare(void)
{
    usp_stack_prepare();
    usp_loader_list_permanent();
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

static uint64_t context_reg(const ucontext_t *context, unsigned reg)
{
    return peek((uintptr_t)context + context_offset(reg));
}

static enum unspool_end read_origin(struct walk *walk, unsigned reg, uint64_t *value)
{
    if (!walk->arg)
        return UNSPOOL_END_NO_REGISTER;
    *value = context_reg(walk->arg, reg);
    return END_NONE;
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
    walk->is_unfetched =
        is_exact && context_is_unfetched((const uint64_t *)context + CONTEXT_FAULT / 8, walk->pc);
    walk->window = stack_window_around((uintptr_t)__builtin_dwarf_cfa() - 8);
}

static void start_at_caller(struct walk *walk, const struct caller *caller)
{
    usp_walk_start(walk, HOST, &local_ops, caller->return_address, (uintptr_t)(caller + 1), false);
    walk->window = stack_window_around((uintptr_t)&caller->return_address);
    for (unsigned field = 0; field < SAVE_COUNT; field++) {
        walk->homes[HOST->saved[field]] = HOME_VALUE;
        walk->values[HOST->saved[field]] = caller->saved[field];
    }
}

enum unspool_end usp_local_step(struct walk *walk)
{
    uint64_t generation = wordmap_generation(&usp_local_cache);
    shape_t shape;
    if (likely(!(walk->flags & UNSPOOL_FRAME_EXACT) && cache_admits(walk->pc) &&
               wordmap_probe(wordmap_view(&usp_local_cache, generation), walk->pc, &shape) &&
               shape >> SHAPE_KIND_SHIFT <= SHAPE_FP &&
               generation == wordmap_generation(&usp_local_cache) &&
               move_plainly(walk, shape, HOST)))
        return END_NONE;
    return usp_walk_step(walk);
}

/* A sampler's usual case: a plain frame was interrupted, on the thread's own stack. */
static MISS_PATH bool leap_from(uint64_t context, uint16_t *confirmed, struct leap *leap)
{
    uint64_t sp = context_reg((const ucontext_t *)context, HOST->sp);
    if (!stack_is_own(sp) || (stack_is_own(context) && sp <= context))
        return false;
    leap->interrupted = context_reg((const ucontext_t *)context, HOST->pc);
    shape_t shape = usp_shapes_get(confirmed, leap->interrupted, true);
    struct stride frame = {.sp = sp, .fp_at = context + context_offset(HOST->fp)};
    uint64_t slot = stride_slot(&frame, shape), depth = shape_depth(shape, SAVE_FP);
    leap->last_slot = usp_own_stack.top - 8;
    if (!shape_is_plain(shape) || slot > leap->last_slot || !stack_is_own(slot - 8 * depth))
        return false;
    leap->pc = peek(slot);
    leap->sp = slot + 8;
    leap->fp_at = depth ? slot - 8 * depth : frame.fp_at;
    return cache_admits(leap->pc);
}

static const struct stride_hooks hooks = {usp_shapes_confirm, usp_shapes_learn, leap_from,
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
};

static enum unspool_end start(struct walk *walk, const struct request *request)
{
    if (request->context)
        usp_local_start(walk, request->context, request->is_exact);
    else
        start_at_caller(walk, request->caller);
    enum unspool_end end = END_NONE;
    for (int i = 0; i < request->skip && !end; i++)
        end = usp_local_step(walk);
    return end;
}

/* Runs the rest of a trace, or all of it if the stride has stored nothing. */
static NOINLINE enum unspool_end resume(const struct request *request, struct stride *stride)
{
    struct walk walk;
    enum unspool_end end = start(&walk, request);
    if (end)
        return end;
    if (stride->next == request->ips)
        *stride->next++ = walk.pc;
    return usp_trace_resume(&walk, stride, request->ips, request->flags);
}

/* After a flush overtook the trace, a stride may have taken another address's shape. Single steps
 * check each look-up, so they finish however often the cache is cleared. */
static NOINLINE enum unspool_end redo(const struct request *request, uint64_t **next)
{
    struct stride none = {.next = request->ips, .limit = request->ips + request->max};
    enum unspool_end end = resume(request, &none);
    *next = none.next;
    return end;
}

/* Puts the stride at the first frame that is wanted, if that takes no walk. */
static ALWAYS_INLINE bool start_stride(struct stride *stride, const struct request *request)
{
    const struct caller *caller = request->caller;
    if (request->context) {
        struct leap leap;
        if (!request->is_exact || request->skip || request->max < 2 ||
            !leap_from((uintptr_t)request->context, stride->confirmed, &leap))
            return false;
        stride_land(stride, &leap);
        return true;
    }
    if (request->skip > QUICK_SKIP_MAX || unlikely(!cache_admits(caller->return_address)))
        return false;
    stride->pc = caller->return_address;
    stride->sp = (uintptr_t)(caller + 1);
    stride->fp_at = (uintptr_t)&caller->saved[SAVE_FP];
    stride->last_slot = stack_window_around((uintptr_t)&caller->return_address).end - 8;
    if (request->skip) {
        uint64_t skipped[QUICK_SKIP_MAX];
        struct stride skipper = *stride;
        skipper.next = skipped;
        skipper.limit = skipped + request->skip;
        skipper.memo = NULL;
        usp_trace_stride(&skipper);
        if (skipper.next != skipper.limit)
            return false;
        stride->pc = skipper.pc;
        stride->sp = skipper.sp;
        stride->fp_at = skipper.fp_at;
        stride->last_slot = skipper.last_slot;
    }
    *stride->next++ = stride->pc;
    return true;
}

/* The slow paths get copies, so that the stride and the request can stay in registers. */
static ALWAYS_INLINE int trace(const struct request request, enum unspool_end *end_out)
{
    uint64_t generation = wordmap_generation(&usp_local_cache);
    uint16_t confirmed[OWNERS_REMEMBERED] = {0};
    volatile uint64_t word;
    struct memo *memo = stack_window_around((uintptr_t)&word).end == usp_own_stack.top
                            ? memo_borrow(generation, &word)
                            : NULL;
    struct stride stride = {.next = request.ips,
                            .limit = request.ips + request.max,
                            .cache = &usp_local_cache,
                            .generation = generation,
                            .hooks = &hooks,
                            .confirmed = confirmed,
                            .memo = memo,
                            .fresh = memo ? memo->entries : NULL};
    enum unspool_end end = END_NONE;
    if (likely(start_stride(&stride, &request)))
        end = memo ? stride_run(&stride, STRIDE_MEMO | STRIDE_LEAPING, HOST)
                   : stride_run(&stride, STRIDE_LOCAL | STRIDE_LEAPING, HOST);

    if (unlikely(!end)) {
        struct request asked = request;
        struct stride rest = stride;
        end = resume(&asked, &rest);
        stride = rest;
    } else if (request.flags) {
        memset(request.flags, 0, stride.next - request.ips);
    }
    if (request.flags && stride.interrupted)
        request.flags[stride.interrupted - request.ips] = UNSPOOL_FRAME_EXACT;
    if (memo) {
        stride_finish(&stride);
        memo_return(memo, stride.next - request.ips);
    }
    if (unlikely(generation != wordmap_generation(&usp_local_cache))) {
        struct request asked = request;
        uint64_t *next;
        end = redo(&asked, &next);
        stride.next = next;
    }
    if (end_out)
        *end_out = end;
    return (int)(stride.next - request.ips);
}

TRACE_PATH int usp_local_backtrace(void **ips, int max, const struct caller *caller)
{
    if (unlikely(max <= 0 || !ips))
        return 0;
    return trace((struct request){.caller = caller, .ips = (uint64_t *)ips, .max = max}, NULL);
}

static TRACE_PATH int trace_in_detail(const struct request *request, enum unspool_end *end)
{
    if (likely(request->max > 0 && request->ips && request->skip >= 0))
        return trace(*request, end);
    if (end)
        *end = request->max || request->skip < 0 ? UNSPOOL_END_INVALID : UNSPOOL_END_FULL;
    return 0;
}

TRACE_PATH int usp_local_trace(const ucontext_t *context, int skip, void **ips, uint8_t *flags,
                               int max, enum unspool_end *end, const struct caller *caller)
{
    return trace_in_detail(
        &(struct request){caller, context, true, skip, (uint64_t *)ips, flags, max}, end);
}

int usp_local_trace_context(const ucontext_t *context, bool is_exact, void **ips, int max)
{
    if (!context)
        return 0;
    return trace_in_detail(
        &(struct request){NULL, context, is_exact, 0, (uint64_t *)ips, NULL, max}, NULL);
}

void usp_local_flush(void)
{
    usp_wordmap_clear(&usp_local_cache);
}

int64_t usp_local_stat(enum unspool_stat which)
{
    switch (which) {
    case UNSPOOL_STAT_SHAPES:
        return usp_local_cache.used;
    case UNSPOOL_STAT_CAPACITY:
        return (int64_t)usp_wordmap_capacity(&usp_local_cache);
    case UNSPOOL_STAT_BYTES:
        return (int64_t)usp_local_cache.bytes;
    case UNSPOOL_STAT_GROWTHS:
        return usp_local_cache.growths;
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

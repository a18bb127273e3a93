/* Stacks hang in trees, and the bits of a stack's hash pick its tree and then a child at each
 * level. So the table never moves, and adding is one exchange: a loser goes on down from the
 * winner, which may be the very stack that it wanted to add. No stack ever gets two ids. */
#include "ids/stacks.h"

#include <errno.h>

#include "common/checkers.h"
#include "common/hash.h"
#include "common/pages.h"
#include "common/site.h"
#include "local/loader_counts.h"

enum { TREE_BITS = 16 };

/* No state of the loader is either of these. */
#define STACK_LASTS UINT64_MAX
#define STACK_UNSEEN 1

struct table {
    _Atomic stored_t trees[1 << TREE_BITS];
    _Atomic stored_t by_id[UNSPOOL_STACK_IDS];
};

static char *_Atomic table;
static _Atomic int32_t last_id;

/* A trace that wants its id. */
struct sought {
    const uint64_t *ips;
    const uint8_t *flags; /* null if all are 0 */
    int count;
    enum unspool_end end;
    uint32_t hash;
};

/* A way down one tree. */
struct descent {
    _Atomic stored_t *link;
    uint32_t turns;
};

static ALWAYS_INLINE struct descent start_descent(char *memory, uint32_t hash)
{
    return (struct descent){&((struct table *)memory)->trees[hash >> (32 - TREE_BITS)], hash};
}

/* Acquire: pairs with the exchange in `add`. */
static ALWAYS_INLINE struct stack *reached(struct descent descent)
{
    stored_t block = atomic_load_explicit(descent.link, memory_order_acquire);
    return block ? store_at(block) : NULL;
}

static ALWAYS_INLINE struct descent descend(struct descent descent, struct stack *stack)
{
    return (struct descent){&stack->children[descent.turns % STACK_CHILDREN],
                            descent.turns / STACK_CHILDREN};
}

static ALWAYS_INLINE bool has_frames(const struct stack *stack, const struct sought *sought)
{
    if (unlikely(stack->hash != sought->hash || stack->count != sought->count ||
                 stack->end != sought->end || stack->has_flags != !!sought->flags))
        return false;
    uint64_t difference = 0;
    for (int i = 0; i < sought->count; i++)
        difference |= stack->ips[i] ^ sought->ips[i];
    for (int i = 0; unlikely(sought->flags) && i < sought->count; i++)
        difference |= stack_flags(stack)[i] ^ sought->flags[i];
    return !difference;
}

/* One state of the loader has one module at each address. Relaxed: nothing is read on the strength
 * of `seen_in` but the id, which was acquired with the stack. */
static ALWAYS_INLINE bool is_known_current(const struct stack *stack)
{
    uint64_t seen_in = atomic_load_explicit(&stack->seen_in, memory_order_relaxed);
    return seen_in == STACK_LASTS || seen_in == loader_state();
}

/* `found` is the former frame's, which is mostly this one's too. */
static ALWAYS_INLINE int locate(const struct sought *sought, int frame, uint64_t state,
                                struct located *found)
{
    uint64_t site = trace_site(sought->ips, sought->flags, sought->count, frame);
    return likely(site - found->start < found->size) ? 0 : usp_segment_at(site, state, found);
}

/* 1 if the segments of a stack with these frames are still theirs, 0 if not, or an error. */
static int is_current(const struct stack *stack, const struct sought *sought, uint64_t state)
{
    struct located found = {0};
    for (int i = 0; i < sought->count; i++) {
        segment_t noted = stack_segment(stack, i);
        if (noted == SEGMENT_PERMANENT)
            continue;
        int error = locate(sought, i, state, &found);
        /* Before the constructor has run, no library is known to be permanent. */
        if (error || (found.segment != SEGMENT_PERMANENT && found.segment != noted))
            return error;
    }
    return 1;
}

static int note_segments(struct stack *stack, const struct sought *sought, uint64_t state)
{
    struct located found = {0};
    segment_t *segments = NULL;
    for (int i = 0; i < sought->count; i++) {
        int error = locate(sought, i, state, &found);
        if (!error && found.segment != SEGMENT_PERMANENT && !segments &&
            !(error = usp_store_take(sought->count * sizeof *segments, &stack->segments)))
            segments = store_at(stack->segments);
        if (error)
            return error;
        if (segments)
            segments[i] = found.segment;
    }
    return 0;
}

static int take_id(int32_t *id)
{
    *id = last_id;
    while (*id < UNSPOOL_STACK_IDS - 1 && !atomic_compare_exchange_weak(&last_id, id, *id + 1))
        continue;
    return ++*id < UNSPOOL_STACK_IDS ? 0 : -ENOSPC;
}

static int make(const struct sought *sought, uint64_t state, stored_t *block)
{
    size_t count = sought->count;
    struct stack head = {.seen_in = STACK_LASTS,
                         .hash = sought->hash,
                         .count = count,
                         .end = sought->end,
                         .has_flags = sought->flags};
    if (last_id == UNSPOOL_STACK_IDS - 1)
        return -ENOSPC;
    int error = note_segments(&head, sought, state);
    if (!error)
        error = usp_store_take(sizeof head + count * (8 + head.has_flags), block);
    if (error || (error = take_id(&head.id)))
        return error;
    if (head.segments)
        head.seen_in = loader_is_at_rest(state) ? state : STACK_UNSEEN;
    struct stack *stack = memcpy(store_at(*block), &head, sizeof head);
    memcpy(stack->ips, sought->ips, count * 8);
    if (sought->flags)
        memcpy(stack->ips + count, sought->flags, count);
    ((struct table *)table)->by_id[head.id] = *block;
    return 0;
}

static NOINLINE int32_t confirm_or_add(const struct sought *sought)
{
    MUTE_SANITIZERS();
    if (!usp_pages_share(&table, sizeof(struct table)))
        return -ENOMEM;
    uint64_t state = loader_state();
    stored_t fresh = 0;
    for (struct descent descent = start_descent(table, sought->hash);;) {
        struct stack *stack = reached(descent);
        if (!stack) {
            int error = fresh ? 0 : make(sought, state, &fresh);
            if (error)
                return error;
            if (atomic_compare_exchange_strong(descent.link, &(stored_t){0}, fresh))
                return ((struct stack *)store_at(fresh))->id;
            continue;
        }
        int result = has_frames(stack, sought) ? is_current(stack, sought, state) : 0;
        if (result > 0 && stack->segments && loader_is_at_rest(state))
            stack->seen_in = state;
        if (result)
            return result < 0 ? result : stack->id;
        descent = descend(descent, stack);
    }
}

static bool any_set(const uint8_t *flags, int count)
{
    uint8_t all = 0;
    for (int i = 0; i < count; i++)
        all |= flags[i];
    return all;
}

int32_t usp_stack_id(const ucontext_t *context, int skip, int max, const struct caller *caller)
{
    if (unlikely(skip < 0 || max <= 0 || max > UNSPOOL_STACK_FRAMES - skip))
        return -EINVAL;
    uint64_t ips[skip + max];
    uint8_t flags[skip + max];
    enum unspool_end end;
    int count = usp_local_trace_sparing(context, ips, flags, skip + max, &end, caller);
    skip = MIN(skip, count);
    struct sought sought = {ips + skip, NULL, count - skip, end, 0};
    if (unlikely(flags[0] != FLAGS_SPARED) && any_set(flags + skip, sought.count))
        sought.flags = flags + skip;
    sought.hash = (uint32_t)hash_words(sought.ips, sought.count);

    char *memory = atomic_load_explicit(&table, memory_order_acquire);
    if (likely(memory)) {
        struct stack *stack;
        for (struct descent descent = start_descent(memory, sought.hash);
             likely(stack = reached(descent)); descent = descend(descent, stack))
            if (likely(has_frames(stack, &sought) && is_known_current(stack)))
                return stack->id;
    }
    const struct sought copy = sought;
    return confirm_or_add(&copy);
}

const struct stack *usp_stack_by_id(int32_t id)
{
    struct table *all = (struct table *)table;
    stored_t block = all && id > 0 && id < UNSPOOL_STACK_IDS ? all->by_id[id] : 0;
    return block ? store_at(block) : NULL;
}

int64_t usp_stacks_stat(enum unspool_stat which)
{
    if (which == UNSPOOL_STAT_STACKS)
        return last_id;
    return which == UNSPOOL_STAT_STACK_BYTES ? (int64_t)usp_store_used() : -EINVAL;
}

/* Nothing tells us that a thread has ended. Its thread-local storage bears the mark of its lease,
 * so the lease is free once that mark is gone: unmapped, overwritten, or zeroed for another thread.
 * Process and thread ids would not do, since a fork changes a live thread's and they come round. */
#include "local/memo_pool.h"

#include <errno.h>

#include "common/keys.h"
#include "common/pages.h"
#include "common/signals.h"
#include "local/briefs.h"

enum {
    SMALL_MEMOS = 1024,
    SMALL_BYTES = 3584, /* with its near table and its lease, under 8 KiB */
    SMALL_BATCH = 8,    /* are mapped at once, as they fill whole pages only together */
    NEAR_BYTES = NEAR_BRIEFS * sizeof(brief_t),
    LARGE_MEMOS = 16,
    LARGE_BYTES = 128 << 10,
    HOLDERS_ASKED = 4,  /* a claim looks at so many holders before it takes a new memo */
    PAUSE_TRACES = 256, /* at first; it doubles while trials fail */
    PAUSE_DOUBLINGS = 4,
    RETRY_TRACES = 1 << 16, /* after the pool had nothing */
    TRIAL_SCORE = 4,
};

/* -DUNSPOOL_NO_REUSE lets the benchmark measure what reuse gives. */
#ifdef UNSPOOL_NO_REUSE
#define REUSES false
#else
#define REUSES true
#endif

#define CHANGING_HANDS UINTPTR_MAX

struct lease {
    _Atomic uintptr_t holder; /* the address of its thread's mark; 0 before the first */
    char *_Atomic batch;      /* in the first lease of each batch: the memory of them all */
};

struct pool {
    _Atomic uint32_t used, hand;
    uint32_t size, batch;
    size_t bytes;
    struct lease *leases;
};

THREAD_LOCAL struct thread_memo usp_thread_memo;

static struct lease small_leases[SMALL_MEMOS], large_leases[LARGE_MEMOS];
static struct pool small_pool = {0, 0, SMALL_MEMOS, SMALL_BATCH, SMALL_BYTES, small_leases};
static struct pool large_pool = {0, 0, LARGE_MEMOS, 1, LARGE_BYTES, large_leases};

static uint32_t mark_of(const struct lease *lease)
{
    return (uint32_t)(uintptr_t)lease | 1;
}

/* The holder's last store to its memo comes before its exit, that before the loss of its mark, and
 * our stores depend on the answer. ThreadSanitizer sees none of this, as the kernel is between. */
static bool has_lost_mark(uintptr_t holder, const struct lease *lease)
{
#ifdef UNSPOOL_RACE_CHECK
    return false;
#endif
    /* Storage under a protection key would otherwise seem to be unmapped. */
    uint64_t rights = keys_open();
    int result = usp_checked_compare(holder, mark_of(lease));
    keys_close(rights);
    return result == -EAGAIN || result == -EFAULT;
}

/* The mark is looked at only once the lease is ours: before, a new thread could renew it. */
static bool take_if_free(struct lease *lease)
{
    uintptr_t holder = lease->holder;
    if (!holder || holder == CHANGING_HANDS ||
        !atomic_compare_exchange_strong(&lease->holder, &holder, CHANGING_HANDS))
        return false;
    if (has_lost_mark(holder, lease))
        return true;
    lease->holder = holder;
    return false;
}

static struct lease *find_lease(struct pool *pool, const _Atomic uint32_t *mark)
{
    struct lease *leases = pool->leases;
    uint32_t size = pool->size, used = MIN(atomic_load(&pool->used), size);
    /* The C library gives a new thread the storage of one that has ended. */
    for (uint32_t i = 0; i < used; i++)
        if (leases[i].holder == (uintptr_t)mark && take_if_free(&leases[i]))
            return &leases[i];
    for (uint32_t i = 0; i < MIN(used, used == size ? LARGE_MEMOS : HOLDERS_ASKED); i++) {
        struct lease *lease = &leases[atomic_fetch_add(&pool->hand, 1) % used];
        if (take_if_free(lease))
            return lease;
    }
    uint32_t index = used < size ? atomic_fetch_add(&pool->used, 1) : size;
    return index < size ? &leases[index] : NULL;
}

/* Room for a near table follows each memo. Without that gap, a thread that reads to the end of its
 * memo would make the processor prefetch the next one, and take its busiest line from its holder.
 */
static struct memo *memo_of(const struct pool *pool, size_t index)
{
    size_t stride = pool->bytes + NEAR_BYTES;
    struct lease *first = &pool->leases[index - index % pool->batch];
    char *batch = usp_pages_share(&first->batch, pool->batch * stride);
    return batch ? (struct memo *)(batch + index % pool->batch * stride) : NULL;
}

/* Null if the pool has nothing. Signals must be waiting. */
static struct memo *claim(struct pool *pool, _Atomic uint32_t *mark)
{
    struct lease *lease = find_lease(pool, mark);
    if (!lease)
        return NULL;
    struct memo *memo = memo_of(pool, lease - pool->leases);
    if (memo) {
        memo_init(memo, pool->bytes);
        *mark = mark_of(lease);
    }
    lease->holder = (uintptr_t)mark;
    return memo;
}

static NOINLINE void claim_small(struct thread_memo *thread)
{
    usp_signals_hold();
    struct memo *memo = thread->leased ? NULL : claim(&small_pool, &thread->marks[0]);
    if (memo) {
        brief_t *near = (brief_t *)((char *)memo + SMALL_BYTES);
        usp_thread_briefs.near = memset(near, 0, NEAR_BYTES);
        atomic_signal_fence(memory_order_seq_cst);
        thread->leased = memo;
    }
    usp_signals_release();
}

void usp_memo_pool_resume(void)
{
    struct thread_memo *thread = &usp_thread_memo;
    if (REUSES && !thread->leased)
        claim_small(thread);
    thread->active = thread->leased;
    thread->score = TRIAL_SCORE;
    thread->wait = thread->leased ? -(PAUSE_TRACES << thread->failures) : -RETRY_TRACES;
    thread->failures += thread->failures < PAUSE_DOUBLINGS;
}

void usp_memo_pool_review(void)
{
    struct thread_memo *thread = &usp_thread_memo;
    if (thread->leased->overflowed && !thread->asked_for_large) {
        usp_signals_hold();
        struct memo *large = claim(&large_pool, &thread->marks[1]);
        thread->asked_for_large = true;
        thread->active = thread->leased = large ? large : thread->leased;
        thread->score = TRIAL_SCORE;
        usp_signals_release();
    }
    thread->leased->overflowed = false;
    if (thread->score < 0)
        thread->active = NULL;
}

bool usp_memo_pool_recover(volatile uint64_t *word)
{
    struct thread_memo *thread = &usp_thread_memo;
    uint64_t user = (uintptr_t)thread->user, held = 0;
    /* A signal stack may have been freed since. */
    if (stack_is_own(user))
        held = peek(user);
    else if (user)
        usp_checked_copy(&held, user, sizeof held);
    if (user != (uintptr_t)word && held == MEMO_IN_USE)
        return false;
    thread->leased->state = UINT64_MAX;
    return true;
}

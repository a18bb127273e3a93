/* Nothing tells us that a thread has ended. Its thread-local storage bears the mark of its lease,
 * so the lease is free once that mark is gone: unmapped, overwritten, or zeroed for another thread.
 * Process and thread ids would not do, since a fork changes a live thread's and they come round. */
#include "local/memo_pool.h"

#include <errno.h>

#include "common/signals.h"
#include "common/sys.h"

enum {
    SMALL_MEMOS = 1024,
    SMALL_BYTES = PAGE_BYTES,
    LARGE_MEMOS = 16,
    LARGE_BYTES = 128 << 10,
    HOLDERS_ASKED = 4, /* a claim looks at so many holders before it takes a new memo */
    PAUSE_TRACES = 256,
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
    struct memo *memo;
};

struct pool {
    _Atomic uint32_t used, hand;
};

THREAD_LOCAL struct thread_memo usp_thread_memo;

static struct pool small_pool, large_pool;
static struct lease small_leases[SMALL_MEMOS], large_leases[LARGE_MEMOS];

static uint32_t mark_of(const struct lease *lease)
{
    return (uint32_t)(uintptr_t)lease | 1;
}

/* The kernel compares the word, so that an unmapped one cannot fault. Nobody is woken or moved. */
static bool has_lost_mark(uintptr_t holder, const struct lease *lease)
{
    enum { COMPARE_AND_REQUEUE = 4, PRIVATE = 128 };
    long result = sys_call(SYS_futex, (long)holder, COMPARE_AND_REQUEUE | PRIVATE, 0, 0,
                           (long)&lease->holder, mark_of(lease));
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

static struct lease *find_lease(struct pool *pool, struct lease *leases, uint32_t size)
{
    uint32_t used = MIN(atomic_load(&pool->used), size);
    /* The C library gives a new thread the storage of one that has ended. */
    for (uint32_t i = 0; i < used; i++)
        if (leases[i].holder == (uintptr_t)&usp_thread_memo.mark && take_if_free(&leases[i]))
            return &leases[i];
    for (uint32_t i = 0; i < MIN(used, used == size ? LARGE_MEMOS : HOLDERS_ASKED); i++) {
        struct lease *lease = &leases[atomic_fetch_add(&pool->hand, 1) % used];
        if (take_if_free(lease))
            return lease;
    }
    uint32_t index = used < size ? atomic_fetch_add(&pool->used, 1) : size;
    return index < size ? &leases[index] : NULL;
}

/* Success gives up the memo that the thread had. */
static void claim(struct pool *pool, struct lease *leases, uint32_t size, size_t bytes)
{
    struct thread_memo *thread = &usp_thread_memo;
    usp_signals_hold();
    struct lease *lease = find_lease(pool, leases, size);
    /* The spare page is never touched. Without it, a thread that reads to the end of its memo makes
     * the processor prefetch the next one, and take its busiest line from its holder. */
    if (lease && !lease->memo)
        lease->memo = sys_map(bytes + PAGE_BYTES);
    if (lease && lease->memo) {
        memo_init(lease->memo, bytes);
        thread->active = thread->leased = lease->memo;
        thread->mark = mark_of(lease);
    }
    if (lease)
        lease->holder = (uintptr_t)&thread->mark;
    usp_signals_release();
}

void usp_memo_pool_resume(void)
{
    struct thread_memo *thread = &usp_thread_memo;
    if (REUSES && !thread->leased)
        claim(&small_pool, small_leases, SMALL_MEMOS, SMALL_BYTES);
    thread->active = thread->leased;
    thread->score = TRIAL_SCORE;
    thread->wait = thread->leased ? -PAUSE_TRACES : -RETRY_TRACES;
}

void usp_memo_pool_review(void)
{
    struct thread_memo *thread = &usp_thread_memo;
    if (thread->leased->overflowed && !thread->asked_for_large) {
        claim(&large_pool, large_leases, LARGE_MEMOS, LARGE_BYTES);
        thread->asked_for_large = true;
        thread->score = TRIAL_SCORE;
    }
    thread->leased->overflowed = false;
    if (thread->score < 0)
        thread->active = NULL;
}

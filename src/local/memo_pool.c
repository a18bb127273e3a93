/* Nothing tells us that a thread has ended, so a memo stays with its thread until another one finds
 * that thread gone. */
#include "local/memo_pool.h"

#include <errno.h>

#include "common/sys.h"

enum {
    SMALL_MEMOS = 1024,
    SMALL_BYTES = PAGE_BYTES,
    LARGE_MEMOS = 16,
    LARGE_BYTES = 128 << 10,
    HOLDERS_ASKED =
        4, /* a claim asks the kernel about so many holders before it takes a new memo */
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

#define CHANGING_HANDS UINT64_MAX

struct lease {
    _Atomic uint64_t holder; /* process id, then thread id; 0 before the first */
    _Atomic uint64_t thread;
    struct memo *memo;
};

struct pool {
    _Atomic uint32_t used, hand;
};

THREAD_LOCAL struct thread_memo usp_thread_memo;

static struct pool small_pool, large_pool;
static struct lease small_leases[SMALL_MEMOS], large_leases[LARGE_MEMOS];

/* A holder from before a fork is never taken for gone: the forking thread lives on under another
 * id. Its lease still passes to a thread that gets its control block. */
static bool is_gone(uint64_t holder, uint64_t self)
{
    return holder >> 32 == self >> 32 &&
           sys_call(SYS_tgkill, (long)(holder >> 32), (int32_t)holder, 0, 0, 0, 0) == -ESRCH;
}

static struct lease *find_lease(struct pool *pool, struct lease *leases, uint32_t size,
                                uint64_t self)
{
    uint32_t used = MIN(atomic_load(&pool->used), size);
    for (uint32_t i = 0; i < used; i++) {
        uint64_t holder = atomic_load(&leases[i].holder);
        if (atomic_load(&leases[i].thread) == thread_pointer() && holder != CHANGING_HANDS &&
            atomic_compare_exchange_strong(&leases[i].holder, &holder, CHANGING_HANDS))
            return &leases[i];
    }
    for (uint32_t i = 0; i < MIN(used, used == size ? LARGE_MEMOS : HOLDERS_ASKED); i++) {
        struct lease *lease = &leases[atomic_fetch_add(&pool->hand, 1) % used];
        uint64_t holder = atomic_load(&lease->holder);
        if (is_gone(holder, self) &&
            atomic_compare_exchange_strong(&lease->holder, &holder, CHANGING_HANDS))
            return lease;
    }
    uint32_t index = used < size ? atomic_fetch_add(&pool->used, 1) : size;
    return index < size ? &leases[index] : NULL;
}

static struct memo *claim(struct pool *pool, struct lease *leases, uint32_t size, size_t bytes)
{
    uint64_t self = (uint64_t)sys_getpid() << 32 | (uint32_t)sys_gettid();
    struct lease *lease = find_lease(pool, leases, size, self);
    if (!lease)
        return NULL;
    /* The spare page is never touched. Without it, a thread that reads to the end of its memo makes
     * the processor prefetch the next one, and take its busiest line from its holder. */
    if (!lease->memo)
        lease->memo = sys_map(bytes + PAGE_BYTES);
    struct memo *memo = lease->memo;
    atomic_store(&lease->thread, thread_pointer());
    atomic_store(&lease->holder, self);
    if (memo)
        memo_init(memo, bytes);
    return memo;
}

void usp_memo_pool_resume(void)
{
    struct thread_memo *thread = &usp_thread_memo;
    if (REUSES && !thread->leased)
        thread->leased = claim(&small_pool, small_leases, SMALL_MEMOS, SMALL_BYTES);
    thread->active = thread->leased;
    thread->score = TRIAL_SCORE;
    thread->wait = thread->leased ? -PAUSE_TRACES : -RETRY_TRACES;
}

void usp_memo_pool_review(void)
{
    struct thread_memo *thread = &usp_thread_memo;
    if (thread->leased->overflowed && !thread->asked_for_large) {
        struct memo *large = claim(&large_pool, large_leases, LARGE_MEMOS, LARGE_BYTES);
        thread->asked_for_large = true;
        thread->active = thread->leased = large ? large : thread->leased;
        thread->score = TRIAL_SCORE;
    }
    thread->leased->overflowed = false;
    if (thread->score < 0)
        thread->active = NULL;
}

/* Gives each thread a memo from a bounded pool, and sets it aside while it does not pay. */
#pragma once
#include <stdatomic.h>

#include "common/compiler.h"
#include "walk/memo.h"

struct thread_memo {
    struct memo *active; /* null while set aside */
    struct memo *leased;
    int32_t wait; /* counts the traces without a memo; at MEMO_WAIT it is tried again */
    int8_t score; /* up with each trace that reused enough, down with each that did not */
    bool asked_for_large;
    bool is_busy; /* a trace is using these fields: one that interrupts it leaves them alone */
};

/* A thread that traces once never touches the pool. */
enum { MEMO_WAIT = 2, MEMO_SCORE_MAX = 32 };

extern HIDDEN THREAD_LOCAL struct thread_memo usp_thread_memo;

void usp_memo_pool_resume(void);
void usp_memo_pool_review(void);

static ALWAYS_INLINE void memo_set_busy(bool is_busy)
{
    atomic_signal_fence(memory_order_seq_cst);
    usp_thread_memo.is_busy = is_busy;
    atomic_signal_fence(memory_order_seq_cst);
}

/* The thread's memo, ready for a trace, or null. */
static ALWAYS_INLINE struct memo *memo_borrow(uint64_t generation)
{
    struct thread_memo *thread = &usp_thread_memo;
    if (unlikely(thread->is_busy))
        return NULL;
    memo_set_busy(true);
    struct memo *memo = thread->active;
    if (unlikely(!memo)) {
        if (unlikely(++thread->wait >= MEMO_WAIT))
            usp_memo_pool_resume();
        memo_set_busy(false);
        return NULL;
    }
    if (unlikely(memo->generation != generation)) {
        memo->generation = generation;
        memo->head = memo->end;
    }
    memo->reused = 0;
    return memo;
}

/* Noting a frame costs about a quarter of what reusing one saves. */
static ALWAYS_INLINE void memo_return(struct memo *memo, size_t frames)
{
    struct thread_memo *thread = &usp_thread_memo;
    if (unlikely((size_t)memo->reused * 4 < frames))
        thread->score--;
    else if (unlikely(thread->score < MEMO_SCORE_MAX))
        thread->score++;
    if (unlikely(thread->score < 0 || memo->overflowed))
        usp_memo_pool_review();
    memo_set_busy(false);
}

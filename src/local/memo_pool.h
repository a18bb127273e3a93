/* Gives each thread a memo from a bounded pool, and sets it aside while it does not pay. */
#pragma once
#include <stdatomic.h>

#include "common/compiler.h"
#include "walk/memo.h"

struct thread_memo {
    struct memo *active; /* null while set aside */
    struct memo *leased;
    _Atomic uint32_t mark; /* names the lease, for other threads to see */
    int32_t wait;          /* counts the traces without a memo; at MEMO_WAIT it is tried again */
    int8_t score;          /* up with each trace that reused enough, down with each that did not */
    bool asked_for_large;
    /* A word on the stack of the trace that is using these fields, or null. A trace that interrupts
     * that one leaves them alone. */
    const volatile uint64_t *user;
};

/* A thread that traces once never touches the pool. */
enum { MEMO_WAIT = 2, MEMO_SCORE_MAX = 32 };

extern HIDDEN THREAD_LOCAL struct thread_memo usp_thread_memo;

void usp_memo_pool_resume(void);
void usp_memo_pool_review(void);

#define MEMO_IN_USE 0x6d656d6f20757365

static ALWAYS_INLINE void memo_set_user(const volatile uint64_t *user)
{
    atomic_signal_fence(memory_order_seq_cst);
    usp_thread_memo.user = user;
    atomic_signal_fence(memory_order_seq_cst);
}

/* The thread's memo, ready for a trace, or null. `word` lies in the trace's frame, on the thread's
 * own stack. If a handler has left a trace by siglongjmp, its word is overwritten in time. */
static ALWAYS_INLINE struct memo *memo_borrow(uint64_t generation, volatile uint64_t *word)
{
    struct thread_memo *thread = &usp_thread_memo;
    const volatile uint64_t *user = thread->user;
    if (unlikely(user)) {
        if (user != word && *user == MEMO_IN_USE)
            return NULL;
        if (thread->leased)
            thread->leased->generation = UINT64_MAX;
    }
    *word = MEMO_IN_USE;
    memo_set_user(word);
    struct memo *memo = thread->active;
    if (unlikely(!memo)) {
        if (unlikely(++thread->wait >= MEMO_WAIT))
            usp_memo_pool_resume();
        memo_set_user(NULL);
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
    memo_set_user(NULL);
}

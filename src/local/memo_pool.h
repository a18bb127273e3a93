/* Gives each thread a memo and a near table from a bounded pool, and sets the memo aside while it
 * does not pay. */
#pragma once
#include "local/stack.h"
#include "walk/memo.h"

struct thread_memo {
    struct memo *active; /* null while set aside */
    struct memo *leased;
    /* A word on the stack of the trace that is using the memo, or null. A trace that interrupts
     * that one does without. */
    const volatile uint64_t *user;
    _Atomic uint32_t marks[2]; /* name its small and its large lease, for other threads to see */
    int32_t wait;     /* counts the traces without a memo; at MEMO_WAIT it is tried again */
    int8_t score;     /* up with each trace that the memo made cheaper, down with each other one */
    uint8_t failures; /* trials since the memo last had a full score */
    bool asked_for_large;
};

/* A thread that traces once never touches the pool. */
enum { MEMO_WAIT = 2, MEMO_SCORE_MAX = 32 };

#define MEMO_IN_USE 0x6d656d6f20757365

extern HIDDEN THREAD_LOCAL struct thread_memo usp_thread_memo;

void usp_memo_pool_resume(void);
void usp_memo_pool_review(void);

/* Whether the trace that was using the memo is gone. The memo is then emptied. */
bool usp_memo_pool_recover(volatile uint64_t *word);

static ALWAYS_INLINE void memo_set_user(const volatile uint64_t *user)
{
    atomic_signal_fence(memory_order_seq_cst);
    usp_thread_memo.user = user;
    atomic_signal_fence(memory_order_seq_cst);
}

/* Counts a trace that had no memo. */
static ALWAYS_INLINE void memo_go_without(void)
{
    if (!usp_thread_memo.active && unlikely(++usp_thread_memo.wait >= MEMO_WAIT))
        usp_memo_pool_resume();
}

/* Whether a run from `sp` can use the thread's memo, whose places are 32-bit offsets. */
static ALWAYS_INLINE bool memo_suits(uint64_t sp)
{
    return usp_thread_memo.active && sp - 8 >= usp_own_stack.low &&
           usp_own_stack.top - sp < INT32_MAX / 2;
}

/* The memo of a thread that has an active one, ready for a trace; or null. `word` lies in the
 * trace's frame. If a handler has left a trace by siglongjmp, that trace's word is overwritten in
 * time. */
static ALWAYS_INLINE struct memo *memo_borrow(uint64_t state, volatile uint64_t *word)
{
    struct thread_memo *thread = &usp_thread_memo;
    if (unlikely(thread->user) && !usp_memo_pool_recover(word))
        return NULL;
    *word = MEMO_IN_USE;
    memo_set_user(word);
    struct memo *memo = thread->leased;
    if (unlikely(memo->state != state)) {
        memo->head = memo->capacity;
        memo->state = state;
    }
    return memo;
}

/* In eighths of a step on the far table, a frame costs the memo ten to walk and one to confirm.
 * `stored` of the trace's `frames` came from the memo. It should save a quarter of the whole. */
static ALWAYS_INLINE void memo_return(struct memo *memo, struct memo_run run, long stored,
                                      long frames)
{
    struct thread_memo *thread = &usp_thread_memo;
    if (unlikely(10 * run.walked + run.count + 8 * (frames - stored) > 6 * frames + 8))
        thread->score--;
    else if (unlikely(thread->score < MEMO_SCORE_MAX) && ++thread->score == MEMO_SCORE_MAX)
        thread->failures = 0;
    if (unlikely(thread->score < 0 || memo->overflowed))
        usp_memo_pool_review();
    memo_set_user(NULL);
}

/* Stopping one thread of another process for a moment, so that it cannot tell. If we are killed
 * meanwhile, the kernel lets it go on, and it still gets the signal that it was about to. */
#pragma once
#include "cli/stack/task.h"

/* Call once, before any thread is started. */
void halt_prepare(void);

enum halt_result {
    HALT_STOPPED,   /* halt_resume must follow */
    HALT_GONE,      /* the thread has ended */
    HALT_FORBIDDEN, /* by permissions, or because the thread has a tracer */
    HALT_STUCK,     /* the thread sleeps uninterruptibly, or gets no processor */
    HALT_HARMFUL,   /* a stop would change how the thread's system call ends */
    HALT_FOREIGN    /* the thread runs 32-bit code */
};

struct halt {
    int tid;
    int signal; /* the signal that the thread stopped to take, or 0 */
    /* ptrace cannot let go of a thread that has not stopped. Only the end of the tracing thread
     * does that, so when this is set, the calling thread must exit. */
    bool is_still_traced;
};

/* Fills in the snapshot's registers. */
enum halt_result halt_thread(struct halt *halt, struct task *task, int tid,
                             struct unspool_snapshot *snapshot);
void halt_resume(struct halt *halt);

#include "timer.h"

#include <sys/resource.h>

/* A walk is left out only if it was long and the kernel reports a preemption about then. A walk
 * that is long because a table grew, or because it waited for a lock, counts. */
enum { LONG_WALK = 100000, STALE_AFTER = 1000000 };

static bool was_preempted(struct timer *timer)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    bool changed = usage.ru_nivcsw != timer->switches;
    timer->switches = usage.ru_nivcsw;
    timer->looked_at = timer_read();
    return changed;
}

void timer_prepare(struct timer *timer)
{
    if (__builtin_ia32_rdtsc() - timer->looked_at > STALE_AFTER) {
        timer->cost = timer_cost();
        was_preempted(timer);
    }
}

void timer_record(struct timer *timer, uint64_t cycles, int batch, int depth)
{
    if (timer->discarding)
        return;
    if (!timer->tally) {
        uint32_t index = job->tally_count++;
        if (index >= JOB_TALLIES)
            return; /* the driver sees the count, and says so */
        timer->tally = &job->tallies[index];
    }
    if (cycles > LONG_WALK && was_preempted(timer)) {
        timer->tally->preempted += batch;
        return;
    }
    for (int i = 0; i < batch; i++)
        tally_add(timer->tally, ((double)cycles - timer->cost) / batch, depth);
}

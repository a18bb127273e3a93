#include "cli/record/outside/outside.h"
#include "cli/alloc.h"
#include "cli/clock.h"
#include "cli/record/outside/watch.h"
#include "common/compiler.h"
#include "common/hash.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>

enum { LONGEST_PAUSE = SECOND / 10, SHORTEST_PAUSE = SECOND / 10000 };

struct outside {
    struct job *job;
    struct rings *rings; /* null without perf events, as is `follower` */
    struct follower *follower;
    struct watch *watch; /* null if perf events do it all */
    int64_t due, pruned_at;
};

static void count_stack(void *job, int pid, int tid, struct named_stack *stack)
{
    (void)pid, (void)tid;
    collector_count(((struct job *)job)->collector, stack, 1);
}

struct outside *outside_new(struct job *job, bool adopts)
{
    struct rlimit limit;
    if (!getrlimit(RLIMIT_NOFILE, &limit))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});

    struct outside *outside = xcalloc(1, sizeof *outside);
    outside->job = job;
    if (job->is_wall || job->way == WAY_PTRACE)
        outside->watch = watch_new(job, adopts);
    if (job->way != WAY_PTRACE) {
        outside->rings = rings_open(job->period, job->way == WAY_PERF);
        const struct events *events = rings_events(outside->rings);
        outside->follower = job->is_wall
                                ? follower_new(job, events, watch_take_stack, outside->watch)
                                : follower_new(job, events, count_stack, job);
    }
    return outside;
}

static void drain(struct outside *outside)
{
    if (outside->rings)
        rings_drain(outside->rings, follower_take, outside->follower);
}

char *outside_attach(struct outside *outside, int pid, bool is_new)
{
    drain(outside); /* it may have inherited the events */
    if (ids_have(&outside->job->family, pid))
        return NULL;
    int error = outside->rings ? rings_attach(outside->rings, pid, is_new) : 0;
    if (error == EMFILE)
        return xstrdup("perf events take a descriptor for each thread and processor; raise "
                       "'ulimit -Hn', or use --sampler ptrace");
    if (error)
        return xformat("perf_event_open: %s; try --sampler ptrace", strerror(error));
    ids_add(&outside->job->family, pid);
    if (outside->follower)
        follower_adopt(outside->follower, pid);
    if (outside->watch)
        watch_add(outside->watch, pid, is_new);
    return NULL;
}

int64_t outside_step(struct outside *outside)
{
    int64_t now = clock_read(CLOCK_MONOTONIC), period = outside->job->period;
    if (now < outside->due)
        return outside->due;
    drain(outside);
    if (now - outside->pruned_at > SECOND)
        outside_count_living(outside);
    if (!outside->watch)
        return outside->due = now + MIN(rings_patience(outside->rings), LONGEST_PAUSE);

    watch_look(outside->watch);
    /* A steady beat could fall into step with the program's own. */
    int64_t pause = period / 2 + (int64_t)(hash_word(0, now) % period);
    return outside->due = MAX(now + pause, clock_read(CLOCK_MONOTONIC) + SHORTEST_PAUSE);
}

size_t outside_count_living(struct outside *outside)
{
    struct ids *family = &outside->job->family;
    size_t kept = 0;
    for (size_t i = 0; i < family->count; i++)
        if (procs_is_alive(family->list[i]))
            family->list[kept++] = family->list[i];
    outside->pruned_at = clock_read(CLOCK_MONOTONIC);
    family->count = kept;
    /* One that has just ended may have left a child, of which we have yet to hear. */
    drain(outside);
    return family->count;
}

void outside_finish(struct outside *outside)
{
    /* Wall time counts up to the latest look, which on a busy machine may be long ago. */
    if (outside->watch && outside->job->is_wall) {
        drain(outside);
        watch_look(outside->watch);
    }
    if (outside->rings) {
        outside->job->cpu_time = rings_stop(outside->rings);
        drain(outside);
        follower_free(outside->follower);
        rings_free(outside->rings);
    }
    if (outside->watch)
        watch_finish(outside->watch);
    free(outside->job->family.list);
    outside->job->family = (struct ids){0};
    free(outside);
}

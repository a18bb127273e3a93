#include "cli/record/outside/watch.h"
#include "cli/alloc.h"
#include "cli/clock.h"
#include "cli/record/program.h"
#include "common/compiler.h"
#include "common/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { REFRESH_RATIO = 100 }; /* of the time between two readings of the maps to what one costs */

/* Time that is owed to a thread's stack, in nanoseconds. */
struct balance {
    int64_t owed;
    struct named_stack stack; /* the latest; it has no frames before the first */
};

struct thread {
    int tid;
    int schedstat; /* a descriptor, which cannot come to mean a later thread with this id */
    int64_t cpu_time, looked_at;
    uint64_t arrivals; /* on a processor */
    struct status status;
    bool is_running; /* or preempted, as opposed to asleep or just woken */
    bool is_asleep;  /* and `asleep` has its stack */
    bool has_stopped;
    bool is_new;      /* it started while we watched */
    uint64_t partial; /* a hash of what a walk without a stop gave, when it last needed one */
    struct balance running, asleep;
};

struct watched {
    struct target target;
    char program[64];
    clockid_t clock;
    int64_t cpu_time;
    int64_t unseen; /* CPU time of threads that ended between two looks */
    /* With wall time: threads that gave a stack before they were listed, or ended without one. */
    struct balance passing;
    int64_t refresh_at, refresh_pause;
    bool is_fresh; /* a failed trace has had the maps read again, in this look */
    bool is_ignored;
    struct thread *threads; /* by id */
    size_t count, capacity;
};

struct watch {
    struct job *job;
    bool adopts;
    struct watched **list;
    size_t count, capacity;
    struct ids strangers; /* children from before our time */
    struct ids children, threads;
    uint64_t ips[MAX_FRAMES];
    uint8_t flags[MAX_FRAMES];
};

/* ---- Stacks ---- */

/* Returns whether the mappings have changed. */
static bool refresh(struct watch *watch, struct watched *process)
{
    struct target *target = &process->target;
    int64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);
    bool has_changed = target->space ? unspool_space_refresh(target->space) == 1
                                     : !unspool_space_open_pid(target->pid, &target->space);
    if (!has_changed)
        process->refresh_pause = REFRESH_RATIO * (clock_read(CLOCK_THREAD_CPUTIME_ID) - start);
    process->refresh_at = clock_read(CLOCK_MONOTONIC) + process->refresh_pause;
    if (has_changed) {
        target->revision = 0;
        procs_program(target->pid, process->program, sizeof process->program);
    }
    if (has_changed && watch->job->is_beside_preload)
        process->is_ignored = !process_is_for_outside(target->pid);
    return has_changed;
}

/* The count is an error if it is negative. */
static struct trace trace_thread(struct watch *watch, struct watched *process, int tid,
                                 unsigned options)
{
    struct trace trace = {watch->ips, watch->flags, -ESRCH, UNSPOOL_END_INVALID};
    if (!process->is_fresh && clock_read(CLOCK_MONOTONIC) >= process->refresh_at)
        refresh(watch, process);
    while (process->target.space && !process->is_ignored) {
        trace.count = unspool_space_trace(process->target.space, tid, options, trace.ips,
                                          trace.flags, MAX_FRAMES, &trace.end);
        if (trace.count < 0 || trace.end == UNSPOOL_END_ROOT || process->is_fresh)
            return trace;
        process->is_fresh = true;
        if (!refresh(watch, process))
            return trace;
    }
    trace.count = -ESRCH;
    return trace;
}

static void pay(struct watch *watch, struct balance *balance, int64_t periods)
{
    if (periods <= 0 || !balance->stack.depth)
        return;
    collector_count(watch->job->collector, &balance->stack, periods);
    balance->owed -= periods * watch->job->period;
}

static void settle(struct watch *watch, struct balance *balance)
{
    pay(watch, balance, (balance->owed + watch->job->period / 2) / watch->job->period);
}

/* An error that only says that the thread has moved on is no refusal. */
static void note_refusal(struct watch *watch, struct balance *balance, int error)
{
    if (error == -ESRCH || error == -EAGAIN || error == -EINPROGRESS)
        return;
    watch->job->refused += MAX(balance->owed, 0) / watch->job->period;
    watch->job->refusal = error;
    balance->owed %= watch->job->period;
}

static void keep_stack(struct watch *watch, struct watched *process, const struct thread *thread,
                       const struct trace *trace, struct balance *balance)
{
    collector_name(watch->job->collector, &process->target, trace, &balance->stack);
    stack_label(&balance->stack, process->program, thread->status.name, thread->tid);
}

static bool take_running(struct watch *watch, struct watched *process, struct thread *thread)
{
    struct trace trace = trace_thread(watch, process, thread->tid, 0);
    if (trace.count < 0) {
        note_refusal(watch, &thread->running, trace.count);
        return false;
    }
    thread->status.sleeps++; /* the stop was one */
    keep_stack(watch, process, thread, &trace, &thread->running);
    return true;
}

/* `sleeps` is how often it has gone to sleep since the last look. */
static void take_asleep(struct watch *watch, struct watched *process, struct thread *thread,
                        uint64_t sleeps)
{
    struct trace trace = trace_thread(watch, process, thread->tid, UNSPOOL_NO_STOP);
    bool had_stopped = thread->has_stopped;
    thread->has_stopped = false;
    if (trace.count > 0 && trace.end == UNSPOOL_END_NO_REGISTER) {
        uint64_t partial = hash_bytes(0, trace.ips, trace.count * sizeof *trace.ips);
        /* It has only left our stop, and gone back to the same sleep. */
        thread->is_asleep = had_stopped && sleeps == 2 && partial == thread->partial;
        if (thread->is_asleep)
            return;
        thread->partial = partial;
        trace = trace_thread(watch, process, thread->tid, 0);
        thread->has_stopped = trace.count >= 0;
        if (!thread->has_stopped)
            trace = trace_thread(watch, process, thread->tid, UNSPOOL_NO_STOP);
    }
    thread->is_asleep = trace.count >= 0;
    if (thread->is_asleep)
        keep_stack(watch, process, thread, &trace, &thread->asleep);
    else
        note_refusal(watch, &thread->asleep, trace.count);
}

/* ---- Threads ---- */

/* Each look that finds the thread running is a sample, which keeps the parts of a burst in
 * proportion. The kernel's count of CPU time lags, so it corrects only what is off by a period. */
static void sample_cpu(struct watch *watch, struct watched *process, struct thread *thread,
                       bool is_on_cpu)
{
    if (process->is_ignored)
        thread->running.owed = 0;
    int64_t period = watch->job->period, owed = thread->running.owed;
    if (thread->is_running && owed > (is_on_cpu ? -period : period / 2) &&
        take_running(watch, process, thread))
        pay(watch, &thread->running, MAX(owed / period - 1, 1));
}

static void sample_wall(struct watch *watch, struct watched *process, struct thread *thread,
                        bool has_run, uint64_t sleeps)
{
    struct balance *balance = &thread->asleep;
    if (has_run || !thread->is_asleep) {
        settle(watch, &thread->asleep);
        thread->is_asleep = false;
        if (thread->status.state != 'R')
            take_asleep(watch, process, thread, sleeps);
        else
            balance = &thread->running;
    }
    /* A thread that waits for a processor keeps us waiting too, and that time is its own. */
    bool is_taken = balance == &thread->running && watch->job->way == WAY_PTRACE &&
                    take_running(watch, process, thread);
    int64_t now = clock_read(CLOCK_MONOTONIC);
    balance->owed += now - thread->looked_at;
    thread->looked_at = now;
    if (is_taken)
        settle(watch, balance);
}

/* The line holds the time on a processor, the time in its queue, and the number of arrivals. */
static bool read_schedstat(struct thread *thread)
{
    char line[80], *rest;
    ssize_t size = pread(thread->schedstat, line, sizeof line - 1, 0);
    if (size <= 0)
        return false;
    line[size] = '\0';
    thread->cpu_time = strtoll(line, &rest, 10);
    (void)!strtoll(rest, &rest, 10);
    thread->arrivals = strtoull(rest, NULL, 10);
    return true;
}

/* Returns false if the thread has ended. One that has not run costs a single read. */
static bool look_at_thread(struct watch *watch, struct watched *process, struct thread *thread)
{
    const struct thread before = *thread;
    const struct status *status = &thread->status;
    if (!read_schedstat(thread))
        return false;
    int64_t used = MAX(thread->cpu_time - before.cpu_time, 0);
    bool has_run = used || thread->arrivals != before.arrivals, is_on_cpu = false;
    process->unseen -= used;
    if (has_run || thread->is_running || !status->state) {
        if (!procs_status(process->target.pid, thread->tid, &thread->status))
            return false;
        /* A thread that has been woken but has not run yet still shows the call that it slept in.
         */
        is_on_cpu = thread->arrivals > status->sleeps + status->preemptions;
        thread->is_running = status->state == 'R' &&
                             (is_on_cpu || status->preemptions != before.status.preemptions ||
                              (before.is_running && status->sleeps == before.status.sleeps));
    }
    if (has_run)
        procs_children(process->target.pid, thread->tid, &watch->children);
    if (status->state == 'Z' || status->state == 'X')
        return true;
    if (watch->job->is_wall) {
        sample_wall(watch, process, thread, has_run, status->sleeps - before.status.sleeps);
    } else {
        thread->running.owed += used;
        sample_cpu(watch, process, thread, is_on_cpu);
    }
    return true;
}

static void end_thread(struct watch *watch, struct watched *process, struct thread *thread)
{
    if (!process->is_ignored)
        settle(watch, &thread->running);
    settle(watch, &thread->asleep);
    process->unseen += thread->running.owed;
    if (watch->job->is_wall && thread->is_new && !thread->running.stack.depth &&
        !thread->asleep.stack.depth) {
        process->passing.owed += thread->running.owed;
        settle(watch, &process->passing);
    }
    free(thread->running.stack.frames);
    free(thread->asleep.stack.frames);
    close(thread->schedstat);
}

/* The index of the first thread whose id is not below `tid`. */
static size_t find_thread(const struct watched *process, int tid)
{
    size_t low = 0;
    for (size_t high = process->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (process->threads[middle].tid < tid)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void add_thread(struct watch *watch, struct watched *process, int tid, bool is_new)
{
    size_t index = find_thread(process, tid);
    if (index < process->count && process->threads[index].tid == tid)
        return;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/schedstat", process->target.pid, tid);
    struct thread thread = {.tid = tid,
                            .is_new = is_new,
                            .schedstat = open(path, O_RDONLY | O_CLOEXEC),
                            .looked_at = clock_read(CLOCK_MONOTONIC)};
    if (thread.schedstat < 0) {
        if (errno == EMFILE)
            watch->job->refusal = -EMFILE;
        return;
    }
    if (!is_new) {
        read_schedstat(&thread);
        procs_children(process->target.pid, tid, &watch->strangers);
    } else if (watch->job->is_wall) {
        thread.looked_at -= watch->job->period;
    }
    process->threads =
        xreserve(process->threads, &process->capacity, process->count + 1, sizeof thread);
    memmove(&process->threads[index + 1], &process->threads[index],
            (process->count++ - index) * sizeof thread);
    process->threads[index] = thread;
}

static void list_threads(struct watch *watch, struct watched *process, bool are_new)
{
    watch->threads.count = 0;
    procs_threads(process->target.pid, &watch->threads);
    for (size_t i = 0; i < watch->threads.count; i++)
        add_thread(watch, process, watch->threads.list[i], are_new);
}

/* ---- Processes ---- */

static void look_at_process(struct watch *watch, struct watched *process)
{
    int64_t used = clock_read(process->clock) - process->cpu_time;
    /* What passed unseen goes to the next new thread: threads that come and go tend to be alike. */
    int64_t unseen = watch->job->is_wall ? 0 : process->unseen;
    process->is_fresh = false;
    if (used > 0) {
        process->cpu_time += used;
        process->unseen += used;
        watch->job->cpu_time += used;
        list_threads(watch, process, true);
    }
    size_t kept = 0;
    for (struct thread *thread = process->threads; thread < process->threads + process->count;
         thread++) {
        if (!thread->status.state && !thread->arrivals) {
            thread->running.owed = unseen;
            process->unseen -= unseen;
            unseen = 0;
        }
        if (look_at_thread(watch, process, thread))
            process->threads[kept++] = *thread;
        else
            end_thread(watch, process, thread);
    }
    process->count = kept;
}

static void end_process(struct watch *watch, struct watched *process)
{
    for (size_t i = 0; i < process->count; i++)
        end_thread(watch, process, &process->threads[i]);
    if (!process->passing.stack.depth)
        watch->job->stackless += process->passing.owed;
    free(process->passing.stack.frames);
    unspool_space_free(process->target.space);
    free(process->threads);
    free(process);
}

static struct watched *find_process(const struct watch *watch, int pid)
{
    for (size_t i = 0; i < watch->count; i++)
        if (watch->list[i]->target.pid == pid)
            return watch->list[i];
    return NULL;
}

struct watch *watch_new(struct job *job, bool adopts)
{
    struct watch *watch = xcalloc(1, sizeof *watch);
    watch->job = job;
    watch->adopts = adopts;
    return watch;
}

void watch_add(struct watch *watch, int pid, bool is_new)
{
    clockid_t clock;
    if (find_process(watch, pid) || clock_getcpuclockid(pid, &clock))
        return;
    struct watched *process = xcalloc(1, sizeof *process);
    process->target.pid = pid;
    process->clock = clock;
    process->cpu_time = is_new ? 0 : clock_read(clock);
    list_threads(watch, process, is_new);
    watch->list = xreserve(watch->list, &watch->capacity, watch->count + 1, sizeof(void *));
    watch->list[watch->count++] = process;
    if (!ids_have(&watch->job->family, pid))
        ids_add(&watch->job->family, pid);
}

void watch_look(struct watch *watch)
{
    struct ids *children = &watch->children;
    size_t kept = 0;
    if (watch->adopts)
        procs_children(getpid(), getpid(), children);
    for (size_t next = 0;; next++) {
        while (children->count)
            if (!ids_have(&watch->strangers, children->list[--children->count]))
                watch_add(watch, children->list[children->count], true);
        if (next == watch->count)
            break;
        look_at_process(watch, watch->list[next]);
    }
    for (size_t i = 0; i < watch->count; i++) {
        if (watch->list[i]->count)
            watch->list[kept++] = watch->list[i];
        else
            end_process(watch, watch->list[i]);
    }
    watch->count = kept;
}

void watch_take_stack(void *arg, int pid, int tid, struct named_stack *stack)
{
    struct watch *watch = arg;
    struct watched *process = find_process(watch, pid);
    if (!process) {
        collector_count(watch->job->collector, stack, 1);
        return;
    }
    size_t index = find_thread(process, tid);
    bool is_listed = index < process->count && process->threads[index].tid == tid;
    struct balance *balance = is_listed ? &process->threads[index].running : &process->passing;
    struct named_stack former = balance->stack;
    balance->stack = *stack;
    *stack = former;
    if (!is_listed)
        pay(watch, balance, 1);
    settle(watch, balance);
}

void watch_finish(struct watch *watch)
{
    for (size_t i = 0; i < watch->count; i++)
        end_process(watch, watch->list[i]);
    free(watch->list);
    free(watch->strangers.list);
    free(watch->children.list);
    free(watch->threads.list);
    free(watch);
}

/* Preloaded into a real program, to trace it from malloc or from a profiling signal. */
#include "capture.h"
#include "local.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define EXPORT __attribute__((visibility("default")))
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

enum { MAX_DEPTH = 256, SAMPLES_A_SECOND = 200, CAPTURES_A_SECOND = 1000 };

static void *(*next_malloc)(size_t);
static void *(*next_calloc)(size_t, size_t);
static void *(*next_realloc)(void *, size_t);
static atomic_bool tracing_malloc;
static THREAD_LOCAL struct timer timer;
static THREAD_LOCAL bool busy; /* the peers allocate while they walk */

static __attribute__((noinline)) void check(void)
{
    void *ips[job->column_count * MAX_DEPTH];
    local_check(ips, MAX_DEPTH);
}

static void trace(void)
{
    if (busy)
        return;
    busy = true;
    int saved_errno = errno;
    void *ips[MAX_DEPTH];
    if (job->trigger == TRIGGER_FIRST)
        tracing_malloc = false;
    if (job->pass == PASS_TIMED && job->interned)
        local_time_id(&timer, ips, MAX_DEPTH);
    else if (job->pass == PASS_UNTIMED && job->interned)
        local_id(ips, MAX_DEPTH, &(int){0});
    else if (job->pass == PASS_TIMED)
        local_time(&timer, ips, MAX_DEPTH, 1);
    else if (job->pass == PASS_UNTIMED)
        local_columns[0](ips, MAX_DEPTH);
    else
        check();
    errno = saved_errno;
    busy = false;
}

/* False inside dlsym, which copes with a failed allocation. */
static bool find_allocator(void)
{
    static bool finding;
    if (next_realloc)
        return true;
    if (finding)
        return false;
    finding = true;
    next_malloc = dlsym(RTLD_NEXT, "malloc");
    next_calloc = dlsym(RTLD_NEXT, "calloc");
    next_realloc = dlsym(RTLD_NEXT, "realloc");
    return true;
}

EXPORT void *malloc(size_t size)
{
    if (tracing_malloc)
        trace();
    return find_allocator() ? next_malloc(size) : NULL;
}

EXPORT void *calloc(size_t count, size_t size)
{
    if (tracing_malloc)
        trace();
    return find_allocator() ? next_calloc(count, size) : NULL;
}

EXPORT void *realloc(void *old, size_t size)
{
    if (tracing_malloc)
        trace();
    return find_allocator() ? next_realloc(old, size) : NULL;
}

static void on_sigprof(int number)
{
    (void)number;
    trace();
}

/* Not setitimer, which would outlive exec and kill the new program before it has a handler. */
static void start_timer(clockid_t clock, int rate)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGPROF};
    struct timespec period = {.tv_nsec = 1000000000 / rate};
    timer_t id;
    if (timer_create(clock, &event, &id) ||
        timer_settime(id, 0, &(struct itimerspec){period, period}, NULL))
        job_fail("cannot start the profiling timer: %s", strerror(errno));
}

static void start_sampling(void)
{
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = on_sigprof, .sa_flags = SA_RESTART}, NULL);
    start_timer(CLOCK_PROCESS_CPUTIME_ID, SAMPLES_A_SECOND);
}

static void in_child(void)
{
    timer = (struct timer){0};
    if (job->trigger == TRIGGER_SIGPROF)
        start_sampling();
}

__attribute__((constructor)) static void start(void)
{
    if (!job_attach() || job->trigger == TRIGGER_NONE)
        return;
    if (job->pass == PASS_CAPTURE) {
        /* A timer on CPU time is no finer than the kernel's tick. */
        capture_on(SIGPROF);
        start_timer(CLOCK_MONOTONIC, CAPTURES_A_SECOND);
        return;
    }
    local_load();
    /* A first call loads code or thread-local storage for glibc, and for any peer that the check
     * has loaded late. Neither may happen in a signal handler. */
    for (int i = 0; i < job->column_count && job->trigger == TRIGGER_SIGPROF; i++) {
        void *ips[4];
        if (job->pass == PASS_CHECK || job->columns[i].method == METHOD_GLIBC)
            local_columns[i](ips, 4);
    }
    pthread_atfork(NULL, NULL, in_child);
    if (job->trigger == TRIGGER_SIGPROF)
        start_sampling();
    else
        tracing_malloc = true;
}

/* One timer for each thread, on that thread's CPU time.
 *
 * The kernel looks at such timers only at its tick. A thread shorter than a period would never be
 * seen, and any other would lose its last few milliseconds. So a timer first fires at the first
 * tick that finds its thread running, which stands for one tick's worth of time, and only then
 * becomes periodic. That is fair as long as threads start independently of the tick. On a busy
 * machine they do not, so a thread that ends leaves what it was over- or undercharged to the next
 * threads that run the same function. */
#include "common/sys.h"
#include "sampler.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Built on glibc before 2.28, we may still be loaded into a program that has C11 threads. */
#if __has_include(<threads.h>)
#include <threads.h>
#else
typedef pthread_t thrd_t;
typedef int (*thrd_start_t)(void *);
enum { thrd_success };
#endif

enum {
    SECOND = 1000000000,
    BALANCE_COUNT = 251,
    BALANCE_SHARE = 8 /* a balance is spread over several threads, which may differ */
};

/* What a new thread needs from its creator. */
struct launch {
    void *routine, *arg;
    bool masked;
    struct launch *next;
};

__thread struct thread self __attribute__((tls_model("initial-exec")));

uint32_t pid_namespace;

static pthread_key_t exit_key;
static int64_t tick;
static _Atomic int64_t balances[BALANCE_COUNT];
/* A creator frees spent launches: a new thread that called free would be given a malloc arena. */
static struct launch *_Atomic spent_launches;

static int64_t nanoseconds(struct timespec time)
{
    return (int64_t)time.tv_sec * SECOND + time.tv_nsec;
}

int64_t thread_cpu_time(void)
{
    struct timespec time = {0};
    syscall(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &time);
    return nanoseconds(time);
}

static void arm(int64_t first, int64_t period)
{
    struct itimerspec setting = {.it_interval = {period / SECOND, period % SECOND},
                                 .it_value = {first / SECOND, first % SECOND}};

    syscall(SYS_timer_settime, self.timer, 0, &setting, NULL);
}

uint32_t thread_periods(const siginfo_t *info)
{
    int64_t period = channel->period, count = 1 + (int64_t)info->si_overrun;

    if (!self.ticking) {
        int64_t share = self.balance ? *self.balance / BALANCE_SHARE : 0;
        /* A random start within the period rounds fairly. */
        int64_t time = (int64_t)((host_ticks() * 0x9e3779b97f4a7c15 >> 24) % period);

        if (share < -tick)
            share = -tick;
        if (share)
            *self.balance -= share;
        /* The thread may have run between ticks for longer than one tick. */
        int64_t waited = thread_cpu_time() - self.armed;
        time += (waited > tick ? waited : tick) + share;
        count = time / period;
        self.charged = -share;
        self.ticking = true;
        arm(period - time % period, period);
    }
    self.charged += count * period;
    return (uint32_t)count;
}

bool thread_is_sampled(void)
{
    return self.timed && self.pid == getpid();
}

void thread_stop(void)
{
    if (!thread_is_sampled())
        return;
    self.timed = false;
    syscall(SYS_timer_delete, self.timer);
}

static void thread_exit(void *value)
{
    /* Ask for a second round, so that the program's own destructors are sampled. */
    if (value == &self && pthread_setspecific(exit_key, &exit_key) == 0)
        return;
    thread_stop();
    altstack_stop();
    if (self.balance)
        *self.balance += thread_cpu_time() - self.charged;
}

static void thread_start(bool masked, const void *routine)
{
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF, .sigev_value.sival_ptr = channel};
    int saved_errno = errno;

    self =
        (struct thread){.pid = getpid(),
                        .tid = (pid_t)syscall(SYS_gettid),
                        .masked = masked,
                        .balance = routine ? &balances[(uintptr_t)routine % BALANCE_COUNT] : NULL,
                        .own_stack = self.own_stack,
                        .program_stack = self.program_stack};
#ifdef sigev_notify_thread_id
    event.sigev_notify_thread_id = self.tid;
#else
    event._sigev_un._tid = self.tid;
#endif
    if (!routine)
        pid_namespace = pid_namespace_inode();
    pthread_setspecific(exit_key, &self);
    if (altstack_start() &&
        syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &self.timer) == 0) {
        self.timed = true;
        budget_start(routine);
        signals_unmask();
        self.armed = routine ? 0 : thread_cpu_time(); /* a new thread has used none */
        /* Without cgo, Go takes the thread pointer for itself, and our handler would crash. */
        self.awaits_libc = is_go_program && !routine;
        if (!self.awaits_libc)
            arm(1, 0);
    } else {
        channel->untimed++;
    }
    errno = saved_errno;
}

void thread_uses_libc(void)
{
    if (self.awaits_libc && thread_is_sampled()) {
        self.awaits_libc = false;
        arm(1, 0);
    }
}

static void after_fork(void)
{
    for (int i = 0; i < BALANCE_COUNT; i++)
        if (balances[i])
            balances[i] = 0;
    thread_start(self.masked, NULL);
}

void threads_start(void)
{
    struct timespec resolution;

    if (clock_getres(CLOCK_MONOTONIC_COARSE, &resolution) == 0)
        tick = nanoseconds(resolution);
    pthread_key_create(&exit_key, thread_exit);
    pthread_atfork(NULL, NULL, after_fork);
    thread_start(false, NULL);
}

static struct launch *new_launch(void *routine, void *arg)
{
    sampler_start(); /* the constructors of other libraries run before ours */
    if (!channel || channel->closed)
        return NULL;
    for (struct launch *spent = atomic_exchange(&spent_launches, NULL), *next; spent;
         spent = next) {
        next = spent->next;
        free(spent);
    }

    struct launch *launch = malloc(sizeof *launch);

    if (launch)
        *launch = (struct launch){routine, arg, self.masked, NULL};
    else
        channel->untimed++;
    return launch;
}

/* Out of line, so that the calls below are jumps and leave no frame in the program's stacks. */
__attribute__((noinline)) static void enter(struct launch *launch)
{
    thread_start(launch->masked, launch->routine);
    do
        launch->next = spent_launches;
    while (!atomic_compare_exchange_weak(&spent_launches, &launch->next, launch));
}

static void *run_pthread(void *data)
{
    struct launch launch = *(struct launch *)data;

    enter(data);
    return ((void *(*)(void *))launch.routine)(launch.arg);
}

static int run_thrd(void *data)
{
    struct launch launch = *(struct launch *)data;

    enter(data);
    return ((thrd_start_t)launch.routine)(launch.arg);
}

INTERPOSED int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                              void *(*routine)(void *), void *arg)
{
    struct launch *launch = new_launch((void *)routine, arg);

    if (!launch)
        return NEXT(pthread_create)(thread, attributes, routine, arg);

    int error = NEXT(pthread_create)(thread, attributes, run_pthread, launch);

    if (error)
        free(launch);
    return error;
}

INTERPOSED int thrd_create(thrd_t *thread, thrd_start_t routine, void *arg)
{
    struct launch *launch = new_launch((void *)routine, arg);

    if (!launch)
        return NEXT(thrd_create)(thread, routine, arg);

    int result = NEXT(thrd_create)(thread, run_thrd, launch);

    if (result != thrd_success)
        free(launch);
    return result;
}

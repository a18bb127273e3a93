/* target SITUATION: starts threads, writes "TID ADDRESS" for each return address on their stacks,
 * innermost first, and then "ready". At the end of its input it exits, with status 0 if nothing has
 * disturbed it. Given a byte, it dumps core. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/host.h"
#include "support/shadow.h"

enum { DEPTH = 50 };

struct job {
    void (*action)(void);
    size_t frame_bytes; /* if not 0, the frames are based on rbp */
    bool on_signal_stack;
};

static atomic_int started, arrived, disturbances;
static atomic_long signals_sent, signals_taken;
static atomic_bool is_over;
static _Thread_local struct shadow own_shadow;
static _Thread_local const struct job *own_job;

/* A system call from a frame that is based on rbp. /proc does not show that register, so the thread
 * must be stopped to be unwound. */
static FRAME long call_on_rbp(long number, long a, long b, long c, long d)
{
    static volatile size_t size = 16;
    void *room = __builtin_alloca(size);
    __asm__ volatile("" : : "r"(room) : "memory");
    return bare_syscall(number, a, b, c, d);
}

static void sleep_for_ever(void)
{
    for (;;)
        if (own_job->frame_bytes)
            call_on_rbp(ON_HOST(SYS_pause, SYS_ppoll), 0, 0, 0, 0);
        else
            pause();
}

static void spin(void)
{
    for (;;)
        sched_yield();
}

/* A stop makes epoll_wait fail with EINTR, unless the tracer sees to it. */
static void poll_for_ever(void)
{
    struct epoll_event event;
    for (int fd = epoll_create1(0);; disturbances++)
        if (own_job->frame_bytes)
            call_on_rbp(ON_HOST(SYS_epoll_wait, SYS_epoll_pwait), fd, (long)&event, 1, -1);
        else
            epoll_wait(fd, &event, 1, -1);
}

/* The parent waits for its child, and the child for the end of the input. */
static void sleep_uninterruptibly(void)
{
    char byte;
    if (!call_on_rbp(SYS_clone, CLONE_VFORK | SIGCHLD, 0, 0, 0))
        _exit(read(0, &byte, 1) != 0);
    sleep_for_ever();
}

static void take_signal(int number)
{
    (void)number;
    signals_taken++;
}

/* Most of the time it is about to take one, which is when a tracer can lose it. */
static void signal_self(void)
{
    for (; !is_over; signals_sent++)
        raise(SIGRTMIN);
    arrived--;
    sleep_for_ever();
}

static void *do_nothing(void *arg)
{
    return arg;
}

static void churn(void)
{
    for (pthread_t thread;;)
        if (!pthread_create(&thread, NULL, do_nothing, NULL))
            pthread_join(thread, NULL);
}

static void act(int number)
{
    (void)number;
    arrived++;
    own_job->action();
}

/* Its symbol is C++'s for demo::arrive(int). */
static FRAME void arrive(struct shadow *shadow) __asm__("_ZN4demo6arriveEi");
static void arrive(struct shadow *shadow)
{
    SHADOW_ENTER(shadow);
    flockfile(stdout);
    for (int i = shadow->depth; i--;)
        printf("%d 0x%016lx\n", gettid(), (unsigned long)shadow->notes[i].address);
    funlockfile(stdout);
    if (own_job->on_signal_stack) {
        static char stack[1 << 16];
        sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = act, .sa_flags = SA_ONSTACK}, NULL);
        raise(SIGUSR1);
    }
    act(0);
}

static FRAME void descend(struct shadow *shadow)
{
    SHADOW_ENTER(shadow);
    (shadow->depth < DEPTH - 1 ? descend : arrive)(shadow);
}

static FRAME void descend_on_rbp(struct shadow *shadow)
{
    SHADOW_ENTER(shadow);
    void *room = __builtin_alloca(own_job->frame_bytes);
    __asm__ volatile("" : : "r"(room) : "memory");
    (shadow->depth < DEPTH - 1 ? descend_on_rbp : arrive)(shadow);
}

static void *run(void *job)
{
    own_job = job;
    prctl(PR_SET_NAME, "a\\ \"b\"\033[m");
    (own_job->frame_bytes ? descend_on_rbp : descend)(&own_shadow);
    return NULL;
}

static void start(void (*action)(void), size_t frame_bytes, bool on_signal_stack)
{
    static struct job jobs[128];
    struct job *job = &jobs[started++];
    *job = (struct job){action, frame_bytes, on_signal_stack};
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, job))
        exit(1);
}

static void *wait_for_end(void *is_signalling)
{
    while (arrived < started)
        usleep(1000);
    puts("ready");
    fflush(stdout);
    char byte;
    if (read(0, &byte, 1) == 1)
        abort();
    is_over = true;
    while (is_signalling && arrived == started)
        usleep(1000);
    sigset_t pending;
    sigpending(&pending);
    if (disturbances || signals_sent != signals_taken)
        fprintf(stderr, "%d disturbances; %ld of %ld signals\n", disturbances, signals_taken,
                signals_sent);
    _exit(disturbances || signals_sent != signals_taken || !sigismember(&pending, SIGUSR2));
}

int main(int argc, char **argv)
{
    const char *situation = argc > 1 ? argv[1] : "";
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    sigset_t held;
    sigemptyset(&held);
    sigaddset(&held, SIGUSR2);
    sigprocmask(SIG_BLOCK, &held, NULL);
    kill(getpid(), SIGUSR2);
    signal(SIGRTMIN, take_signal);

    start(sleep_for_ever, 0, false);
    start(sleep_for_ever, 16, false);
    if (!strcmp(situation, "many"))
        while (started < 100)
            start(sleep_for_ever, started % 2 * 16, false);
    if (!strcmp(situation, "varied")) {
        start(spin, 0, false);
        start(spin, 8192, false);
        start(spin, 16, true);
    }
    if (!strcmp(situation, "polling")) {
        start(poll_for_ever, 0, false);
        start(poll_for_ever, 16, false);
    }
    if (!strcmp(situation, "uninterruptible")) {
        start(sleep_uninterruptibly, 16, false);
        start(sleep_for_ever, 16, false);
    }
    if (!strcmp(situation, "churn"))
        start(churn, 0, false);
    if (!strcmp(situation, "signals")) {
        start(signal_self, 0, false);
        wait_for_end(argv);
    }
    if (!strcmp(situation, "main-exited")) {
        pthread_t thread;
        pthread_create(&thread, NULL, wait_for_end, NULL);
        pthread_exit(NULL);
    }
    if (!strcmp(situation, "forbidden"))
        prctl(PR_SET_DUMPABLE, 0);
    wait_for_end(NULL);
}

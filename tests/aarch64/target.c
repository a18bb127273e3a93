/* A program whose stacks are known by name. Its second thread spins, in turn in a leaf, in the vDSO
 * and under an SVE frame, within a signal's handler. Its first waits for that.
 *
 * Usage: target MILLISECONDS [abort]   It says when it is ready; with "abort" it then dumps core.
 * The time is the processor's, so that a busy machine takes as many samples as an idle one. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "support/shadow.h"

#ifdef __ARM_FEATURE_SVE
#include <arm_sve.h>
#endif

static volatile long spins;
static long milliseconds;
static volatile bool is_ready;

static FRAME void leaf(void)
{
    for (int i = 0; i < 30000; i++)
        spins++;
}

static FRAME long now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static FRAME void spin(void)
{
    is_ready = true;
    for (long used; (used = now(CLOCK_THREAD_CPUTIME_ID)) < milliseconds;) {
        if (used / 32 % 2)
            leaf();
        else
            for (int i = 0; i < 1000; i++)
                now(CLOCK_MONOTONIC);
    }
}

static FRAME void scalable(void)
{
#ifdef __ARM_FEATURE_SVE
    svint64_t vector = svdup_s64(spins);
    __asm__ volatile("" : : "r"(&vector) : "memory");
#endif
    spin();
    spins++;
}

static FRAME void handler(int number)
{
    scalable();
    spins += number;
}

static FRAME void *worker(void *arg)
{
    raise(SIGUSR1);
    return arg;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    milliseconds = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    signal(SIGUSR1, handler);
    pthread_create(&thread, NULL, worker, NULL);
    while (!is_ready)
        usleep(1000);
    puts("ready");
    fflush(stdout);
    if (argc > 2)
        abort();
    return pthread_join(thread, NULL);
}

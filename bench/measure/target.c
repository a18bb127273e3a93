/* A process to be unwound from outside. With no argument it saves one sample of 130 distinct frames
 * in 1 MB. With one, it parks 100 threads 50 frames deep, writes a byte to stdout, and waits. */
#include "capture.h"
#include "job.h"
#include "sites.h"

#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

/* A stack also has frames of the C library and of this file, at both ends. */
enum { DEEP_FRAMES = 130 - 5, THREADS = 100, PARKED_FRAMES = 50 - 4 };

static pthread_barrier_t all_parked;
static volatile int after_call; /* keeps a call from becoming a jump */

static void trap(const struct step *step)
{
    (void)step;
    __asm__ volatile("int3");
}

static __attribute__((noinline)) void park(int depth)
{
    if (depth > 1) {
        park(depth - 1);
    } else {
        pthread_barrier_wait(&all_parked);
        pause();
    }
    after_call = depth;
}

static void *thread_main(void *unused)
{
    park(PARKED_FRAMES);
    return unused;
}

static void park_threads(void)
{
    /* Under Yama, this lets the driver's other children attach. */
    prctl(PR_SET_PTRACER, getppid());
    pthread_barrier_init(&all_parked, NULL, THREADS);
    for (int i = 1; i < THREADS; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, thread_main, NULL))
            job_fail("cannot start %d threads", THREADS);
    }
    if (write(STDOUT_FILENO, "\n", 1) == 1)
        park(PARKED_FRAMES - 1);
}

int main(int argc, char **argv)
{
    static struct step plan[DEEP_FRAMES + 1];
    if (!job_attach())
        job_fail("%s is run by unspool-bench", argv[0]);
    if (argc > 1) {
        park_threads();
        return 0;
    }
    for (int i = 0; i < DEEP_FRAMES; i++)
        plan[i] = sites_step(&sites_large, i);
    plan[DEEP_FRAMES].function = trap;
    capture_on(SIGTRAP);
    plan->function(plan);
    return 0;
}

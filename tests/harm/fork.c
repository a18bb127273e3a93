/* A child that was forked while other threads traced, flushed and loaded libraries can trace. */
#include <stdatomic.h>

#include "harm.h"
#include "support/probe.h"
#include "support/sites.h"

enum { PROCESSES = 10, FORKS = 30, THREADS = 4 };

static atomic_bool stop;
static atomic_long traces, wrong;

DEFINE_SITES(many_sites, 3000);
DEFINE_SITES(some_sites, 100);

static FRAME void trace(void *entry)
{
    struct shadow shadow;
    shadow.depth = 0;
    SHADOW_ENTER(&shadow);
    if (!stop) {
        wrong += !traces_right((int)(long)entry, &shadow);
        traces++;
    }
}

static void *keep_tracing(void *entry)
{
    while (!stop) {
        many_sites(trace, entry);
        entry_flush((int)(long)entry);
    }
    return NULL;
}

static void *keep_loading(void *unused)
{
    for (void *library; !stop; dlclose(library)) {
        load_plugin("./plugin.so", &library);
        entry_flush(ENTRY_NATIVE);
        entry_flush(ENTRY_STEP);
    }
    return unused;
}

static FRAME void at_site(void *shadow)
{
    SHADOW_ENTER(shadow);
    probe(shadow);
}

/* Its cache must work too: a fork may have caught a thread in the middle of changing it. */
static FRAME void child(struct shadow *shadow)
{
    SHADOW_ENTER(shadow);
    SHADOW_ALLOW_GAP(shadow);
    int64_t misses = 0;
    for (volatile int round = 0; round < 3; round++) {
        misses = unspool_stat(UNSPOOL_STAT_MISSES);
        some_sites(at_site, shadow);
    }
    misses = unspool_stat(UNSPOOL_STAT_MISSES) - misses;
    if (misses > 10)
        fprintf(stderr, "the child's cache stays cold: %ld misses\n", misses);
    _exit(probe_state.faults || misses > 10);
}

static void *fork_often(void *failures)
{
    struct shadow shadow = {0};
    for (int i = 0; i < FORKS / 2; i++) {
        for (long before = traces; traces == before;)
            usleep(50);
        pid_t pid = fork_watched();
        if (!pid)
            child(&shadow);
        const char *fate = wait_for(pid);
        if (fate)
            fprintf(stderr, "a child: %s\n", fate);
        *(int *)failures += fate != NULL;
    }
    return NULL;
}

static void parent(void)
{
    pthread_t threads[THREADS];
    for (long i = 0; i < THREADS; i++)
        threads[i] = start_thread(i < ENTRY_COUNT ? keep_tracing : keep_loading, (void *)i);
    int failures = 0;
    fork_often(&failures);
    pthread_join(start_thread(fork_often, &failures), NULL);
    stop = true;
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    _exit(failures || wrong);
}

int main(void)
{
    probe_state.must_reach_root = true;
    for (int i = 0; i < PROCESSES; i++) {
        pid_t pid = fork_watched();
        if (!pid)
            parent();
        const char *fate = wait_for(pid);
        if (fate)
            return puts(fate), 1;
    }
    printf("%d children traced\n", PROCESSES * FORKS);
    return 0;
}

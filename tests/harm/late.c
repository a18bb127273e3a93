/* The library itself is loaded by dlopen, after a thread has started, and closed again. Built
 * twice: with -DWORKER it is a library that links ours, and without, a program that links neither.
 */
#include "harm.h"

#ifdef WORKER

bool worker_traces_right(int entry, struct shadow *shadow)
{
    SHADOW_ENTER(shadow);
    return traces_right(entry, shadow);
}

#else

#include "allocations.h"
#include "places.h"

static bool (*worker)(int entry, struct shadow *shadow);
static pthread_barrier_t loaded;
static int traces, wrong;

static void at_place(struct shadow *shadow)
{
    SHADOW_ALLOW_GAP(shadow);
    is_watching = true;
    for (int round = 0; round < 5 * ENTRY_COUNT; round++, traces++)
        wrong += !worker(round % ENTRY_COUNT, shadow);
    is_watching = false;
}

static void *older_thread(void *unused)
{
    pthread_barrier_wait(&loaded);
    return place_thread(unused);
}

static void *load(void *library)
{
    *(void **)library = dlopen("./worker.so", RTLD_NOW);
    return NULL;
}

int main(int argc, char **argv)
{
    (void)argv;
    must(!dlsym(RTLD_DEFAULT, "unspool_backtrace") && !dlsym(RTLD_DEFAULT, "unw_backtrace"));
    prepare_places();
    pthread_barrier_init(&loaded, NULL, 2);
    for (int round = 0; round < 3; round++) {
        pthread_t older = start_thread(older_thread, NULL);
        void *library;
        if (argc > 1) /* then our constructors do not run on the first thread */
            pthread_join(start_thread(load, &library), NULL);
        else
            load(&library);
        must(library);
        worker = dlsym(library, "worker_traces_right");
        pthread_barrier_wait(&loaded);
        pthread_join(older, NULL);

        struct shadow shadow = {0};
        for (int i = 0; i < PLACE_COUNT; i++)
            places[i].go(&shadow);
        dlclose(library);
    }
    printf("%d wrong of %d traces, %d allocations\n", wrong, traces, allocations);
    return wrong || !traces || allocations;
}

#endif

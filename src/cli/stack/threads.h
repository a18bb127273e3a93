/* The stacks of all threads of a live process or a core. */
#pragma once
#include <stddef.h>
#include <unspool.h>

struct thread {
    int tid;
    char *name;    /* null if it is not known */
    char *problem; /* why the thread could not be stopped, or null */
    uint64_t *ips;
    uint8_t *flags;
    int count;
    enum unspool_end end;
};

struct threads {
    unspool_space *space;
    struct unspool_core process; /* a live one has only an id and a name */
    struct thread *list;
    size_t count, capacity;
};

/* Fill a zeroed `threads` with at least one thread, or die with the cause and the remedy. */
void threads_of_process(struct threads *threads, int pid);
void threads_of_core(struct threads *threads, const char *path, const char *program,
                     const char *root);

void threads_free(struct threads *threads);

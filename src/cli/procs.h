/* What /proc says of other processes. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Of processes or threads. Zero it to start. */
struct ids {
    int *list;
    size_t count, capacity;
};

void ids_add(struct ids *ids, int id);
bool ids_have(const struct ids *ids, int id);

/* These add to `ids`, and add nothing for what has ended. */
void procs_threads(int pid, struct ids *ids);
void procs_children(int pid, int tid, struct ids *ids);
void procs_descendants(int pid, struct ids *ids);

struct status {
    char name[16];
    char state;
    int process, threads, tracer;
    int own_id; /* in its own pid namespace */
    unsigned user;
    bool has_seccomp;
    uint64_t sleeps, preemptions;
};

/* False if there is no such thread. */
bool procs_status(int pid, int tid, struct status *status);

/* The name that a process was executed under; if its memory cannot be read, that of its file. */
void procs_program(int pid, char *name, size_t size);

bool procs_is_alive(int pid);

/* The number in a file of /proc/sys/kernel, or `absent`. */
int procs_setting(const char *name, int absent);

/* Our id for the descendant that calls itself `own_id` in the pid namespace with that inode, which
 * is 0 if it is not known. Gives 0 if there is none. */
int procs_translate(int own_id, uint32_t namespace_inode);

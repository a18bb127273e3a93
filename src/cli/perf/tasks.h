/* The address space of each recorded process, followed through fork, exec and exit. */
#pragma once
#include "cli/profile/symbolize.h"

/* A process is sampled for a moment after its exit record, so the latest to exit are kept. */
enum { EXITED_PROCESSES_KEPT = 256 };

struct process {
    struct target now;
    struct target before_exec; /* its space may be null */
    uint64_t serial;           /* tells the process from an earlier one with its pid */
    uint32_t threads;
};

/* Zero it to start. */
struct tasks {
    struct intern ids;
    struct task *list; /* numbered as `ids` */
    size_t capacity;
    uint64_t serials;
    struct {
        uint32_t pid;
        uint64_t serial;
    } exited[EXITED_PROCESSES_KEPT];
    size_t exits;
};

/* A pid that is not known gets an empty space. */
struct process *tasks_process(struct tasks *tasks, uint32_t pid);

/* Notes that a thread is alive, and returns its process. */
struct process *tasks_thread(struct tasks *tasks, uint32_t pid, uint32_t tid);

/* A new process, with a copy of its parent's mappings. */
void tasks_fork(struct tasks *tasks, uint32_t pid, uint32_t parent_pid);
void tasks_exec(struct tasks *tasks, uint32_t pid);
void tasks_exit(struct tasks *tasks, uint32_t pid, uint32_t tid);

void tasks_free(struct tasks *tasks);

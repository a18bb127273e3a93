/* What /proc says of the threads of a live process. Errors are negated errno values. */
#pragma once
#include <stdbool.h>
#include <unspool.h>

#include "remote/procfs.h"

struct task {
    char folder[PROC_PATH_MAX / 2];
    int depth; /* of our pid namespace, below that of /proc */
    /* As of the last usp_task_update. */
    int process;
    struct unspool_thread thread;
    uint64_t sleeps; /* those of its switches that were no preemption */
};

/* As unspool_space_threads, for the process of thread `pid`. */
int usp_task_list(int pid, void *threads, int max, size_t size);

/* Both give -ESRCH if the thread has ended, or is not that process's. */
int usp_task_find(struct task *task, int pid, int tid);
int usp_task_update(struct task *task);

/* Where a thread sleeps. */
struct sleep {
    long call; /* the system call's number; negative if it is in none, and has no arguments */
    uint64_t arguments[6], sp, pc;
};

/* False if the thread is running, or we may not look. */
bool usp_task_sleep(const struct task *task, struct sleep *sleep);

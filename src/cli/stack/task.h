/* What /proc says of one thread of a live process. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <unspool.h>

/* The process's threads as they are now, in a new array; null if it is gone. */
int *task_list(int pid, size_t *count);

struct task {
    int status_fd, syscall_fd;
    /* As of the last task_update. */
    char name[64];
    char state; /* the letter that ps shows */
    int group, tracer;
    unsigned long switches; /* how often the thread has left a processor */
};

/* task_open and task_update are false if the thread has ended. The task must still be closed. */
bool task_open(struct task *task, int pid, int tid);
bool task_update(struct task *task);
void task_close(struct task *task);

/* The registers that the kernel shows of a thread that sleeps: rip, rsp and the arguments of its
 * system call, whose number is -1 if there is none. False if it is running, or we may not look. */
bool task_sleeping_registers(const struct task *task, struct unspool_snapshot *snapshot,
                             long *number);

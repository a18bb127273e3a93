/* A command that runs as if we were not there: it gets our signals, and we end as it did. From the
 * first of these calls on, signals reach us only through child_wait. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* Zero it to start. */
struct child {
    int pid; /* 0 if there is no command, or once it has ended */
    int status;
    bool has_others;     /* we have adopted processes that are still running */
    bool is_interrupted; /* we were told to end, while there was no command to tell */

    const char *name;
    int gate;
};

/* Forks, and returns in the new process, while the one that the user knows only passes on signals
 * and the exit status. If that is killed, we end at the next child_wait, and so never in the midst
 * of a stop, where a thread's system call has failed and is yet to be started again. */
void child_shield(bool has_command);

/* Makes the command's process, which waits. With `adopts`, its orphans become our children. */
void child_fork(struct child *child, char **command, bool adopts);

/* Lets it run the command, or exits as a shell would if it cannot. If we end first, so does it. */
void child_release(struct child *child);

/* Sleeps until a signal has come and been dealt with, or for `timeout` nanoseconds. */
void child_wait(struct child *child, int64_t timeout);

/* Returns the command's exit status, or dies of the signal that it died of. */
int child_finish(const struct child *child);

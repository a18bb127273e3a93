/* A command that runs as if we were not there: it gets our signals, and we end as it did. */
#pragma once
#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>

struct child {
    pid_t pid;
    sigset_t watched;
    /* Once the command has ended: */
    int status;
    struct rusage usage;
};

/* Exits as a shell would if the command cannot be run. */
void child_start(struct child *child, char **command);

/* Passes signals on for at most `nanoseconds`. Returns true if the command has ended. */
bool child_wait(struct child *child, long nanoseconds);

/* Returns the command's exit status, or dies of the signal that it died of. */
int child_finish(const struct child *child);

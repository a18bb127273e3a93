/* The sampler that needs nothing inside the program. */
#pragma once
#include "cli/record/outside/job.h"

struct outside;

/* Takes a job with its first five fields set. It raises our limit on descriptors, so a command is
 * to be forked before. With `adopts`, our children are the command's orphans. */
struct outside *outside_new(struct job *job, bool adopts);

/* Samples a process, and all that it starts from now on. One that `is_new` has yet to call exec.
 * Returns a new string that says why it cannot, or null. */
char *outside_attach(struct outside *outside, int pid, bool is_new);

/* Does what is due, and returns when to call it again, by CLOCK_MONOTONIC. */
int64_t outside_step(struct outside *outside);

/* Drops from the job's family what has ended, and returns how many processes are left. */
size_t outside_count_living(struct outside *outside);

/* Completes the job's totals, and frees the sampler. */
void outside_finish(struct outside *outside);

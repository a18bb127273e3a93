/* Looks at every thread about once a period. It takes the stacks of those that sleep, for wall
 * time, and without perf events it stops those that run. */
#pragma once
#include "cli/record/outside/follow.h"

struct watch;

/* With `adopts`, our own children are watched too: they are the command's orphans. */
struct watch *watch_new(struct job *job, bool adopts);

/* A process that `is_new` counts with all its CPU time and children; any other from now on. */
void watch_add(struct watch *watch, int pid, bool is_new);

void watch_look(struct watch *watch);

/* Charges the time for which a thread was seen to run to a stack from perf events. Its `arg` is the
 * watch. */
stack_fn watch_take_stack;

/* Counts what is left over, and frees the watch. */
void watch_finish(struct watch *watch);

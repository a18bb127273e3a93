/* Follows processes through the kernel's records, and unwinds their samples. */
#pragma once
#include "cli/record/outside/job.h"
#include "cli/record/outside/rings.h"

struct follower;

/* Gets each sample's stack, which it may exchange for one of its own. */
typedef void stack_fn(void *arg, int pid, int tid, struct named_stack *stack);

struct follower *follower_new(struct job *job, const struct events *events, stack_fn *take_stack,
                              void *arg);

/* Learns the mappings and threads that a process had before its first record. */
void follower_adopt(struct follower *follower, int pid);

/* Its `arg` is the follower. */
record_fn follower_take;

void follower_free(struct follower *follower);

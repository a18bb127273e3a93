/* What the rows that time single walks have in common. */
#ifndef BENCH_WALKS_H
#define BENCH_WALKS_H

#include "machine.h"
#include "rounds.h"

/* Resets the job, and fills in all but its columns. */
void walks_describe_job(const struct result *result, enum pass pass, int round);

/* Adds a column for this build of libunspool, and one for each --library. */
void walks_add_builds(struct result *result);

/* Has `command` walk with all columns but `except`, and fails the row if they differ. */
bool walks_check(struct result *result, const struct command *command, const struct cell *except);

/* A turn_fn, whose context is the command to time. */
void walks_turn(struct result *result, struct cell *cell, int round, const void *context);

#endif

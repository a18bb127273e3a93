/* Runs a row's columns in turn, round after round, and pairs their figures. */
#ifndef BENCH_ROUNDS_H
#define BENCH_ROUNDS_H

#include "bench.h"
#include "system.h"

/* A median, and an interval that holds the true one with 95% confidence. With fewer than six
 * values the interval is their whole range, and less sure. */
struct estimate {
    double median, low, high;
    int count;
};

/* Sorts the values. */
struct estimate estimate_of(double *values, int count);

/* Of a[round] / b[round] in the rounds that have both; of a[round] itself if `b` is null. */
struct estimate estimate_rounds(const double *a, const double *b);

/* Adds a column. A null library adds nothing, and gives null. */
struct cell *result_add(struct result *result, const char *name, enum method method,
                        const char *library, bool ours);
void result_note(struct result *result, const char *note);

/* Runs a command, and fails the row unless it exits with 0. `cell` gets its peak memory. */
bool result_run(struct result *result, struct cell *cell, const struct command *command,
                struct usage *usage);

/* After result_run: fails the row if a METHOD_CLIENT column did not load its own library. */
bool result_prove_libunwind(struct result *result, const struct cell *cell);

typedef void turn_fn(struct result *result, struct cell *cell, int round, const void *context);

/* Gives each column a turn in each round, until the row's budget is spent or the row fails. */
void run_rounds(struct result *result, turn_fn *turn, const void *context);

/* Shows what is running: on a terminal in one line, elsewhere a line for each row. */
void progress_row(const struct row *row, int number, int count);
void progress_step(const char *step);
void progress_clear(void);

#endif

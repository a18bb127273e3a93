/* The two ways to print a run. Rows are printed as they finish. */
#ifndef BENCH_OUTPUT_H
#define BENCH_OUTPUT_H

#include "bench.h"

struct output {
    void (*begin)(void);
    void (*row)(const struct result *result);
    void (*end)(void);
};

extern const struct output table_output, json_output;

#endif

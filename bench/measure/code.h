/* Puts the functions of made-up stacks where the job wants them. */
#ifndef BENCH_CODE_H
#define BENCH_CODE_H

#include "sites.h"

/* The table of copy number `copy` of the plugin, which is unloaded first if it was loaded. */
const struct site_table *code_load(const char *prefix, int copy);

/* A copy of one of the program's tables in memory that no loader knows. Every column is told of it
 * if the job says so. */
const struct site_table *code_generate(const struct site_table *table);

#endif

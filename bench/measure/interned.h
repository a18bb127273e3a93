/* What a heap profiler does with each trace when its unwinder gives no ids. */
#ifndef BENCH_INTERNED_H
#define BENCH_INTERNED_H

#include <stdint.h>

/* The same id for the same frames, counting from 1. For one thread. */
int32_t interned_id(void *const *ips, int depth);

#endif

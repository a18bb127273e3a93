/* Saves samples of this process's main thread, to be unwound by another. job->samples names a file
 * of struct sample; the same name with ".maps" holds a copy of /proc/self/maps. */
#ifndef BENCH_CAPTURE_H
#define BENCH_CAPTURE_H

#include "unspool.h"

enum { SAMPLE_MAX_STACK = 2 << 20 };

/* The copy starts below the red zone, since the peers read popped registers from there. */
struct sample {
    uint64_t regs[UNSPOOL_REG_COUNT];
    uint64_t stack_address;
    uint64_t stack_size;
    uint8_t stack[];
};

/* Takes a sample whenever that signal arrives, until exit. */
void capture_on(int signal_number);

#endif

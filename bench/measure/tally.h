/* Running statistics of walks, small enough to update inside malloc or a signal handler. */
#ifndef BENCH_TALLY_H
#define BENCH_TALLY_H

#include <stdint.h>

/* 64 bins an octave, from 1/16 up: a median is good to 1%. */
enum { TALLY_BINS = 64 * 36 };

struct tally {
    uint64_t walks;
    uint64_t preempted; /* walks left out because another task took the processor */
    double levels, levels_squared;
    double cycles, cycles_squared;
    double per_level_squared; /* weighted by depth, as cycles / levels is */
    uint32_t per_walk_bins[TALLY_BINS];
    uint32_t per_level_bins[TALLY_BINS];
};

struct spread {
    double mean;
    double rms; /* deviation from the mean */
    double median;
};

void tally_add(struct tally *tally, double cycles, int depth);
void tally_merge(struct tally *into, const struct tally *from);

/* These need at least one walk. The depth has no median. */
struct spread tally_depth(const struct tally *tally);
struct spread tally_per_walk(const struct tally *tally);
struct spread tally_per_level(const struct tally *tally);

#endif

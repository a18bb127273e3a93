#include "tally.h"

#include <emmintrin.h>
#include <string.h>

/* A float's exponent and first six mantissa bits are a logarithmic bin number. */
enum { BIN_SHIFT = 17, FIRST_BIN = (127 - 4) * 64 };

static int bin_of(double value)
{
    float narrow = (float)value;
    int32_t bits;
    memcpy(&bits, &narrow, sizeof bits);
    int bin = (bits >> BIN_SHIFT) - FIRST_BIN;
    return bin < 0 ? 0 : bin < TALLY_BINS ? bin : TALLY_BINS - 1;
}

static double median_of(const uint32_t *bins, uint64_t count)
{
    int bin = 0;
    for (uint64_t seen = bins[0]; 2 * seen < count && bin < TALLY_BINS - 1;)
        seen += bins[++bin];
    int32_t bits = (bin + FIRST_BIN) << BIN_SHIFT | 1 << (BIN_SHIFT - 1);
    float middle;
    memcpy(&middle, &bits, sizeof middle);
    return middle;
}

static struct spread spread_of(double sum, double squares, double weight, double median)
{
    double mean = sum / weight;
    double variance = squares / weight - mean * mean;
    /* Not sqrt(): the probe must not bring libm into the program that it measures. */
    double rms = variance > 0 ? _mm_cvtsd_f64(_mm_sqrt_pd(_mm_set1_pd(variance))) : 0;
    return (struct spread){mean, rms, median};
}

void tally_add(struct tally *tally, double cycles, int depth)
{
    double per_level = cycles / (depth > 0 ? depth : 1);
    tally->walks++;
    tally->levels += depth;
    tally->levels_squared += (double)depth * depth;
    tally->cycles += cycles;
    tally->cycles_squared += cycles * cycles;
    tally->per_level_squared += per_level * cycles;
    tally->per_walk_bins[bin_of(cycles)]++;
    tally->per_level_bins[bin_of(per_level)]++;
}

void tally_merge(struct tally *into, const struct tally *from)
{
    into->walks += from->walks;
    into->preempted += from->preempted;
    into->levels += from->levels;
    into->levels_squared += from->levels_squared;
    into->cycles += from->cycles;
    into->cycles_squared += from->cycles_squared;
    into->per_level_squared += from->per_level_squared;
    for (int i = 0; i < TALLY_BINS; i++) {
        into->per_walk_bins[i] += from->per_walk_bins[i];
        into->per_level_bins[i] += from->per_level_bins[i];
    }
}

struct spread tally_depth(const struct tally *tally)
{
    return spread_of(tally->levels, tally->levels_squared, (double)tally->walks, 0);
}

struct spread tally_per_walk(const struct tally *tally)
{
    return spread_of(tally->cycles, tally->cycles_squared, (double)tally->walks,
                     median_of(tally->per_walk_bins, tally->walks));
}

struct spread tally_per_level(const struct tally *tally)
{
    return spread_of(tally->cycles, tally->per_level_squared, tally->levels,
                     median_of(tally->per_level_bins, tally->walks));
}

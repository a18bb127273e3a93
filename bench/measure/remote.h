/* Unwinders of saved samples, behind one interface. */
#ifndef BENCH_REMOTE_H
#define BENCH_REMOTE_H

#include "capture.h"
#include "job.h"

enum { REMOTE_MAX_DEPTH = 512 };

/* A mapping of an ELF file in the sampled process. */
struct mapping {
    uint64_t start, end, offset;
    bool executable;
    char *path;
    const uint8_t *file; /* all of it, mapped here */
    size_t file_size;
    uint64_t base; /* where the file's first byte lay */
};

extern struct mapping *mappings;
extern int mapping_count;

const struct mapping *mapping_at(uint64_t address);

/* Reads a word of the sample's stack. */
bool sample_read(const struct sample *sample, uint64_t address, uint64_t *value);

struct unwinder {
    void *(*load)(const char *library); /* gives the `calls` of the other two */
    void *(*new_space)(const void *calls);
    int (*unwind)(const void *calls, void *space, const struct sample *sample, uint64_t *ips,
                  int max);
};

extern const struct unwinder native_unwinder, accessor_unwinder, dwfl_unwinder;

/* Whether the sample has code without unwind tables. It takes what native_unwinder made. */
bool native_needs_a_guess(const void *calls, void *space, const struct sample *sample);

#endif

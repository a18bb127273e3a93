/* Reads the stacks that tools print, so that two runs can be compared. */
#ifndef BENCH_PRINTED_H
#define BENCH_PRINTED_H

#include <stddef.h>
#include <stdint.h>

enum format {
    FORMAT_PERF_SCRIPT,
    FORMAT_STRACE,
    FORMAT_HEAP_PROFILE, /* tcmalloc's */
    FORMAT_NUMBERED,     /* "#N 0xADDRESS", as eu-stack and unspool stack print */
    FORMAT_TEXT,         /* folded, and compared by its text */
    FORMAT_FOLDED        /* counted only: it has no addresses to compare */
};

struct printed {
    uint64_t *hashes; /* of each stack's addresses, sorted; the caller frees them */
    size_t count;
    size_t inlined; /* frames that are marked so */
    size_t whole;   /* stacks that name __libc_start_main */
};

struct printed printed_read(const char *path, enum format format);

/* How many stacks the two have in common. */
size_t printed_common(const struct printed *a, const struct printed *b);

#endif

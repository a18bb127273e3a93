/* Traces every malloc of any program, and at exit prints the stacks that asked for most. Those in
 * plugins keep their names after dlclose.
 *
 *     cc -O2 -shared -fPIC malloc-tracer.c $(pkg-config --cflags --libs unspool) -o tracer.so
 *     LD_PRELOAD=./tracer.so python3 -c pass
 *
 * unspool_stack_id never calls malloc or locks, so the hook needs no guard against itself. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <unspool.h>

enum { MAX_FRAMES = 64, SHOWN = 5 };

/* By stack id; 0 is for the calls that got none. Only the part in use takes memory. */
static struct {
    _Atomic uint64_t calls, bytes;
} sums[UNSPOOL_STACK_IDS];

static atomic_bool finished;

__attribute__((visibility("default"))) void *malloc(size_t size)
{
    static void *(*_Atomic next_malloc)(size_t);
    if (!next_malloc)
        next_malloc = (void *(*)(size_t))dlsym(RTLD_NEXT, "malloc");
    if (!finished) {
        int32_t id = unspool_stack_id(NULL, 1, MAX_FRAMES); /* without this function's frame */
        sums[id > 0 ? id : 0].calls++;
        sums[id > 0 ? id : 0].bytes += size;
    }
    return next_malloc(size);
}

static int print_function(void *unused, const struct unspool_source *source)
{
    (void)unused;
    if (source->name && source->file)
        fprintf(stderr, "    %s at %s:%u\n", source->name, source->file, source->line);
    else if (source->name)
        fprintf(stderr, "    %s\n", source->name);
    else
        fprintf(stderr, "    %s+0x%" PRIx64 "\n", source->module, source->elf_address);
    return 0;
}

__attribute__((destructor)) static void print_largest(void)
{
    finished = true;
    for (int shown = 0; shown < SHOWN; shown++) {
        int32_t largest = 1;
        for (int32_t id = (int32_t)unspool_stat(UNSPOOL_STAT_STACKS); id > 1; id--)
            largest = sums[id].bytes > sums[largest].bytes ? id : largest;
        if (!sums[largest].bytes)
            break;
        fprintf(stderr, "%" PRIu64 " bytes in %" PRIu64 " calls\n",
                atomic_exchange(&sums[largest].bytes, 0), (uint64_t)sums[largest].calls);
        for (int i = 0; i < unspool_stack_frames(largest, NULL, NULL, 0, NULL); i++)
            if (unspool_stack_lookup(largest, i, print_function, NULL) < 0)
                fputs("    generated code\n", stderr);
    }
    if (sums[0].calls)
        fprintf(stderr, "%" PRIu64 " calls found the table full\n", (uint64_t)sums[0].calls);
}

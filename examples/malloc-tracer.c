/* Traces every malloc of any program, and at exit prints the stacks that asked for most.
 *
 *     cc -O2 -shared -fPIC -o malloc-tracer.so malloc-tracer.c $(pkg-config --cflags --libs
 * unspool) LD_PRELOAD=./malloc-tracer.so python3 -c pass
 *
 * A trace never allocates or locks, so the hook needs no guard against calling itself. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <unspool.h>

enum { MAX_FRAMES = 64, SITE_COUNT = 1 << 16, MAX_PROBES = 32, SHOWN = 5 };

/* Stacks are told apart by a 64-bit hash. */
static struct site {
    _Atomic uint64_t hash, calls, bytes;
    _Atomic int count; /* stored last: `ips` is then complete */
    void *ips[MAX_FRAMES];
} sites[SITE_COUNT];

static _Atomic uint64_t unrecorded;
static atomic_bool finished;

static void count_call(void **ips, int count, size_t size)
{
    uint64_t hash = 0;
    for (int i = 0; i < count; i++)
        hash = (hash ^ hash >> 32 ^ (uintptr_t)ips[i]) * 0x9e3779b97f4a7c15;
    hash |= 1;

    for (int probe = 0; probe < MAX_PROBES; probe++) {
        struct site *site = &sites[((hash >> 32) + probe) % SITE_COUNT];
        uint64_t found = site->hash;
        if (!found && atomic_compare_exchange_strong(&site->hash, &found, hash)) {
            memcpy(site->ips, ips, count * sizeof *ips);
            site->count = count;
        } else if (found != hash) {
            continue;
        }
        site->calls++;
        site->bytes += size;
        return;
    }
    unrecorded++;
}

__attribute__((visibility("default"))) void *malloc(size_t size)
{
    static void *(*_Atomic next_malloc)(size_t);
    if (!next_malloc)
        next_malloc = (void *(*)(size_t))dlsym(RTLD_NEXT, "malloc");
    if (!finished) {
        void *ips[MAX_FRAMES];
        /* Skip one frame: this function. */
        count_call(ips, unspool_trace(NULL, 1, ips, NULL, MAX_FRAMES, NULL), size);
    }
    return next_malloc(size);
}

static void print_site(const unspool_space *space, const struct site *site)
{
    fprintf(stderr, "%" PRIu64 " bytes in %" PRIu64 " calls\n", (uint64_t)site->bytes,
            (uint64_t)site->calls);
    for (int i = 0; i < site->count; i++) {
        struct unspool_location at;
        uint64_t call = (uintptr_t)site->ips[i] - 1;
        if (unspool_space_locate(space, call, &at, sizeof at) != 0 || !at.module)
            fprintf(stderr, "    %p\n", site->ips[i]);
        else if (at.symbol)
            fprintf(stderr, "    %s\n", at.symbol);
        else
            fprintf(stderr, "    %s+0x%" PRIx64 "\n", at.module, at.elf_address);
    }
}

__attribute__((destructor)) static void print_largest(void)
{
    unspool_space *space;
    finished = true;
    if (unspool_space_open_pid(getpid(), &space) != 0)
        return;
    for (int shown = 0; shown < SHOWN; shown++) {
        struct site *largest = sites;
        for (struct site *site = sites; site < sites + SITE_COUNT; site++)
            if (site->bytes > largest->bytes)
                largest = site;
        if (!largest->bytes)
            break;
        print_site(space, largest);
        largest->bytes = 0;
    }
    if (unrecorded)
        fprintf(stderr, "%" PRIu64 " calls found the table full\n", (uint64_t)unrecorded);
    unspool_space_free(space);
}

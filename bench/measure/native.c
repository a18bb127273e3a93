/* Samples through unspool's own interface. */
#include "remote.h"

struct calls {
    __typeof__(unspool_space_new) *space_new;
    __typeof__(unspool_space_map_file) *map_file;
    __typeof__(unspool_space_unwind) *unwind;
};

static void *load(const char *library)
{
    struct calls *calls = job_allocate(1, sizeof *calls);
    calls->space_new = job_symbol(library, "unspool_space_new");
    calls->map_file = job_symbol(library, "unspool_space_map_file");
    calls->unwind = job_symbol(library, "unspool_space_unwind");
    return calls;
}

static void *new_space(const void *loaded)
{
    const struct calls *calls = loaded;
    unspool_space *space;
    if (calls->space_new(&space))
        job_fail("unspool cannot make an address space");
    for (const struct mapping *map = mappings; map < mappings + mapping_count; map++)
        if (map->executable && calls->map_file(space, map->start, map->end - map->start,
                                               map->offset, map->path, NULL, 0))
            job_fail("unspool cannot use %s", map->path);
    return space;
}

static int unwind_with_flags(const struct calls *calls, void *space, const struct sample *sample,
                             uint64_t *ips, uint8_t *flags, int max)
{
    struct unspool_snapshot snapshot;
    for (int i = 0; i < UNSPOOL_REG_COUNT; i++)
        snapshot.regs[i] = sample->regs[i];
    snapshot.known = (1U << UNSPOOL_REG_COUNT) - 1;
    snapshot.stack = sample->stack;
    snapshot.stack_size = sample->stack_size;
    snapshot.stack_address = sample->stack_address;
    return calls->unwind(space, &snapshot, ips, flags, max, NULL);
}

static int unwind(const void *calls, void *space, const struct sample *sample, uint64_t *ips,
                  int max)
{
    return unwind_with_flags(calls, space, sample, ips, NULL, max);
}

bool native_needs_a_guess(const void *calls, void *space, const struct sample *sample)
{
    uint64_t ips[REMOTE_MAX_DEPTH];
    uint8_t flags[REMOTE_MAX_DEPTH];
    return job_any_guessed(flags,
                           unwind_with_flags(calls, space, sample, ips, flags, REMOTE_MAX_DEPTH));
}

const struct unwinder native_unwinder = {load, new_space, unwind};

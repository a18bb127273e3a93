#include "cli/symbolize.h"
#include "cli/alloc.h"
#include "cli/demangle.h"
#include "cli/symlist.h"
#include "cli/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { CACHE_SLOTS = 1 << 16 };

struct cached_frame {
    uint64_t address, epoch;
    uint32_t frame;
};

struct symbolizer {
    struct profile *profile;
    /* One table of fixed size serves all processes; an epoch is one state of one space. */
    struct cached_frame cache[CACHE_SLOTS];
    uint64_t epochs;

    struct intern symbols; /* string ids of symbols, numbered as `names` */
    uint32_t *names;
    size_t name_capacity;

    struct intern pids; /* numbered as `perf_maps` */
    struct symlist *perf_maps;
    size_t perf_map_capacity;

    struct intern paths; /* numbered as `aliases` */
    uint32_t *aliases;
    size_t alias_capacity;

    uint32_t *stack;
    size_t stack_capacity;
};

struct symbolizer *symbolizer_new(struct profile *profile)
{
    struct symbolizer *symbolizer = xcalloc(1, sizeof *symbolizer);
    symbolizer->profile = profile;
    return symbolizer;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    for (uint32_t i = 0; i < symbolizer->pids.count; i++)
        symlist_free(&symbolizer->perf_maps[i]);
    intern_free(&symbolizer->pids);
    intern_free(&symbolizer->symbols);
    free(symbolizer->perf_maps);
    free(symbolizer->names);
    intern_free(&symbolizer->paths);
    free(symbolizer->aliases);
    free(symbolizer->stack);
    free(symbolizer);
}

void symbolizer_alias(struct symbolizer *symbolizer, const char *path, const char *shown)
{
    uint32_t id = intern_add(&symbolizer->paths, path, strlen(path));
    symbolizer->aliases = xreserve(symbolizer->aliases, &symbolizer->alias_capacity, id + 1,
                                   sizeof *symbolizer->aliases);
    symbolizer->aliases[id] = profile_add_string(symbolizer->profile, shown);
}

static const char *shown_path(const struct symbolizer *symbolizer, const char *path)
{
    uint32_t id = intern_find(&symbolizer->paths, path, strlen(path));
    return id == NO_ID ? path : profile_string(symbolizer->profile, symbolizer->aliases[id]);
}

static void name_frame(struct symbolizer *symbolizer, struct profile_frame *frame,
                       const char *symbol)
{
    frame->symbol = profile_add_string(symbolizer->profile, symbol);
    uint32_t known = symbolizer->symbols.count;
    uint32_t id = intern_add(&symbolizer->symbols, &frame->symbol, sizeof frame->symbol);
    if (id == known) {
        symbolizer->names = xreserve(symbolizer->names, &symbolizer->name_capacity, id + 1,
                                     sizeof *symbolizer->names);
        symbolizer->names[id] = profile_take_string(symbolizer->profile, demangle(symbol));
    }
    frame->name = symbolizer->names[id];
}

static const char *generated_name(struct symbolizer *symbolizer, int pid, uint64_t address)
{
    if (pid <= 0)
        return NULL;
    uint32_t known = symbolizer->pids.count;
    uint32_t id = intern_add(&symbolizer->pids, &pid, sizeof pid);
    if (id == known) {
        symbolizer->perf_maps = xreserve(symbolizer->perf_maps, &symbolizer->perf_map_capacity,
                                         id + 1, sizeof *symbolizer->perf_maps);
        symbolizer->perf_maps[id] = (struct symlist){0};
        char *path = xformat("/tmp/perf-%d.map", pid);
        symlist_read_perf_map(&symbolizer->perf_maps[id], path);
        free(path);
    }
    return symlist_name(&symbolizer->perf_maps[id], address);
}

static uint32_t add_mapping(struct profile *profile, const struct unspool_location *location,
                            uint64_t address)
{
    char *build_id = hex_text(location->build_id, location->build_id_size);
    struct profile_mapping mapping = {
        .start = location->map_start,
        .size = location->map_size,
        .offset = location->file_offset - (address - location->map_start),
        .path = profile_add_string(profile, location->module),
        .error = location->error,
    };
    mapping.build_id = profile_take_string(profile, build_id);
    return profile_add_mapping(profile, &mapping);
}

static uint32_t look_up(struct symbolizer *symbolizer, const struct target *target,
                        uint64_t address)
{
    struct profile *profile = symbolizer->profile;
    struct profile_frame frame = {.address = address, .mapping = NO_ID, .symbol = NO_ID};
    struct unspool_location location;
    const char *module = "[anon]";
    if (unspool_space_locate(target->space, address, &location, sizeof location) != 0) {
        location = (struct unspool_location){0};
        module = "[unknown]";
    }

    uint64_t offset = address;
    if (location.module) {
        location.module = shown_path(symbolizer, location.module);
        module = base_name(location.module);
        offset = location.elf_address;
        frame.mapping = add_mapping(profile, &location, address);
        frame.address = profile->mappings[frame.mapping].start + (address - location.map_start);
    }

    /* Some runtimes generate code into a memfd or a deleted file. */
    const char *symbol = location.symbol;
    if (!symbol && (!location.module || location.error))
        symbol = generated_name(symbolizer, target->pid, address);
    if (symbol && *symbol)
        name_frame(symbolizer, &frame, symbol);
    else
        frame.name = profile_take_string(profile, xformat("%s+0x%" PRIx64, module, offset));
    return profile_add_frame(profile, &frame);
}

uint32_t symbolize(struct symbolizer *symbolizer, struct target *target, uint64_t address)
{
    if (target->epoch == 0)
        target->epoch = ++symbolizer->epochs;
    struct cached_frame *slot =
        &symbolizer->cache[(scramble(address) + target->epoch) % CACHE_SLOTS];
    if (slot->address != address || slot->epoch != target->epoch)
        *slot = (struct cached_frame){address, target->epoch, look_up(symbolizer, target, address)};
    return slot->frame;
}

void symbolize_stack(struct symbolizer *symbolizer, struct target *target, const uint64_t *ips,
                     const uint8_t *flags, size_t depth, enum unspool_end end, uint64_t samples)
{
    uint32_t *stack = xreserve(symbolizer->stack, &symbolizer->stack_capacity, depth + 1,
                               sizeof *symbolizer->stack);
    symbolizer->stack = stack;
    for (size_t i = 0; i < depth; i++)
        stack[i] = symbolize(symbolizer, target, ips[i] - !(flags[i] & UNSPOOL_FRAME_EXACT));
    if (end != UNSPOOL_END_ROOT || depth == 0)
        stack[depth++] = profile_add_label(symbolizer->profile, INCOMPLETE_LABEL);
    profile_add_stack(symbolizer->profile, stack, depth, samples);
}

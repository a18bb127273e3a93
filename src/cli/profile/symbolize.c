#include "cli/profile/symbolize.h"
#include "cli/alloc.h"
#include "cli/escape.h"
#include "cli/profile/demangle.h"
#include "cli/profile/sources.h"
#include "cli/profile/symlist.h"
#include "common/hash.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { FEWEST_PAIRS = 1 << 11, MOST_PAIRS = 1 << 15, MAPPING_SLOTS = 1 << 8 };

/* Tables of bounded size serve all processes; a revision is one state of one space. */
struct cached {
    uint64_t address;
    uint32_t revision, index;
};

struct symbolizer {
    struct profile *profile;
    struct sources sources;
    struct cached (*frames)[2], mappings[MAPPING_SLOTS];
    size_t pair_count, misses;
    uint32_t revisions;

    struct intern symbols;
    struct {
        uint32_t symbol, name;
    } * names; /* numbered as `symbols` */
    size_t name_capacity;

    struct intern pids; /* numbered as `perf_maps` */
    struct symlist *perf_maps;
    size_t perf_map_capacity;

    struct intern paths; /* numbered as `aliases` */
    uint32_t *aliases;
    size_t alias_capacity;
};

static struct cached *pair_for(const struct symbolizer *symbolizer, uint64_t address,
                               uint32_t revision)
{
    return symbolizer->frames[(hash_word(0, address) + revision) & (symbolizer->pair_count - 1)];
}

static void remember(struct symbolizer *symbolizer, struct cached frame)
{
    struct cached *pair = pair_for(symbolizer, frame.address, frame.revision);
    pair[1] = pair[0];
    pair[0] = frame;
}

/* The table starts small, since its page faults would show in a short profile. */
static void resize(struct symbolizer *symbolizer, size_t pair_count)
{
    struct cached(*old)[2] = symbolizer->frames;
    size_t old_count = symbolizer->pair_count;
    symbolizer->frames = xrealloc(NULL, pair_count, sizeof *old);
    memset(symbolizer->frames, 0, pair_count * sizeof *old);
    symbolizer->pair_count = pair_count;
    for (size_t i = 0; i < old_count; i++)
        for (int way = 1; way >= 0; way--)
            if (old[i][way].revision)
                remember(symbolizer, old[i][way]);
    free(old);
}

struct symbolizer *symbolizer_new(struct profile *profile)
{
    struct symbolizer *symbolizer = xcalloc(1, sizeof *symbolizer);
    symbolizer->profile = symbolizer->sources.profile = profile;
    resize(symbolizer, FEWEST_PAIRS);
    return symbolizer;
}

void symbolizer_finish(struct symbolizer *symbolizer)
{
    sources_finish(&symbolizer->sources);
    for (uint32_t i = 0; i < symbolizer->pids.count; i++)
        symlist_free(&symbolizer->perf_maps[i]);
    intern_free(&symbolizer->pids);
    intern_free(&symbolizer->symbols);
    free(symbolizer->perf_maps);
    free(symbolizer->frames);
    free(symbolizer->names);
    intern_free(&symbolizer->paths);
    free(symbolizer->aliases);
    free(symbolizer);
}

void symbolizer_alias(struct symbolizer *symbolizer, const char *path, const char *shown)
{
    uint32_t id = intern_add(&symbolizer->paths, path, strlen(path));
    symbolizer->aliases = xreserve(symbolizer->aliases, &symbolizer->alias_capacity, id + 1,
                                   sizeof *symbolizer->aliases);
    symbolizer->aliases[id] = profile_add_string(symbolizer->profile, shown);
}

static uint32_t shown_path(const struct symbolizer *symbolizer, const char *path)
{
    uint32_t id = intern_find(&symbolizer->paths, path, strlen(path));
    return id == NO_ID ? profile_add_string(symbolizer->profile, path) : symbolizer->aliases[id];
}

/* A symbol is known by its place, which is quicker to compare than a long C++ name. */
static void name_frame(struct symbolizer *symbolizer, struct profile_frame *frame,
                       const char *symbol, uint64_t start)
{
    const uint64_t key[] = {(uintptr_t)symbol, start, frame->mapping};
    uint32_t known = symbolizer->symbols.count;
    uint32_t id = intern_add(&symbolizer->symbols, key, sizeof key);
    if (id == known) {
        symbolizer->names = xreserve(symbolizer->names, &symbolizer->name_capacity, id + 1,
                                     sizeof *symbolizer->names);
        symbolizer->names[id].symbol = profile_add_string(symbolizer->profile, symbol);
        symbolizer->names[id].name = profile_take_string(symbolizer->profile, demangle(symbol));
    }
    frame->symbol = symbolizer->names[id].symbol;
    frame->name = symbolizer->names[id].name;
}

/* The list is read if it is new. */
static struct symlist *perf_map_of(struct symbolizer *symbolizer, int pid,
                                   const struct perf_map_home *home)
{
    uint32_t known = symbolizer->pids.count;
    uint32_t id = intern_add(&symbolizer->pids, &pid, sizeof pid);
    if (id == known) {
        symbolizer->perf_maps = xreserve(symbolizer->perf_maps, &symbolizer->perf_map_capacity,
                                         id + 1, sizeof *symbolizer->perf_maps);
        symbolizer->perf_maps[id] = (struct symlist){0};
        perf_map_read(&symbolizer->perf_maps[id], pid, home);
    }
    return &symbolizer->perf_maps[id];
}

void symbolizer_use_perf_map(struct symbolizer *symbolizer, int pid,
                             const struct perf_map_home *home)
{
    perf_map_of(symbolizer, pid, home);
}

static const char *generated_name(struct symbolizer *symbolizer, int pid, uint64_t address)
{
    return pid > 0 ? symlist_name(perf_map_of(symbolizer, pid, NULL), address, NULL) : NULL;
}

static uint64_t edition_of(const struct unspool_location *location)
{
    struct stat status;
    if (location->build_id_size || stat(location->module, &status) != 0)
        return 0;
    return hash_bytes(status.st_ino, &status.st_ctim, sizeof status.st_ctim);
}

static uint32_t mapping_of(struct symbolizer *symbolizer, const struct target *target,
                           const struct unspool_location *location, uint64_t address)
{
    struct cached *slot = &symbolizer->mappings[hash_word(0, location->map_start) % MAPPING_SLOTS];
    if (slot->address == location->map_start && slot->revision == target->revision)
        return slot->index;

    struct profile *profile = symbolizer->profile;
    struct profile_mapping mapping = {
        .start = location->map_start,
        .size = location->map_size,
        .offset = location->file_offset - (address - location->map_start),
        .edition = edition_of(location),
        .path = shown_path(symbolizer, location->module),
        .error = location->error,
    };
    mapping.build_id =
        profile_take_string(profile, hex_text(location->build_id, location->build_id_size));
    size_t known = profile->mapping_count;
    *slot =
        (struct cached){mapping.start, target->revision, profile_add_mapping(profile, &mapping)};
    if (slot->index == known && !mapping.error)
        sources_keep(&symbolizer->sources, slot->index, target->space);
    return slot->index;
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
    if (location.module) {
        frame.mapping = mapping_of(symbolizer, target, &location, address);
        const struct profile_mapping *mapping = &profile->mappings[frame.mapping];
        frame.address = mapping->start + (address - location.map_start);
        module = profile_string(profile, mapping->path);
    }

    const char *symbol = location.symbol;
    if (!symbol && may_be_generated(&location))
        symbol = generated_name(symbolizer, target->pid, address);
    if (symbol && *symbol) {
        name_frame(symbolizer, &frame, symbol,
                   location.symbol ? frame.address - location.symbol_offset : 0);
    } else {
        frame.name =
            add_nameless(profile, module, location.module ? location.elf_address : address);
    }
    return profile_add_frame(profile, &frame);
}

static uint32_t new_revision(struct symbolizer *symbolizer)
{
    if (symbolizer->revisions == UINT32_MAX)
        die("the mappings changed too often; record for a shorter time");
    return ++symbolizer->revisions;
}

uint32_t symbolize(struct symbolizer *symbolizer, struct target *target, uint64_t address)
{
    if (target->revision == 0)
        target->revision = new_revision(symbolizer);
    const struct cached *pair = pair_for(symbolizer, address, target->revision);
    for (int i = 0; i < 2; i++)
        if (pair[i].address == address && pair[i].revision == target->revision)
            return pair[i].index;

    if (++symbolizer->misses > symbolizer->pair_count && symbolizer->pair_count < MOST_PAIRS)
        resize(symbolizer, 4 * symbolizer->pair_count);
    uint32_t frame = look_up(symbolizer, target, address);
    remember(symbolizer, (struct cached){address, target->revision, frame});
    return frame;
}

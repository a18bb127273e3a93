#include "cli/profile/sources.h"
#include "cli/alloc.h"
#include "cli/profile/debuginfo.h"
#include "cli/profile/demangle.h"
#include "cli/profile/spaces.h"
#include "cli/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void sources_keep(struct sources *sources, uint32_t mapping, const unspool_space *space)
{
    sources->spaces =
        xreserve(sources->spaces, &sources->space_capacity, mapping + 1, sizeof(unspool_space *));
    while (sources->space_count <= mapping)
        sources->spaces[sources->space_count++] = NULL;
    const struct profile_mapping *range = &sources->profile->mappings[mapping];
    uint64_t end = range->start + range->size;
    unspool_space *copy = sources->spaces[mapping] = new_space(space);
    unspool_space_unmap(copy, 0, range->start);
    unspool_space_unmap(copy, end, UINT64_MAX - end);
}

uint32_t add_nameless(struct profile *profile, const char *module, uint64_t address)
{
    return profile_take_string(profile, xformat("%s+0x%" PRIx64, base_name(module), address));
}

struct describer {
    struct profile *profile;
    struct profile_frame *frame;
    struct profile_source *list; /* of the frame */
    size_t count, capacity;
    uint32_t *names; /* by the string of a symbol; NO_ID until it is demangled */
    size_t name_count, name_capacity;
    int *errors; /* by mapping: the first that is worth telling */
};

static struct profile_source function_named(struct describer *describer, const char *symbol)
{
    uint32_t id = profile_add_string(describer->profile, symbol);
    describer->names =
        xreserve(describer->names, &describer->name_capacity, id + 1, sizeof *describer->names);
    while (describer->name_count <= id)
        describer->names[describer->name_count++] = NO_ID;
    if (describer->names[id] == NO_ID)
        describer->names[id] = profile_take_string(describer->profile, demangle(symbol));
    return (struct profile_source){describer->names[id], id, NO_ID, 0};
}

static void add_function(struct describer *describer, struct profile_source function)
{
    describer->list = xreserve(describer->list, &describer->capacity, describer->count + 1,
                               sizeof *describer->list);
    describer->list[describer->count++] = function;
}

static int take_source(void *arg, const struct unspool_source *source)
{
    struct describer *describer = arg;
    struct profile_frame *frame = describer->frame;
    struct profile_source function = {frame->name, frame->symbol, NO_ID, 0};
    debuginfo_note(source);
    if (source->is_inlined) {
        function = function_named(describer, source->name ? source->name : "??");
    } else if (frame->symbol == NO_ID && source->name) {
        /* A debug file has come since the frame was made. */
        function = function_named(describer, source->symbol ? source->symbol : source->name);
        frame->name = function.name;
        frame->symbol = function.symbol;
    }
    if (source->file) {
        function.file = profile_add_string(describer->profile, source->file);
        function.line = source->line;
    }
    if (source->error != -UNSPOOL_ENOLINES && !describer->errors[frame->mapping])
        describer->errors[frame->mapping] = source->error;
    add_function(describer, function);
    return 0;
}

static void describe(struct describer *describer, const unspool_space *space, uint32_t id)
{
    struct profile *profile = describer->profile;
    struct profile_frame *frame = describer->frame = &profile->frames[id];
    describer->count = 0;
    if (profile->details & (DETAIL_INLINES | DETAIL_LINES) ||
        (frame->symbol == NO_ID && debuginfo_may_fetch()))
        unspool_space_lookup(space, frame->address, take_source, describer);

    uint64_t start, size;
    struct unspool_location location;
    if (frame->symbol == NO_ID && !unspool_space_function(space, frame->address, &start, &size) &&
        !unspool_space_locate(space, frame->address, &location, sizeof location)) {
        if (!describer->count)
            add_function(describer, (struct profile_source){frame->name, NO_ID, NO_ID, 0});
        describer->list[describer->count - 1].name =
            add_nameless(profile, profile_string(profile, profile->mappings[frame->mapping].path),
                         location.elf_address - (frame->address - start));
    }
    if (describer->count)
        profile_describe(profile, id, describer->list, describer->count);
}

struct turn {
    uint64_t address;
    uint32_t mapping, frame;
};

static int by_place(const void *left, const void *right)
{
    const struct turn *a = left, *b = right;
    if (a->mapping != b->mapping)
        return a->mapping < b->mapping ? -1 : 1;
    return (a->address > b->address) - (a->address < b->address);
}

static void warn_of_errors(const struct describer *describer)
{
    enum { MOST_WARNINGS = 5 };
    const struct profile *profile = describer->profile;
    for (size_t i = 0, told = 0; i < profile->mapping_count && told < MOST_WARNINGS; i++) {
        if (!describer->errors[i])
            continue;
        warning("lines or inlined functions of %s are missing: %s",
                profile_string(profile, profile->mappings[i].path),
                unspool_error_text(describer->errors[i]));
        told++;
    }
}

void sources_finish(struct sources *sources)
{
    struct profile *profile = sources->profile;
    /* In order, so that each unit is read once, however little memory the library may keep. */
    struct turn *turns = xcalloc(profile->frame_count, sizeof *turns);
    size_t count = 0;
    for (uint32_t i = 0; i < profile->frame_count; i++) {
        const struct profile_frame *frame = &profile->frames[i];
        if (frame->mapping < sources->space_count && sources->spaces[frame->mapping] &&
            (frame->symbol == NO_ID || profile->details & (DETAIL_INLINES | DETAIL_LINES)))
            turns[count++] = (struct turn){frame->address, frame->mapping, i};
    }
    qsort(turns, count, sizeof *turns, by_place);

    struct describer describer = {.profile = profile};
    do {
        free(describer.errors);
        describer.errors = xcalloc(profile->mapping_count, sizeof *describer.errors);
        for (size_t i = 0; i < count; i++)
            describe(&describer, sources->spaces[turns[i].mapping], turns[i].frame);
    } while (debuginfo_fetch());
    warn_of_errors(&describer);

    for (size_t i = 0; i < sources->space_count; i++)
        unspool_space_free(sources->spaces[i]);
    free(sources->spaces);
    free(describer.errors);
    free(describer.names);
    free(describer.list);
    free(turns);
}

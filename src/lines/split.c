#include "lines/split.h"

static uint64_t index_word(struct debug_file *package, uint64_t offset, size_t size)
{
    struct reader reader = debug_reader(package, DEBUG_CU_INDEX, offset, size);
    return read_sized(&reader, size);
}

/* After its header, the index holds a hash table of ids, the row of each, the kind of each column,
 * and rows of offsets. */
static bool find_in_index(struct debug_file *package, uint64_t id, struct unit_place *place)
{
    enum { HEADER_BYTES = 16, COLUMNS_MAX = 16 };
    uint64_t version = index_word(package, 0, 2), columns = index_word(package, 4, 4);
    uint64_t slots = index_word(package, 12, 4), row = 0;
    if (columns > COLUMNS_MAX || 12 * slots > debug_size(package, DEBUG_CU_INDEX))
        return false;
    for (uint64_t tries = 0, hash = id;; tries++, hash += id >> 32 | 1) {
        uint64_t slot = hash & (slots - 1);
        if (tries == slots || !(row = index_word(package, HEADER_BYTES + 8 * slots + 4 * slot, 4)))
            return false;
        if (index_word(package, HEADER_BYTES + 8 * slot, 8) == id)
            break;
    }
    for (uint64_t i = 0, kinds = HEADER_BYTES + 12 * slots; i < columns; i++) {
        uint64_t kind = index_word(package, kinds + 4 * i, 4);
        uint64_t offset = index_word(package, kinds + 4 * (row * columns + i), 4);
        if (kind == DW_SECT_INFO)
            place->info = offset;
        else if (kind == DW_SECT_ABBREV)
            place->abbrev = offset;
        else if (kind == DW_SECT_STR_OFFSETS)
            place->str_offsets = offset;
        else if (kind == DW_SECT_RNGLISTS && version >= 5)
            place->rnglists = offset;
    }
    return true;
}

struct halves {
    struct unit *unit;
    const struct unit *skeleton;
};

static bool open_half(const struct halves *halves, struct debug_file *file, struct unit_place place)
{
    return usp_unit_open(halves->unit, file, halves->skeleton->abbreviations, place) &&
           halves->unit->split_id == halves->skeleton->split_id;
}

/* A file from another compilation has another id. */
static bool has_other_half(struct debug_file *file, void *arg)
{
    const struct halves *halves = arg;
    struct unit_place place = {0};
    while (!open_half(halves, file, place)) {
        place.info = halves->unit->end;
        if (!place.info) {
            /* The next file's sections may come to lie where this one's are. */
            struct abbreviations *abbreviations = halves->skeleton->abbreviations;
            memset(abbreviations->recent, 0, sizeof abbreviations->recent);
            return false;
        }
    }
    return true;
}

bool usp_split_open(struct unit *unit, const struct unit *skeleton)
{
    struct debug_files *files = skeleton->file->files;
    struct halves halves = {unit, skeleton};
    struct debug_file *package = usp_debug_package(files);
    struct unit_place place = {0};
    if (!package || !find_in_index(package, skeleton->split_id, &place) ||
        !open_half(&halves, package, place)) {
        const struct debug_entry *root = &skeleton->root;
        const char *name = usp_unit_string(skeleton, entry_value(root, FIELD_SPLIT_NAME));
        const char *directory = usp_unit_string(skeleton, entry_value(root, FIELD_DIRECTORY));
        if (!name || !usp_debug_split(files, directory, name, has_other_half, &halves))
            return debug_flaw(files, -UNSPOOL_ENOPART);
    }
    unit->base_address = skeleton->base_address;
    unit->addresses_base = skeleton->addresses_base;
    if (unit->format.version < 5)
        unit->ranges_base = entry_value(&skeleton->root, FIELD_SPLIT_RANGES_BASE).number;
    return true;
}

#include "lines/index.h"

#include <errno.h>

#include "lines/ranges.h"

/* Where a linker has merged the functions of several units, it kept those of the first. So a lower
 * offset gets a higher value. */
static uint64_t value_of(uint64_t unit_start)
{
    return NO_INTERVAL - 1 - unit_start;
}

/* The draft holds the intervals, and in `origins` a pair for each unit: its start, and nothing. */
static struct unit_index *new_index(struct draft *draft)
{
    usp_draft_map(draft, PART_SCOPE_MAP);
    const struct vector *map = &draft->parts[PART_SCOPE_MAP];
    struct pair *starts = draft->origins.pages.data;
    size_t count = VECTOR_COUNT(draft->origins, struct pair);
    size_t bytes =
        mapped_bytes(sizeof(struct unit_index) + count * sizeof(struct indexed_unit) + map->size);
    struct unit_index *index = draft->files->failure ? NULL : sys_map_filled(bytes);
    if (!index) {
        debug_failure(draft->files, -ENOMEM);
        return NULL;
    }
    *index = (struct unit_index){bytes, draft->files->flaw, VECTOR_COUNT(*map, struct pair), count,
                                 (struct pair *)(index->units + count)};
    usp_sort_pairs(starts, count);
    for (size_t i = 0; i < count; i++)
        index->units[i].start = starts[i].key;
    for (size_t i = 0; i < index->map_count; i++) {
        struct pair step = *VECTOR_AT(*map, struct pair, i);
        if (step.value != NO_INTERVAL)
            step.value = pairs_floor(starts, count, value_of(step.value)) - starts;
        index->map[i] = step;
    }
    return index;
}

static void add_unit(struct draft *draft, uint64_t start)
{
    draft_add(draft, &draft->origins, &(struct pair){start, 0}, sizeof(struct pair));
}

/* A damaged set is passed over, which leaves its unit to the other index. */
static void read_set(struct draft *draft, struct reader set, uint64_t set_start, size_t offset_size)
{
    uint64_t version = reader_uint(&set, 2), unit = read_sized(&set, offset_size);
    size_t size = reader_byte(&set), segment_size = reader_byte(&set);
    if (version != 2 || (size != 8 && size != 4) || segment_size ||
        unit >= debug_size(&draft->files->main, DEBUG_INFO))
        return;
    reader_span(&set, (set_start - set.rest.address) % (2 * size));

    /* A pair of zeros ends the list, but a discarded function may leave one too. */
    bool has_any = false;
    while (set.rest.size >= 2 * size) {
        uint64_t start = read_sized(&set, size), length = read_sized(&set, size);
        has_any |=
            usp_ranges_add(&draft->intervals, draft->files, start, start + length, value_of(unit));
    }
    if (has_any)
        add_unit(draft, unit);
}

struct unit_index *usp_index_listed(struct draft *draft)
{
    struct reader sets = debug_reader(&draft->files->main, DEBUG_ARANGES, 0, UINT64_MAX);
    while (sets.rest.size) {
        uint64_t start = sets.rest.address;
        uint8_t offset_size;
        struct span set = reader_span(&sets, read_length(&sets, &offset_size));
        read_set(draft, (struct reader){set, false}, start, offset_size);
    }
    return new_index(draft);
}

struct unit_index *usp_index_others(struct draft *draft, struct abbreviations *abbreviations,
                                    const struct unit_index *listed)
{
    struct debug_file *file = &draft->files->main;
    struct ranges ranges = {&draft->intervals,
                            usp_ranges_budget(file, debug_size(file, DEBUG_INFO))};
    for (uint64_t start = 0, end; (end = usp_unit_end(file, start)); start = end) {
        const struct indexed_unit *known =
            sorted_floor(listed->units, listed->unit_count, sizeof *known, start);
        if (known && known->start == start)
            continue;
        struct unit unit;
        abbreviations_bound(abbreviations);
        if (usp_unit_open(&unit, file, abbreviations, (struct unit_place){.info = start}) &&
            usp_ranges_add_entry(&ranges, &unit, &unit.root, value_of(start)))
            add_unit(draft, start);
    }
    return new_index(draft);
}

void usp_index_free(struct unit_index *index)
{
    if (!index)
        return;
    for (size_t i = 0; i < index->unit_count; i++)
        table_free(index->units[i].table);
    sys_unmap(index, index->bytes);
}

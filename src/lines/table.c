#include "lines/table.h"

#include <errno.h>

/* ---- Drafts ---- */

#define EACH_VECTOR(draft)                                                              \
    {                                                                                   \
        &(draft)->parts[0], &(draft)->parts[1], &(draft)->parts[2], &(draft)->parts[3], \
            &(draft)->parts[4], &(draft)->parts[5], &(draft)->intervals.starts,         \
            &(draft)->intervals.ends, &(draft)->intervals.open, &(draft)->directories,  \
            &(draft)->paths, &(draft)->nesting, &(draft)->origins                       \
    }
_Static_assert(PART_COUNT == 6, "EACH_VECTOR lists the parts");

void usp_draft_begin(struct draft *draft, struct debug_files *files)
{
    struct vector *all[] = EACH_VECTOR(draft);
    for (size_t i = 0; i < COUNT_OF(all); i++)
        all[i]->size = 0;
    draft->files = files;
}

size_t usp_draft_bytes(const struct draft *draft)
{
    const struct vector *all[] = EACH_VECTOR(draft);
    size_t bytes = 0;
    for (size_t i = 0; i < COUNT_OF(all); i++)
        bytes += pages_bytes(&all[i]->pages);
    return bytes;
}

void usp_draft_free(struct draft *draft)
{
    struct vector *all[] = EACH_VECTOR(draft);
    for (size_t i = 0; i < COUNT_OF(all); i++)
        vector_free(all[i]);
}

uint32_t usp_draft_text(struct draft *draft, const char *const *pieces, size_t count)
{
    enum { TEXT_BYTES_MAX = 1 << 28 };
    struct vector *text = &draft->parts[PART_TEXT];
    if (text->size > TEXT_BYTES_MAX)
        return debug_flaw(draft->files, -UNSPOOL_EDWARF);
    if (!text->size && !draft_add(draft, text, "", 1))
        return 0;
    size_t start = text->size;
    for (size_t i = 0; i < count; i++) {
        if (!pieces[i] || !pieces[i][0])
            continue;
        bool needs_slash = text->size > start && *VECTOR_AT(*text, char, text->size - 1) != '/';
        if ((needs_slash && !draft_add(draft, text, "/", 1)) ||
            !draft_add(draft, text, pieces[i], strlen(pieces[i])))
            return 0;
    }
    return text->size > start && draft_add(draft, text, "", 1) ? start : 0;
}

void usp_draft_map(struct draft *draft, enum table_part part)
{
    if (!usp_intervals_flatten(&draft->intervals, &draft->parts[part]))
        debug_failure(draft->files, -ENOMEM);
}

/* ---- Tables ---- */

struct unit_table *usp_table_new(const struct draft *draft)
{
    struct unit_table head = {.flaw = draft->files->flaw, .offsets = {sizeof head}};
    for (int part = 0; part < PART_COUNT; part++)
        head.offsets[part + 1] = head.offsets[part] + draft->parts[part].size;
    head.bytes = mapped_bytes(head.offsets[PART_COUNT]);
    struct unit_table *table = sys_map_filled(head.bytes);
    if (!table) {
        debug_failure(draft->files, -ENOMEM);
        return NULL;
    }
    *table = head;
    for (int part = 0; part < PART_COUNT; part++)
        if (draft->parts[part].size)
            memcpy((uint8_t *)table + head.offsets[part], draft->parts[part].pages.data,
                   draft->parts[part].size);
    return table;
}

static const void *part_of(const struct unit_table *table, enum table_part part)
{
    return (const uint8_t *)table + table->offsets[part];
}

static size_t count_of(const struct unit_table *table, enum table_part part, size_t item_size)
{
    return (table->offsets[part + 1] - table->offsets[part]) / item_size;
}

static uint64_t search_map(const struct unit_table *table, enum table_part part, uint64_t address)
{
    return intervals_find(part_of(table, part), count_of(table, part, sizeof(struct pair)),
                          address);
}

bool usp_table_find(const struct unit_table *table, uint64_t address, struct table_cursor *cursor)
{
    const struct pair *rows = part_of(table, PART_ROWS), *row = NULL;
    uint64_t sequence = search_map(table, PART_SEQUENCES, address);
    if (sequence != NO_INTERVAL)
        row = pairs_floor(rows + (sequence >> 32), (uint32_t)sequence, address);
    *cursor = (struct table_cursor){table, row ? row->value : position_of(NO_FILE, 0, 0),
                                    (uint32_t)search_map(table, PART_SCOPE_MAP, address)};
    return row || cursor->scope != NO_SCOPE;
}

static const char *text_at(const struct unit_table *table, uint32_t offset)
{
    return offset ? (const char *)part_of(table, PART_TEXT) + offset : NULL;
}

void usp_table_next(struct table_cursor *cursor, struct unspool_source *source)
{
    const struct unit_table *table = cursor->table;
    const uint32_t *files = part_of(table, PART_FILES);
    uint64_t file = cursor->position >> (LINE_BITS + COLUMN_BITS);
    source->file =
        file < count_of(table, PART_FILES, sizeof *files) ? text_at(table, files[file]) : NULL;
    source->line = cursor->position >> COLUMN_BITS & ((1 << LINE_BITS) - 1);
    source->column = cursor->position & ((1 << COLUMN_BITS) - 1);

    struct scope scope = {.caller = NO_SCOPE};
    if (cursor->scope != NO_SCOPE)
        scope = ((const struct scope *)part_of(table, PART_SCOPES))[cursor->scope];
    source->name = text_at(table, scope.name);
    source->is_inlined = scope.caller != NO_SCOPE;
    cursor->position = scope.call;
    cursor->scope = scope.caller;
}

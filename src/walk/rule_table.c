#include "walk/rule_table.h"

#include <errno.h>

struct builder {
    const struct arch *arch;
    const struct dwarf_fde *fde; /* the present one */
    uint64_t start;
    uint32_t *index, *rows;
    size_t indexed, count, capacity;
    uint64_t covered; /* rules have been added up to this address */
    uint64_t limit;   /* the present FDE may add none from this address on */
};

/* `rule` holds from `address` on. */
static void add_row(struct builder *builder, uint64_t address, rule_t rule)
{
    if (builder->count && (rule_t)builder->rows[builder->count - 1] == rule)
        return;
    uint64_t offset = address - builder->start;
    for (; builder->indexed * RULE_BLOCK_BYTES < offset; builder->indexed++)
        builder->index[builder->indexed] = builder->count - 1;
    builder->rows[builder->count++] = (uint32_t)offset << 16 | (uint16_t)rule;
}

static void add_dwarf_row(const struct dwarf_row *row, void *arg)
{
    struct builder *builder = arg;
    if (row->start >= builder->limit || builder->count + 2 >= builder->capacity)
        return;
    /* A CFA that an expression gives may differ from one address of the row to the next. */
    rule_t rule = 0;
    if (row->cfa.kind == RULE_REGISTER) {
        shape_t shape = builder->arch->reduce(row, row->start, true);
        if (!builder->arch->doubts(builder->fde, row, shape))
            rule = rule_of(shape);
    }
    add_row(builder, row->start, rule);
    builder->covered = MIN(row->end, builder->limit);
}

/* The entry and the FDE of that number; false if they disagree. */
static bool read_fde(const struct dwarf_index *index, size_t number, struct pair *entry,
                     struct dwarf_fde *fde)
{
    return usp_dwarf_index_entry(index, number, entry) &&
           usp_dwarf_fde_at(&index->section, entry->value, fde) && fde->start == entry->key;
}

static bool add_fdes(struct builder *builder, const struct dwarf_index *index, uint64_t end)
{
    size_t count = dwarf_index_count(index);
    for (size_t number = 0; number < count; number++) {
        struct pair entry = {0}, next = {.key = end};
        struct dwarf_fde fde;
        bool is_read = read_fde(index, number, &entry, &fde);
        if ((number + 1 < count && !usp_dwarf_index_entry(index, number + 1, &next)) ||
            next.key < entry.key || next.key > end)
            return false;
        if (!is_read || fde.start >= fde.end)
            continue;
        if (builder->covered != fde.start)
            add_row(builder, builder->covered, 0);
        /* The last byte gets no rule, so that the next function always starts a row. */
        builder->limit = MIN(fde.end - 1, next.key);
        builder->fde = &fde;
        usp_dwarf_rows(&fde, add_dwarf_row, builder);
    }
    add_row(builder, builder->covered, 0);
    return true;
}

int usp_rule_table_build(struct rule_table *table, struct pages *memory, const struct arch *arch,
                         const struct dwarf_index *index)
{
    enum { HUGE_PAGE_BYTES = 2 << 20, USUAL_FDE_BYTES = 32 };
    size_t count = dwarf_index_count(index);
    struct pair first, last;
    struct dwarf_fde fde;
    if (!count || !usp_dwarf_index_entry(index, 0, &first) ||
        !read_fde(index, count - 1, &last, &fde) || fde.end - first.key > INT32_MAX)
        return -EINVAL;
    *table = (struct rule_table){first.key, fde.end - first.key, NULL};

    /* Room that no real module fills; the rest is given back. */
    size_t blocks = table->size / RULE_BLOCK_BYTES + 2;
    size_t capacity = MIN(table->size, index->section.bytes.size + 2 * count) + 4;
    size_t bytes = 4 * (blocks + capacity);
    bool is_large = 4 * blocks + USUAL_FDE_BYTES * count > HUGE_PAGE_BYTES / 2;
    if (usp_pages_new(memory, is_large ? (bytes | (HUGE_PAGE_BYTES - 1)) + 1 : bytes))
        return -ENOMEM;
    if (is_large)
        sys_call(SYS_madvise, (long)memory->data, (long)memory->size, MADV_HUGEPAGE, 0, 0, 0);

    uint32_t *words = memory->data;
    struct builder builder = {.arch = arch,
                              .start = first.key,
                              .index = words,
                              .rows = words + blocks,
                              .capacity = capacity,
                              .covered = first.key};
    if (!add_fdes(&builder, index, fde.end)) {
        pages_free(memory);
        return -EINVAL;
    }
    while (builder.indexed < blocks)
        words[builder.indexed++] = builder.count - 1;
    usp_pages_shrink(memory, 4 * (blocks + builder.count));
    table->index = words;
    return 0;
}

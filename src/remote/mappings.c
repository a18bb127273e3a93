#include "remote/mappings.h"

#include <errno.h>
#include <stdlib.h>

/* The mappings lie in the middle, with room at both ends: a process mostly adds them downwards,
 * and a list of them is read upwards. */
struct mapping_block {
    atomic_uint users;
    size_t capacity;
    struct mapping slots[];
};

/* A change adds at most this many: one mapping in the middle of another. */
enum { GROWTH_MAX = 2 };

void usp_mappings_copy(struct mappings *to, const struct mappings *from)
{
    *to = *from;
    if (to->block)
        to->block->users++;
}

void usp_mappings_free(struct mappings *mappings)
{
    if (mappings->block && !--mappings->block->users) {
        for (size_t i = 0; i < mappings->count; i++)
            usp_mapped_file_release(mappings->first[i].file);
        free(mappings->block);
    }
    *mappings = (struct mappings){0};
}

static bool is_ready_to_change(const struct mappings *mappings)
{
    const struct mapping_block *block = mappings->block;
    if (!block || block->users > 1)
        return false;
    size_t below = mappings->first - block->slots;
    return below >= GROWTH_MAX && block->capacity - below - mappings->count >= GROWTH_MAX;
}

static bool move_to_new_block(struct mappings *mappings)
{
    size_t count = mappings->count, margin = count / 4 + 2 * GROWTH_MAX;
    size_t capacity = count + 2 * margin;
    struct mapping_block *block = malloc(sizeof *block + capacity * sizeof *block->slots);
    if (!block)
        return false;
    atomic_init(&block->users, 1);
    block->capacity = capacity;
    for (size_t i = 0; i < count; i++) {
        block->slots[margin + i] = mappings->first[i];
        mapped_file_retain(mappings->first[i].file);
    }
    usp_mappings_free(mappings);
    *mappings = (struct mappings){block->slots + margin, count, block};
    return true;
}

/* Puts `added` pieces in the place of mappings [from, to), moving the shorter side. */
static void splice_in(struct mappings *mappings, size_t from, size_t to,
                      const struct mapping *pieces, size_t added)
{
    struct mapping *first = mappings->first;
    for (size_t i = 0; i < added; i++)
        mapped_file_retain(pieces[i].file);
    for (size_t i = from; i < to; i++)
        usp_mapped_file_release(first[i].file);

    ptrdiff_t growth = (ptrdiff_t)added - (ptrdiff_t)(to - from);
    size_t above = mappings->count - to;
    if (growth && from < above)
        mappings->first = memmove(first - growth, first, from * sizeof *first);
    else if (growth)
        memmove(first + to + growth, first + to, above * sizeof *first);
    memcpy(mappings->first + from, pieces, added * sizeof *pieces);
    mappings->count += growth;
}

int usp_mappings_replace(struct mappings *mappings, uint64_t start, uint64_t end,
                         const struct mapping *mapping)
{
    if (!is_ready_to_change(mappings) && !move_to_new_block(mappings))
        return -ENOMEM;

    const struct mapping *all = mappings->first;
    const struct mapping *below = sorted_floor(all, mappings->count, sizeof *all, start);
    size_t from = below ? below - all + (below->end <= start) : 0;
    size_t to = from;
    while (to < mappings->count && all[to].start < end)
        to++;

    struct mapping pieces[1 + GROWTH_MAX];
    size_t count = 0;
    if (from < to && all[from].start < start) {
        pieces[count] = all[from];
        pieces[count++].end = start;
    }
    if (mapping)
        pieces[count++] = *mapping;
    if (from < to && all[to - 1].end > end) {
        pieces[count] = all[to - 1];
        pieces[count].offset += end - pieces[count].start;
        pieces[count++].start = end;
    }
    splice_in(mappings, from, to, pieces, count);
    return 0;
}

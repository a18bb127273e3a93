/* Which unit covers an address, and the table of each unit once that has been made. */
#pragma once
#include <stdatomic.h>

#include "lines/entries.h"
#include "lines/table.h"

struct indexed_unit {
    uint64_t start; /* in .debug_info */
    struct unit_table *_Atomic table;
};

/* Only the tables change: each is made, and replaced if a file that it lacked turns up. */
struct unit_index {
    size_t bytes;
    int flaw;
    size_t map_count, unit_count;
    struct pair *map;            /* of intervals, to the unit's number */
    struct indexed_unit units[]; /* in order */
};

/* Each gives null, with the failure noted, if there is no memory. The first indexes the units that
 * .debug_aranges lists. The second reads the roots of all the others, which takes far longer. */
struct unit_index *usp_index_listed(struct draft *draft);
struct unit_index *usp_index_others(struct draft *draft, struct abbreviations *abbreviations,
                                    const struct unit_index *listed);

/* Null if no unit covers the address. */
static inline struct indexed_unit *index_find(struct unit_index *index, uint64_t address)
{
    uint64_t number = intervals_find(index->map, index->map_count, address);
    return number == NO_INTERVAL ? NULL : &index->units[number];
}

/* With its tables. Accepts null. */
void usp_index_free(struct unit_index *index);

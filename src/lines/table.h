/* All that we keep of one unit: its lines, its functions and their names, in one block that needs
 * no section. Its parts never change, so any number of threads may search it. */
#pragma once
#include <errno.h>
#include <stdatomic.h>

#include "lines/files.h"
#include "lines/intervals.h"

/* A place in the source, as one word: the file's number in the unit, the line and the column. */
enum { FILE_BITS = 20, LINE_BITS = 28, COLUMN_BITS = 16, NO_FILE = (1 << FILE_BITS) - 1 };

/* What does not fit is unknown. */
static inline uint64_t position_of(uint64_t file, uint64_t line, uint64_t column)
{
    return MIN(file, NO_FILE) << (LINE_BITS + COLUMN_BITS) |
           (line >> LINE_BITS ? 0 : line) << COLUMN_BITS | (column >> COLUMN_BITS ? 0 : column);
}

#define NO_SCOPE UINT32_MAX

/* A function, or one inlined call. */
struct scope {
    uint64_t call;   /* the position of the call */
    uint32_t caller; /* an earlier scope; NO_SCOPE unless it is inlined */
    uint32_t name;   /* an offset in the text; 0 if it is unknown */
};

enum table_part {
    PART_SEQUENCES, /* a map of intervals, to the first row << 32 | the number of rows */
    PART_ROWS,      /* struct pair: an address and a position */
    PART_SCOPE_MAP, /* a map of intervals, to the innermost scope */
    PART_SCOPES,    /* struct scope */
    PART_FILES,     /* uint32_t: the offset of each path in the text; 0 if it is unknown */
    PART_TEXT,
    PART_COUNT
};

/* A table in the making. Its memory serves one unit after another. */
struct draft {
    struct debug_files *files;
    struct vector parts[PART_COUNT];
    struct intervals intervals;
    struct vector directories, paths; /* program.c's */
    struct vector nesting, origins;   /* scopes.c's */
};

void usp_draft_begin(struct draft *draft, struct debug_files *files);

/* False, with the failure noted, if there is no memory. */
static inline bool draft_add(struct draft *draft, struct vector *vector, const void *item,
                             size_t size)
{
    return vector_add(vector, item, size) || debug_failure(draft->files, -ENOMEM);
}

/* Joins the pieces that are not null or empty with slashes, and gives the result's offset in the
 * text; or 0. */
uint32_t usp_draft_text(struct draft *draft, const char *const *pieces, size_t count);

/* Moves the draft's intervals into one of its maps. */
void usp_draft_map(struct draft *draft, enum table_part part);

size_t usp_draft_bytes(const struct draft *draft);
void usp_draft_free(struct draft *draft);

struct unit_table {
    size_t bytes;
    int flaw;                  /* why it may be incomplete, or 0 */
    atomic_uint era;           /* in which the unit was last read */
    struct unit_table *former; /* the one that it replaced, which a thread may still be searching */
    size_t offsets[PART_COUNT + 1];
};

/* Null, with the failure noted, if there is no memory. */
struct unit_table *usp_table_new(const struct draft *draft);

static inline void table_free(struct unit_table *table)
{
    for (struct unit_table *former; table; table = former) {
        former = table->former;
        sys_unmap(table, table->bytes);
    }
}

/* Steps through the functions at an address, from the innermost. */
struct table_cursor {
    const struct unit_table *table;
    uint64_t position;
    uint32_t scope;
};

/* False if the table knows nothing of the address. */
bool usp_table_find(const struct unit_table *table, uint64_t address, struct table_cursor *cursor);

/* Fills in the name, file, line, column and is_inlined, and moves on to the caller. */
void usp_table_next(struct table_cursor *cursor, struct unspool_source *source);

/* The addresses that an entry covers. */
#pragma once
#include "lines/entries.h"
#include "lines/intervals.h"

struct ranges {
    struct intervals *intervals;
    /* How many more items of lists may be read. Entries may share a list, so without this bound a
     * small file could ask for any amount of time and memory. */
    uint64_t budget;
};

/* A budget that real compilers stay far below, for the entries in so many bytes. */
uint64_t usp_ranges_budget(const struct debug_file *file, uint64_t entry_bytes);

/* Adds a range, unless it is empty or the linker has discarded its code. Says whether it did. */
bool usp_ranges_add(struct intervals *intervals, struct debug_files *files, uint64_t start,
                    uint64_t end, uint64_t value);

/* The same for all of an entry's ranges. */
bool usp_ranges_add_entry(struct ranges *ranges, const struct unit *unit,
                          const struct debug_entry *entry, uint64_t value);

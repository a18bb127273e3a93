/* Finding the FDE for an address. */
#pragma once
#include "dwarf/fde.h"
#include "dwarf/hdr.h"

/* A section of FDEs, and the ways into it. The first that is there is used: the linker's table, our
 * own pairs, or a scan from `hdr.eh_frame`, which takes no memory but reads the whole section. */
struct dwarf_index {
    struct dwarf_section section;
    struct dwarf_hdr hdr;
    const struct pair *pairs;
    size_t pair_count;
};

/* An index that can only scan, from the first of `bytes`. */
static inline struct dwarf_index dwarf_index_of(struct span bytes)
{
    return (struct dwarf_index){.section.bytes = bytes, .hdr.eh_frame = bytes.address};
}

/* Stores up to `capacity` sorted (function start, FDE address) pairs, and returns how many there
 * are: call it with no room to learn the size. */
size_t usp_dwarf_index_build(const struct dwarf_index *index, struct pair *pairs, size_t capacity);

/* The (function start, FDE address) entries of an index that need not scan. */
static inline size_t dwarf_index_count(const struct dwarf_index *index)
{
    return index->hdr.count ? index->hdr.count : index->pair_count;
}

bool usp_dwarf_index_entry(const struct dwarf_index *index, size_t number, struct pair *entry);

/* Returns END_NONE, UNSPOOL_END_NO_INFO or UNSPOOL_END_BAD_INFO. */
enum unspool_end usp_dwarf_index_find(const struct dwarf_index *index, uint64_t address,
                                      struct dwarf_fde *fde);

/* Finding the FDE for an address: by .eh_frame_hdr, by an index of our own, or by a scan.
 * The searches return END_NONE, UNSPOOL_END_NO_INFO or UNSPOOL_END_BAD_INFO. */
#pragma once
#include "common/sort.h"
#include "dwarf/fde.h"

enum { DWARF_GUIDE_SIZE = 256 };

struct dwarf_hdr {
    uint64_t address;  /* of the header; the table's entries count from here */
    uint64_t eh_frame; /* where .eh_frame starts */
    struct span table;
    size_t count; /* 0 if there is no table that can be searched */
    uint8_t encoding;
    /* Null, or DWARF_GUIDE_SIZE zeroed words that searches fill with evenly spaced keys. They lie
     * together, where the table's own are each on a page that a sampler finds cold. */
    _Atomic int32_t *guide;
};

/* `bytes` starts at .eh_frame_hdr. */
bool usp_dwarf_hdr_parse(struct span bytes, struct dwarf_hdr *hdr);

enum unspool_end usp_dwarf_hdr_find(const struct dwarf_hdr *hdr,
                                    const struct dwarf_section *section, uint64_t address,
                                    struct dwarf_fde *fde);

/* Stores up to `capacity` sorted (function start, FDE address) pairs for the records from `first`
 * on, and returns how many there are: call it with no room to learn the size. */
size_t usp_dwarf_index_build(const struct dwarf_section *section, uint64_t first,
                             struct pair *pairs, size_t capacity);

enum unspool_end usp_dwarf_index_find(const struct pair *pairs, size_t count,
                                      const struct dwarf_section *section, uint64_t address,
                                      struct dwarf_fde *fde);

/* Needs no memory, and takes time in proportion to the section. */
enum unspool_end usp_dwarf_scan(const struct dwarf_section *section, uint64_t first,
                                uint64_t address, struct dwarf_fde *fde);

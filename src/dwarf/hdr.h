/* .eh_frame_hdr, and any other table of its kind: (function start, FDE address) entries, in order.
 * The table may lie in our memory, or behind a read function. */
#pragma once
#include "common/end.h"
#include "common/sort.h"
#include "dwarf/pointer.h"

enum { DWARF_GUIDE_SIZE = 256, DWARF_HDR_USUAL = DW_EH_PE_datarel | DW_EH_PE_sdata4 };

struct dwarf_hdr {
    uint64_t code_base, fde_base; /* what an entry's two fields count from, if they are datarel */
    uint64_t eh_frame;            /* where .eh_frame starts */
    struct span table;            /* with `read`, only its address is set */
    size_t count;                 /* 0 if there is no table that can be searched */
    uint8_t encoding;
    uint32_t first_start; /* the first field of a usual table in our memory, as it is stored */
    /* Null, or DWARF_GUIDE_SIZE zeroed words that searches fill with evenly spaced keys. They lie
     * together, where the table's own are each on a page that a sampler finds cold. */
    _Atomic uint32_t *guide;
    unspool_read_fn *read;
    void *arg;
};

/* `bytes` starts at .eh_frame_hdr. */
bool usp_dwarf_hdr_parse(struct span bytes, struct dwarf_hdr *hdr);

/* For a header of at most `size` bytes that `read` supplies. Returns END_NONE,
 * UNSPOOL_END_UNREADABLE or UNSPOOL_END_BAD_INFO. */
enum unspool_end usp_dwarf_hdr_open(struct dwarf_hdr *hdr, unspool_read_fn *read, void *arg,
                                    uint64_t address, uint64_t size);

/* The size of an entry; 0 if entries vary, and so cannot be searched. */
size_t usp_dwarf_hdr_entry_size(uint8_t encoding);

/* False if the entry cannot be read. */
bool usp_dwarf_hdr_entry(const struct dwarf_hdr *hdr, size_t index, struct pair *entry);

/* The only entry whose FDE can cover `address`, in a table that is not empty; the entry after it,
 * or else the first, is the next to start. False if the table cannot be read. */
bool usp_dwarf_hdr_search(const struct dwarf_hdr *hdr, uint64_t address, size_t *index,
                          struct pair *entry);

/* The highest FDE address of a usual table in our memory. */
uint64_t usp_dwarf_hdr_last_fde(const struct dwarf_hdr *hdr);

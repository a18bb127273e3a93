#include "dwarf/index.h"

#include "common/cold.h"

static bool covers(const struct dwarf_fde *fde, uint64_t address)
{
    return address >= fde->start && address < fde->end;
}

/* Linkers leave the FDEs of discarded functions behind, at address 0. */
static bool is_live(const struct dwarf_fde *fde)
{
    return fde->start && fde->start < fde->end;
}

size_t usp_dwarf_index_build(const struct dwarf_index *index, struct pair *pairs, size_t capacity)
{
    size_t count = 0;
    struct dwarf_fde fde;
    for (uint64_t next = index->hdr.eh_frame; !usp_dwarf_fde_next(&index->section, &next, &fde);) {
        if (!is_live(&fde))
            continue;
        if (count < capacity)
            pairs[count] = (struct pair){fde.start, fde.fde_record.address};
        count++;
    }
    usp_sort_pairs(pairs, MIN(count, capacity));
    return count;
}

bool usp_dwarf_index_entry(const struct dwarf_index *index, size_t number, struct pair *entry)
{
    if (index->hdr.count)
        return usp_dwarf_hdr_entry(&index->hdr, number, entry);
    *entry = index->pairs[number];
    return true;
}

/* A broken chain of records is no error: without a terminator, they end where other data begins. */
static NOINLINE enum unspool_end scan(const struct dwarf_index *index, uint64_t address,
                                      struct dwarf_fde *fde)
{
    for (uint64_t next = index->hdr.eh_frame; !usp_dwarf_fde_next(&index->section, &next, fde);)
        if (is_live(fde) && covers(fde, address))
            return END_NONE;
    return UNSPOOL_END_NO_INFO;
}

DWARF_PATH enum unspool_end usp_dwarf_index_find(const struct dwarf_index *index, uint64_t address,
                                                 struct dwarf_fde *fde)
{
    struct pair entry;
    const struct pair *found = &entry;
    if (likely(index->hdr.count)) {
        /* The linker merges CIEs, so the one that the FDE will name is likely among the first. */
        __builtin_prefetch(span_from(index->section.bytes, index->hdr.eh_frame).data);
        size_t number;
        if (!usp_dwarf_hdr_search(&index->hdr, address, &number, &entry))
            return UNSPOOL_END_BAD_INFO;
    } else if (!index->pairs) {
        return scan(index, address, fde);
    } else if (!(found = pairs_floor(index->pairs, index->pair_count, address))) {
        return UNSPOOL_END_NO_INFO;
    }
    if (!usp_dwarf_fde_at(&index->section, found->value, fde))
        return UNSPOOL_END_BAD_INFO;
    return covers(fde, address) ? END_NONE : UNSPOOL_END_NO_INFO;
}

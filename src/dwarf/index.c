#include "dwarf/index.h"

#include <stdatomic.h>

enum { USUAL_ENCODING = DW_EH_PE_datarel | DW_EH_PE_sdata4 };

/* The size of a table entry, or 0 if entries vary and so cannot be searched. */
static size_t entry_size(uint8_t encoding)
{
    if (encoding & DW_EH_PE_indirect || (encoding & DW_EH_PE_BASE) == DW_EH_PE_aligned)
        return 0;
    switch (encoding & DW_EH_PE_FORMAT & ~DW_EH_PE_signed) {
    case DW_EH_PE_udata2:
        return 4;
    case DW_EH_PE_udata4:
        return 8;
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
        return 16;
    default:
        return 0;
    }
}

MISS_PATH bool usp_dwarf_hdr_parse(struct span bytes, struct dwarf_hdr *hdr)
{
    struct reader reader = {.rest = bytes};
    struct dwarf_bases bases = {.data = bytes.address};
    uint8_t version = reader_byte(&reader);
    uint8_t pointer_encoding = reader_byte(&reader);
    uint8_t count_encoding = reader_byte(&reader);
    hdr->encoding = reader_byte(&reader);
    hdr->address = bytes.address;
    hdr->eh_frame = usp_dwarf_pointer(&reader, pointer_encoding, &bases);
    hdr->count = 0;
    hdr->guide = NULL;
    hdr->table = (struct span){0};
    if (reader.failed || version != 1)
        return false;

    size_t size = entry_size(hdr->encoding);
    uint64_t count = usp_dwarf_pointer(&reader, count_encoding, &bases);
    if (size && count <= UINT32_MAX && count * size <= reader.rest.size) {
        hdr->count = count;
        hdr->table = reader_span(&reader, count * size);
    }
    return true;
}

static int64_t usual_field(const uint8_t *field)
{
    int32_t offset;
    memcpy(&offset, field, sizeof offset);
    return offset;
}

static size_t guide_entry(const struct dwarf_hdr *hdr, size_t part)
{
    return part * hdr->count / DWARF_GUIDE_SIZE;
}

/* The part of the table that holds `wanted`. Racing searches store the same keys. */
static ALWAYS_INLINE size_t search_guide(const struct dwarf_hdr *hdr, int64_t wanted)
{
    size_t part = 0;
#pragma GCC unroll 1
    for (size_t half = DWARF_GUIDE_SIZE / 2; half; half /= 2) {
        int64_t key = atomic_load_explicit(&hdr->guide[part + half], memory_order_relaxed);
        if (unlikely(!key)) {
            key = usual_field(hdr->table.data + 8 * guide_entry(hdr, part + half));
            atomic_store_explicit(&hdr->guide[part + half], key, memory_order_relaxed);
        }
        part = choose(key <= wanted, part + half, part);
    }
    return part;
}

/* The FDE address of the last entry that starts at or before `address`, or else of the first. */
static ALWAYS_INLINE uint64_t search_usual(const struct dwarf_hdr *hdr, uint64_t address)
{
    int64_t wanted = (int64_t)(address - hdr->address);
    const uint8_t *entry = hdr->table.data;
    size_t count = hdr->count;
    if (hdr->guide && count >= DWARF_GUIDE_SIZE) {
        size_t part = search_guide(hdr, wanted);
        entry += 8 * guide_entry(hdr, part);
        count = guide_entry(hdr, part + 1) - guide_entry(hdr, part);
    }
    while (count > 1) {
        /* Every entry that the next three rounds may load, so that the waits overlap. */
        for (size_t i = 1; count > 8 && i < 8; i++)
            __builtin_prefetch(entry + 8 * (count * i / 8));
        for (int round = 0; round < 3; round++) {
            size_t half = count / 2;
            entry += choose(usual_field(entry + 8 * half) <= wanted, 8 * half, 0);
            count -= half;
        }
    }
    return hdr->address + usual_field(entry + 4);
}

static uint64_t any_field(const struct dwarf_hdr *hdr, size_t index)
{
    uint64_t address = hdr->table.address + index * (entry_size(hdr->encoding) / 2);
    struct reader reader = {.rest = span_from(hdr->table, address)};
    return usp_dwarf_pointer(&reader, hdr->encoding, &(struct dwarf_bases){.data = hdr->address});
}

static NOINLINE uint64_t search_any(const struct dwarf_hdr *hdr, uint64_t address)
{
    size_t entry = 0;
    for (size_t count = hdr->count; count > 1; count -= count / 2)
        if (any_field(hdr, 2 * (entry + count / 2)) <= address)
            entry += count / 2;
    return any_field(hdr, 2 * entry + 1);
}

static bool covers(const struct dwarf_fde *fde, uint64_t address)
{
    return address >= fde->start && address < fde->end;
}

static ALWAYS_INLINE enum unspool_end try_fde(const struct dwarf_section *section,
                                              uint64_t fde_address, uint64_t address,
                                              struct dwarf_fde *fde)
{
    if (!usp_dwarf_fde_at(section, fde_address, fde))
        return UNSPOOL_END_BAD_INFO;
    return covers(fde, address) ? END_NONE : UNSPOOL_END_NO_INFO;
}

MISS_PATH enum unspool_end usp_dwarf_hdr_find(const struct dwarf_hdr *hdr,
                                              const struct dwarf_section *section, uint64_t address,
                                              struct dwarf_fde *fde)
{
    if (!hdr->count)
        return UNSPOOL_END_NO_INFO;
    /* The linker merges CIEs, so the one that the FDE will name is likely among the first. */
    __builtin_prefetch(span_from(section->bytes, hdr->eh_frame).data);
    uint64_t found = likely(hdr->encoding == USUAL_ENCODING) ? search_usual(hdr, address)
                                                             : search_any(hdr, address);
    return try_fde(section, found, address, fde);
}

/* Linkers leave the FDEs of discarded functions behind, at address 0. */
static bool is_live(const struct dwarf_fde *fde)
{
    return fde->start && fde->start < fde->end;
}

size_t usp_dwarf_index_build(const struct dwarf_section *section, uint64_t first,
                             struct pair *pairs, size_t capacity)
{
    size_t count = 0;
    struct dwarf_fde fde;
    while (!usp_dwarf_fde_next(section, &first, &fde)) {
        if (!is_live(&fde))
            continue;
        if (count < capacity)
            pairs[count] = (struct pair){fde.start, fde.fde_record.address};
        count++;
    }
    usp_sort_pairs(pairs, MIN(count, capacity));
    return count;
}

enum unspool_end usp_dwarf_index_find(const struct pair *pairs, size_t count,
                                      const struct dwarf_section *section, uint64_t address,
                                      struct dwarf_fde *fde)
{
    const struct pair *found = pairs_floor(pairs, count, address);
    return found ? try_fde(section, found->value, address, fde) : UNSPOOL_END_NO_INFO;
}

enum unspool_end usp_dwarf_scan(const struct dwarf_section *section, uint64_t first,
                                uint64_t address, struct dwarf_fde *fde)
{
    enum unspool_end end;
    do
        end = usp_dwarf_fde_next(section, &first, fde);
    while (!end && !(is_live(fde) && covers(fde, address)));
    return end;
}

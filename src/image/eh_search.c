#include "image/eh_search.h"

#include "common/checked.h"
#include "dwarf/fde.h"

enum { CIE_BYTES_MIN = 16, CIE_BYTES_MAX = 256 };

/* A short length, the id 0, version 1 or 3, and an augmentation that starts with 'z'. */
static bool looks_like_cie(const uint8_t *bytes)
{
    if (peek((uint64_t)bytes) - (CIE_BYTES_MIN - 4) > CIE_BYTES_MAX)
        return false;
    uint16_t start = peek((uint64_t)bytes + 8);
    return start == ('z' << 8 | 1) || start == ('z' << 8 | 3);
}

/* Follows the records that start `bytes`, and returns how many bytes they take. */
static size_t follow_chain(struct span bytes, struct frame_chain *best)
{
    const struct dwarf_section section = {.bytes = bytes};
    struct dwarf_record record;
    struct dwarf_fde fde;
    size_t size = 0, fde_count = 0;

    for (;; size += record.size) {
        struct span rest = span_from(bytes, bytes.address + size);
        if (!usp_dwarf_record(&section, rest, &record) || record.kind == DWARF_TERMINATOR ||
            record.size > rest.size)
            break;
        if (record.kind == DWARF_CIE)
            continue;
        if (record.cie_address - bytes.address >= size)
            break;
        fde_count += usp_dwarf_fde_at(&section, rest.address, &fde) &&
                     fde.start >= best->code_start && fde.end <= best->code_end;
    }
    if (fde_count > best->fde_count) {
        best->fde_count = fde_count;
        best->found = (struct span){bytes.data, size, bytes.address};
    }
    return size;
}

void usp_eh_search(struct span segment, struct frame_chain *best)
{
    for (size_t at = -segment.address & 3; at + CIE_BYTES_MIN <= segment.size; at += 4)
        if (unlikely(looks_like_cie(segment.data + at)))
            at +=
                MAX(follow_chain(span_from(segment, segment.address + at), best) & ~(size_t)3, 4) -
                4;
}

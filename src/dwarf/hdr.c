/* lld 14 sorts a table's offsets as if they were unsigned, so code above the header comes before
 * code below it. Either order is ascending when counted from the first entry, modulo the size of a
 * field, and that is how every search here compares. */
#include "dwarf/hdr.h"

#include <stdatomic.h>

#include "common/cold.h"
#include "common/host.h"

size_t usp_dwarf_hdr_entry_size(uint8_t encoding)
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

/* `head` has the first of the header's `size` bytes. */
static enum unspool_end parse(struct span head, uint64_t size, struct dwarf_hdr *hdr)
{
    struct reader reader = {.rest = head};
    struct dwarf_bases bases = {.data = head.address};
    *hdr = (struct dwarf_hdr){.code_base = head.address, .fde_base = head.address};
    uint8_t version = reader_byte(&reader);
    uint8_t pointer_encoding = reader_byte(&reader);
    uint8_t count_encoding = reader_byte(&reader);
    hdr->encoding = reader_byte(&reader);
    if (reader.failed)
        return UNSPOOL_END_UNREADABLE;
    hdr->eh_frame = usp_dwarf_pointer(&reader, pointer_encoding, &bases);
    if (reader.failed || version != 1)
        return UNSPOOL_END_BAD_INFO;

    uint64_t count = usp_dwarf_pointer(&reader, count_encoding, &bases);
    uint64_t table_size = count * usp_dwarf_hdr_entry_size(hdr->encoding);
    if (table_size && count <= UINT32_MAX &&
        table_size <= size - (reader.rest.address - head.address)) {
        hdr->count = count;
        hdr->table = (struct span){reader.rest.data, table_size, reader.rest.address};
    }
    return END_NONE;
}

bool usp_dwarf_hdr_parse(struct span bytes, struct dwarf_hdr *hdr)
{
    if (parse(bytes, bytes.size, hdr))
        return false;
    if (hdr->count)
        memcpy(&hdr->first_start, hdr->table.data, sizeof hdr->first_start);
    return true;
}

enum unspool_end usp_dwarf_hdr_open(struct dwarf_hdr *hdr, unspool_read_fn *read, void *arg,
                                    uint64_t address, uint64_t size)
{
    uint8_t head[4 + 2 * sizeof(uint64_t)];
    size_t count = read(arg, address, head, MIN(size, sizeof head));
    enum unspool_end end = parse((struct span){head, count, address}, size, hdr);
    hdr->table = (struct span){.address = hdr->table.address};
    hdr->read = read;
    hdr->arg = arg;
    return end;
}

/* Field 2n is the start of entry n, and the next field its FDE. */
static bool read_field(const struct dwarf_hdr *hdr, size_t number, uint64_t *value)
{
    uint8_t copy[sizeof *value];
    size_t size = usp_dwarf_hdr_entry_size(hdr->encoding) / 2;
    uint64_t address = hdr->table.address + number * size;
    struct reader reader = {.rest = span_from(hdr->table, address)};
    if (hdr->read)
        reader.rest = (struct span){copy, hdr->read(hdr->arg, address, copy, size), address};
    /* The base is added here, because an offset of 0 is no null pointer. */
    bool is_offset = (hdr->encoding & DW_EH_PE_BASE) == DW_EH_PE_datarel;
    *value = usp_dwarf_pointer(&reader, hdr->encoding, &(struct dwarf_bases){0});
    if (is_offset)
        *value += number % 2 ? hdr->fde_base : hdr->code_base;
    return !reader.failed;
}

bool usp_dwarf_hdr_entry(const struct dwarf_hdr *hdr, size_t index, struct pair *entry)
{
    return read_field(hdr, 2 * index, &entry->key) && read_field(hdr, 2 * index + 1, &entry->value);
}

static NOINLINE bool search_any(const struct dwarf_hdr *hdr, uint64_t address, size_t *index,
                                struct pair *entry)
{
    uint64_t mask = usp_dwarf_hdr_entry_size(hdr->encoding) == 8 ? UINT32_MAX : UINT64_MAX;
    uint64_t first, start;
    if (!read_field(hdr, 0, &first))
        return false;
    *index = 0;
    for (size_t count = hdr->count; count > 1; count -= count / 2) {
        if (!read_field(hdr, 2 * (*index + count / 2), &start))
            return false;
        if (((start - first) & mask) <= ((address - first) & mask))
            *index += count / 2;
    }
    return usp_dwarf_hdr_entry(hdr, *index, entry);
}

/* ---- The table that linkers write, in our memory: a cold sample waits for each of its lines ----
 */

static int32_t usual_field(const uint8_t *field)
{
    int32_t offset;
    memcpy(&offset, field, sizeof offset);
    return offset;
}

static uint32_t usual_key(const struct dwarf_hdr *hdr, const uint8_t *entry)
{
    return (uint32_t)usual_field(entry) - hdr->first_start;
}

static size_t guide_entry(const struct dwarf_hdr *hdr, size_t stretch)
{
    return stretch * hdr->count / DWARF_GUIDE_SIZE;
}

/* The stretch of the table that holds `wanted`. Racing searches store the same keys, so
 * they need no order. */
static ALWAYS_INLINE size_t search_guide(const struct dwarf_hdr *hdr, uint32_t wanted)
{
    size_t stretch = 0;
#pragma GCC unroll 1
    for (size_t half = DWARF_GUIDE_SIZE / 2; half; half /= 2) {
        uint32_t key = atomic_load_explicit(&hdr->guide[stretch + half], memory_order_relaxed);
        if (unlikely(!key)) {
            key = usual_key(hdr, hdr->table.data + 8 * guide_entry(hdr, stretch + half));
            atomic_store_explicit(&hdr->guide[stretch + half], key, memory_order_relaxed);
        }
        stretch = choose(key <= wanted, stretch + half, stretch);
    }
    return stretch;
}

MISS_PATH bool usp_dwarf_hdr_search(const struct dwarf_hdr *hdr, uint64_t address, size_t *index,
                                    struct pair *entry)
{
    if (unlikely(hdr->encoding != DWARF_HDR_USUAL || hdr->read))
        return search_any(hdr, address, index, entry);
    uint32_t wanted = address - hdr->code_base - hdr->first_start;
    const uint8_t *at = hdr->table.data;
    size_t count = hdr->count;
    if (hdr->guide && count >= DWARF_GUIDE_SIZE) {
        size_t stretch = search_guide(hdr, wanted);
        at += 8 * guide_entry(hdr, stretch);
        count = guide_entry(hdr, stretch + 1) - guide_entry(hdr, stretch);
    }
    while (count > 1) {
        /* Every entry that the next three rounds may load, so that the waits overlap. */
        for (size_t i = 1; count > 8 && i < 8; i++)
            __builtin_prefetch(at + 8 * (count * i / 8));
        for (int round = 0; round < 3; round++) {
            size_t half = count / 2;
            at += choose(usual_key(hdr, at + 8 * half) <= wanted, 8 * half, 0);
            count -= half;
        }
    }
    *index = (at - hdr->table.data) / 8;
    *entry = (struct pair){hdr->code_base + usual_field(at), hdr->fde_base + usual_field(at + 4)};
    return true;
}

uint64_t usp_dwarf_hdr_last_fde(const struct dwarf_hdr *hdr)
{
    int32_t last = INT32_MIN;
    for (size_t i = 0; i < hdr->count; i++)
        last = MAX(last, usual_field(hdr->table.data + 8 * i + 4));
    return hdr->fde_base + last;
}

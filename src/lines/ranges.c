#include "lines/ranges.h"

#include <errno.h>

enum { ITEM_BYTES_MAX = 40 };

uint64_t usp_ranges_budget(const struct debug_file *file, uint64_t entry_bytes)
{
    return 4 * entry_bytes + debug_size(&file->files->main, DEBUG_RANGES) +
           debug_size(file, DEBUG_RNGLISTS);
}

bool usp_ranges_add(struct intervals *intervals, struct debug_files *files, uint64_t start,
                    uint64_t end, uint64_t value)
{
    return start < end && debug_is_code(files, start) &&
           (intervals_add(intervals, start, end, value) || debug_failure(files, -ENOMEM));
}

/* Before DWARF 5. A split unit's lists stay in the main file. */
static bool add_old_list(struct ranges *ranges, const struct unit *unit, uint64_t offset,
                         uint64_t value)
{
    struct debug_files *files = unit->file->files;
    size_t size = unit->format.address_size;
    bool has_any = false;
    for (uint64_t base = unit->base_address; ranges->budget; offset += 2 * size, ranges->budget--) {
        struct reader reader = debug_reader(&files->main, DEBUG_RANGES, offset, 2 * size);
        uint64_t start = read_sized(&reader, size), end = read_sized(&reader, size);
        if (reader.failed)
            break;
        if (!start && !end)
            return has_any;
        if (start == (size == 4 ? UINT32_MAX : UINT64_MAX))
            base = end;
        else
            has_any |= usp_ranges_add(ranges->intervals, files, base + start, base + end, value);
    }
    debug_flaw(files, -UNSPOOL_EDWARF);
    return has_any;
}

static uint64_t read_address(struct reader *reader, const struct unit *unit, bool is_index)
{
    uint64_t address;
    if (!is_index)
        return read_sized(reader, unit->format.address_size);
    if (!usp_unit_address(unit, (struct value){VALUE_ADDRESS_INDEX, reader_uleb(reader)}, &address))
        reader_fail(reader);
    return address;
}

static bool add_list(struct ranges *ranges, const struct unit *unit, uint64_t offset,
                     uint64_t value)
{
    struct debug_files *files = unit->file->files;
    bool has_any = false, is_base_discarded = false;
    for (uint64_t base = unit->base_address; ranges->budget; ranges->budget--) {
        struct reader reader = debug_reader(unit->file, DEBUG_RNGLISTS, offset, ITEM_BYTES_MAX);
        uint8_t kind = reader_byte(&reader);
        bool is_index = kind < DW_RLE_offset_pair;
        uint64_t start = 0, end = 0;
        if (kind == DW_RLE_offset_pair) {
            start = base + reader_uleb(&reader);
            end = base + reader_uleb(&reader);
            end = is_base_discarded ? 0 : end;
        } else if (kind == DW_RLE_base_address || kind == DW_RLE_base_addressx) {
            base = read_address(&reader, unit, is_index);
            is_base_discarded = !debug_is_code(files, base);
        } else if (kind == DW_RLE_start_end || kind == DW_RLE_startx_endx) {
            start = read_address(&reader, unit, is_index);
            end = read_address(&reader, unit, is_index);
        } else if (kind == DW_RLE_start_length || kind == DW_RLE_startx_length) {
            start = read_address(&reader, unit, is_index);
            end = start + reader_uleb(&reader);
        } else if (kind == DW_RLE_end_of_list && !reader.failed) {
            return has_any;
        } else {
            break;
        }
        if (reader.failed)
            break;
        has_any |= usp_ranges_add(ranges->intervals, files, start, end, value);
        offset = reader.rest.address;
    }
    debug_flaw(files, -UNSPOOL_EDWARF);
    return has_any;
}

bool usp_ranges_add_entry(struct ranges *ranges, const struct unit *unit,
                          const struct debug_entry *entry, uint64_t value)
{
    struct value list = entry_value(entry, FIELD_RANGES), high = entry_value(entry, FIELD_HIGH);
    if (list.kind == VALUE_NUMBER)
        return (unit->format.version < 5 ? add_old_list : add_list)(
            ranges, unit, unit->ranges_base + list.number, value);
    if (list.kind == VALUE_LIST_INDEX) {
        size_t size = unit->format.offset_size;
        struct reader reader =
            debug_reader(unit->file, DEBUG_RNGLISTS, unit->lists_base + list.number * size, size);
        uint64_t offset = unit->lists_base + read_sized(&reader, size);
        return reader.failed ? debug_flaw(unit->file->files, -UNSPOOL_EDWARF)
                             : add_list(ranges, unit, offset, value);
    }

    uint64_t start, end;
    if (!usp_unit_address(unit, entry_value(entry, FIELD_LOW), &start))
        return false;
    if (high.kind == VALUE_NUMBER)
        end = start + high.number;
    else if (!usp_unit_address(unit, high, &end))
        return false;
    return usp_ranges_add(ranges->intervals, unit->file->files, start, end, value);
}

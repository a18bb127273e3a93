#include "lines/entries.h"

#include <errno.h>

#include "common/hash.h"
#include "common/sort.h"

enum {
    HEADER_BYTES_MAX = 40,
    ABBREVIATION_BYTES_MAX = 1024,
    UNIT_ABBREVIATIONS_MAX = 1 << 16,
    ABBREVIATIONS_MAX = 1 << 22,
};

/* ---- Abbreviations ---- */

struct attribute {
    uint64_t name, form, constant;
};

/* False at the end of the list. */
static ALWAYS_INLINE bool next_attribute(struct reader *reader, struct attribute *attribute)
{
    attribute->name = reader_uleb(reader);
    attribute->form = reader_uleb(reader);
    attribute->constant = attribute->form == DW_FORM_implicit_const ? reader_sleb(reader) : 0;
    return attribute->name;
}

static struct abbreviation read_abbreviation(struct reader *reader, uint64_t code,
                                             struct format format)
{
    struct abbreviation abbreviation = {.code = code};
    uint64_t tag = reader_uleb(reader), size = 0;
    abbreviation.tag = MIN(tag, UINT16_MAX);
    abbreviation.has_children = reader_byte(reader);
    abbreviation.attributes = reader->rest.data;
    for (struct attribute attribute; next_attribute(reader, &attribute);) {
        unsigned bytes = form_of(attribute.form, format).size;
        size += bytes == SIZE_NOTHING ? 0 : bytes && bytes <= 16 ? bytes : SIZE_VARIES;
        abbreviation.has_code |= attribute.name == DW_AT_low_pc || attribute.name == DW_AT_ranges;
    }
    abbreviation.attributes_size = reader->rest.data - abbreviation.attributes;
    abbreviation.entry_size = MIN(size, SIZE_VARIES);
    return abbreviation;
}

static bool parse_table(struct unit *unit, uint64_t offset)
{
    struct vector *all = &unit->abbreviations->all;
    unit->table.first = VECTOR_COUNT(*all, struct abbreviation);
    while (unit->table.count < UNIT_ABBREVIATIONS_MAX && unit->table.first < ABBREVIATIONS_MAX) {
        struct reader reader =
            debug_reader(unit->file, DEBUG_ABBREV, offset, ABBREVIATION_BYTES_MAX);
        uint64_t code = reader_uleb(&reader);
        if (!code)
            return unit->table.count;
        struct abbreviation abbreviation = read_abbreviation(&reader, code, unit->format);
        if (reader.failed)
            break;
        if (!vector_add(all, &abbreviation, sizeof abbreviation))
            return debug_failure(unit->file->files, -ENOMEM);
        unit->table.count++;
        offset = reader.rest.address;
    }
    return false;
}

static bool load_table(struct unit *unit, uint64_t offset)
{
    const uint8_t *bytes = debug_reader(unit->file, DEBUG_ABBREV, offset, 1).rest.data;
    struct abbreviations *abbreviations = unit->abbreviations;
    struct abbreviation_table *recent =
        &abbreviations->recent[hash_word(0, offset) % COUNT_OF(abbreviations->recent)];
    if (bytes && recent->bytes == bytes &&
        !memcmp(&recent->format, &unit->format, sizeof unit->format)) {
        unit->table = *recent;
        return true;
    }
    unit->table = (struct abbreviation_table){bytes, unit->format, 0, 0};
    if (!parse_table(unit, offset))
        return false;
    *recent = unit->table;
    return true;
}

const struct abbreviation *usp_unit_search_abbreviation(const struct unit *unit, uint64_t code)
{
    for (uint32_t i = 0; i < unit->table.count; i++) {
        const struct abbreviation *abbreviation =
            VECTOR_AT(unit->abbreviations->all, struct abbreviation, unit->table.first + i);
        if (abbreviation->code == code)
            return abbreviation;
    }
    return NULL;
}

/* ---- Entries ---- */

static enum field field_of(uint64_t attribute)
{
    switch (attribute) {
    case DW_AT_name:
        return FIELD_NAME;
    case DW_AT_linkage_name:
    case DW_AT_MIPS_linkage_name:
        return FIELD_LINKAGE_NAME;
    case DW_AT_abstract_origin:
    case DW_AT_specification:
        return FIELD_ORIGIN;
    case DW_AT_low_pc:
        return FIELD_LOW;
    case DW_AT_high_pc:
        return FIELD_HIGH;
    case DW_AT_ranges:
        return FIELD_RANGES;
    case DW_AT_call_file:
        return FIELD_CALL_FILE;
    case DW_AT_call_line:
        return FIELD_CALL_LINE;
    case DW_AT_call_column:
        return FIELD_CALL_COLUMN;
    case DW_AT_stmt_list:
        return FIELD_LINES;
    case DW_AT_comp_dir:
        return FIELD_DIRECTORY;
    case DW_AT_str_offsets_base:
        return FIELD_STRINGS_BASE;
    case DW_AT_addr_base:
    case DW_AT_GNU_addr_base:
        return FIELD_ADDRESSES_BASE;
    case DW_AT_rnglists_base:
        return FIELD_LISTS_BASE;
    case DW_AT_GNU_ranges_base:
        return FIELD_SPLIT_RANGES_BASE;
    case DW_AT_dwo_name:
    case DW_AT_GNU_dwo_name:
        return FIELD_SPLIT_NAME;
    case DW_AT_GNU_dwo_id:
        return FIELD_SPLIT_ID;
    default:
        return FIELD_OTHER;
    }
}

static struct reader attributes_of(const struct abbreviation *abbreviation)
{
    return (struct reader){{abbreviation->attributes, abbreviation->attributes_size, 0}, false};
}

void usp_entry_read(struct debug_entry *entry, const struct unit *unit,
                    const struct abbreviation *abbreviation, struct reader *reader)
{
    struct reader attributes = attributes_of(abbreviation), values = *reader;
    memset(entry->kinds, VALUE_NONE, sizeof entry->kinds);
    for (struct attribute attribute; next_attribute(&attributes, &attribute);) {
        struct value value = read_value(&values, attribute.form, unit->format);
        enum field field = field_of(attribute.name);
        if (attribute.name == DW_AT_specification && entry->kinds[FIELD_ORIGIN])
            continue;
        entry->kinds[field] = value.kind;
        entry->numbers[field] = value.number | attribute.constant;
    }
    *reader = values;
}

void usp_entry_skip(const struct unit *unit, const struct abbreviation *abbreviation,
                    struct reader *reader)
{
    struct reader attributes = attributes_of(abbreviation), values = *reader;
    for (struct attribute attribute; next_attribute(&attributes, &attribute);)
        read_value(&values, attribute.form, unit->format);
    *reader = values;
}

uint64_t usp_entry_read_at(struct debug_entry *entry, const struct unit *unit, uint64_t offset)
{
    /* Few entries are longer, and the rest of the unit may not have been read. */
    enum { USUAL_BYTES = 512 };
    uint64_t rest = offset < unit->end ? unit->end - offset : 0;
    for (uint64_t size = MIN(rest, USUAL_BYTES);; size = rest) {
        struct reader reader = debug_reader(unit->file, DEBUG_INFO, offset, size);
        const struct abbreviation *abbreviation = unit_abbreviation(unit, reader_uleb(&reader));
        if (abbreviation)
            usp_entry_read(entry, unit, abbreviation, &reader);
        if (abbreviation && !reader.failed)
            return reader.rest.address;
        if (!abbreviation || size == rest)
            return debug_flaw(unit->file->files, -UNSPOOL_EDWARF);
    }
}

/* ---- Values that lie elsewhere ---- */

static bool read_item(struct debug_file *file, enum debug_section section, uint64_t base,
                      uint64_t index, size_t size, uint64_t *item)
{
    struct reader reader = debug_reader(file, section, base + index * size, size);
    *item = read_sized(&reader, size);
    return !reader.failed || debug_flaw(file->files, -UNSPOOL_EDWARF);
}

const char *usp_unit_string(const struct unit *unit, struct value value)
{
    struct debug_file *file = unit->file;
    switch (value.kind) {
    case VALUE_TEXT:
        return (const char *)value.number;
    case VALUE_STRING_INDEX:
        if (!read_item(file, DEBUG_STR_OFFSETS, unit->strings_base, value.number,
                       unit->format.offset_size, &value.number))
            return NULL;
        break;
    case VALUE_SHARED_STRING:
        file = usp_debug_shared(file->files);
        break;
    case VALUE_STRING:
    case VALUE_LINE_STRING:
        break;
    default:
        return NULL;
    }
    enum debug_section section = value.kind == VALUE_LINE_STRING ? DEBUG_LINE_STR : DEBUG_STR;
    return file ? usp_debug_string(file, section, value.number) : NULL;
}

bool usp_unit_address(const struct unit *unit, struct value value, uint64_t *address)
{
    *address = value.number;
    if (value.kind != VALUE_ADDRESS_INDEX)
        return value.kind == VALUE_ADDRESS;
    return read_item(&unit->file->files->main, DEBUG_ADDR, unit->addresses_base, value.number,
                     unit->format.address_size, address);
}

/* ---- Units ---- */

uint64_t usp_unit_end(struct debug_file *file, uint64_t start)
{
    struct reader reader = debug_reader(file, DEBUG_INFO, start, HEADER_BYTES_MAX);
    uint8_t offset_size;
    uint64_t length = read_length(&reader, &offset_size);
    if (reader.failed || length > debug_size(file, DEBUG_INFO) - reader.rest.address)
        return start != debug_size(file, DEBUG_INFO) && debug_flaw(file->files, -UNSPOOL_EDWARF);
    return reader.rest.address + length;
}

/* Returns where the root starts, or 0. */
static uint64_t read_header(struct unit *unit, uint64_t *abbrev_offset)
{
    struct format *format = &unit->format;
    struct reader reader = debug_reader(unit->file, DEBUG_INFO, unit->start, HEADER_BYTES_MAX);
    read_length(&reader, &format->offset_size);
    uint64_t version = reader_uint(&reader, 2);
    format->version = version;
    unit->type = version < 5 ? DW_UT_compile : reader_byte(&reader);
    if (version >= 5)
        format->address_size = reader_byte(&reader);
    *abbrev_offset = read_sized(&reader, format->offset_size);
    if (version < 5)
        format->address_size = reader_byte(&reader);

    if (unit->type == DW_UT_skeleton || unit->type == DW_UT_split_compile)
        unit->split_id = reader_uint(&reader, 8);
    else if (unit->type == DW_UT_type || unit->type == DW_UT_split_type)
        reader_span(&reader, 8 + format->offset_size);
    bool is_known =
        version >= 2 && version <= 5 && (format->address_size == 8 || format->address_size == 4);
    return is_known && !reader.failed ? reader.rest.address : 0;
}

bool usp_unit_open(struct unit *unit, struct debug_file *file, struct abbreviations *abbreviations,
                   struct unit_place place)
{
    *unit = (struct unit){.file = file,
                          .abbreviations = abbreviations,
                          .start = place.info,
                          .end = usp_unit_end(file, place.info)};
    uint64_t abbrev_offset, root = read_header(unit, &abbrev_offset);
    if (!root || !load_table(unit, place.abbrev + abbrev_offset) ||
        !(unit->children = usp_entry_read_at(&unit->root, unit, root))) {
        unit->end = 0;
        return debug_flaw(file->files, -UNSPOOL_EDWARF);
    }

    if (unit->format.version < 5)
        unit->split_id = entry_value(&unit->root, FIELD_SPLIT_ID).number;
    unit->strings_base = entry_value(&unit->root, FIELD_STRINGS_BASE).number;
    unit->addresses_base = entry_value(&unit->root, FIELD_ADDRESSES_BASE).number;
    unit->lists_base = entry_value(&unit->root, FIELD_LISTS_BASE).number;
    if (file == &file->files->package || file == &file->files->split) {
        /* A split unit states no bases: its tables follow the headers of its own parts. */
        uint64_t length_size = unit->format.offset_size == 4 ? 4 : 12;
        unit->strings_base = place.str_offsets + (unit->format.version < 5 ? 0 : length_size + 4);
        unit->lists_base = place.rnglists + length_size + 8;
        unit->ranges_base = place.rnglists;
    } else if (!usp_unit_address(unit, entry_value(&unit->root, FIELD_LOW), &unit->base_address)) {
        unit->base_address = 0;
    }
    return true;
}

bool usp_unit_open_around(struct unit *unit, struct debug_file *file,
                          struct abbreviations *abbreviations, uint64_t offset)
{
    while (file->units_end <= offset) {
        uint64_t end = usp_unit_end(file, file->units_end);
        if (!end)
            return debug_flaw(file->files, -UNSPOOL_EDWARF);
        if (!vector_add(&file->unit_starts, &file->units_end, sizeof(uint64_t)))
            return debug_failure(file->files, -ENOMEM);
        file->units_end = end;
    }
    const uint64_t *start =
        sorted_floor(file->unit_starts.pages.data, VECTOR_COUNT(file->unit_starts, uint64_t),
                     sizeof *start, offset);
    return usp_unit_open(unit, file, abbreviations, (struct unit_place){.info = *start});
}

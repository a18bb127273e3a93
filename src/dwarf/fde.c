#include "dwarf/fde.h"

#include "common/cold.h"

/* What a CIE says about the layout of its FDEs. */
struct fde_layout {
    bool has_augmentation;
    uint8_t lsda_encoding;
    uint8_t segment_size;
};

DWARF_PATH NOINLINE bool usp_dwarf_record(const struct dwarf_section *section, struct span bytes,
                                          struct dwarf_record *record)
{
    struct reader reader = {.rest = bytes};
    uint64_t length = reader_uint(&reader, 4);
    bool is_long = length == UINT32_MAX;
    if (unlikely(is_long))
        length = reader_uint(&reader, 8);
    uint64_t id_address = reader.rest.address;
    uint64_t length_size = id_address - bytes.address;
    *record = (struct dwarf_record){DWARF_TERMINATOR, length_size, length_size, 0};
    if (!length)
        return !reader.failed;

    /* In .eh_frame the id keeps its 4 bytes even after a 64-bit length (LSB, 10.6.1). */
    size_t id_size = is_long && section->is_debug_frame ? 8 : 4;
    uint64_t id = id_size == 8 ? reader_uint(&reader, 8) : reader_uint(&reader, 4);
    record->size += length;
    record->head_size += id_size;
    if (unlikely(section->is_debug_frame)) {
        record->kind = id == UINT64_MAX >> (64 - 8 * id_size) ? DWARF_CIE : DWARF_FDE;
        record->cie_address = section->bytes.address + id;
    } else {
        record->kind = id ? DWARF_FDE : DWARF_CIE;
        record->cie_address = id_address - (uint64_t)(int32_t)id;
    }
    return !reader.failed && length >= id_size && length <= INT64_MAX;
}

/* Cuts `bytes` down to its first record, and returns a reader for what follows the head. */
static ALWAYS_INLINE struct reader open_record(const struct dwarf_record *record,
                                               struct span *bytes)
{
    struct reader reader = {.rest = *bytes};
    *bytes = reader_span(&reader, record->size);
    reader.rest = *bytes;
    reader_span(&reader, record->head_size);
    return reader;
}

/* `letters` are those after the 'z'. The data's length is known, so an unknown letter can end the
 * parse without spoiling the rest of the CIE. */
static ALWAYS_INLINE bool parse_augmentation(const uint8_t *letters, size_t count, struct span data,
                                             struct dwarf_fde *fde, struct fde_layout *layout)
{
    struct reader reader = {.rest = data};
    for (size_t i = 0; i < count; i++) {
        if (letters[i] == 'R') {
            fde->address_encoding = reader_byte(&reader);
        } else if (letters[i] == 'L') {
            layout->lsda_encoding = reader_byte(&reader);
        } else if (letters[i] == 'P') {
            uint8_t encoding = reader_byte(&reader);
            fde->personality = usp_dwarf_pointer(&reader, encoding, &fde->bases);
            fde->personality_is_indirect = fde->personality && encoding & DW_EH_PE_indirect;
        } else if (letters[i] == 'S') {
            fde->is_signal_frame = true;
        } else if (letters[i] != 'B' && letters[i] != 'G') { /* a signing key; a tagged stack */
            break;
        }
    }
    return !reader.failed;
}

static ALWAYS_INLINE bool parse_cie(const struct dwarf_section *section, struct dwarf_fde *fde,
                                    struct fde_layout *layout)
{
    struct dwarf_record record;
    if (!usp_dwarf_record(section, fde->cie_record, &record) || record.kind != DWARF_CIE)
        return false;
    struct reader reader = open_record(&record, &fde->cie_record);
    uint8_t version = reader_byte(&reader);
    if (version != 1 && version != 3 && version != 4)
        return false;

    const uint8_t *letters = reader.rest.data;
    size_t count = 0;
    while (reader_byte(&reader))
        count++;
    if (unlikely(count >= 2 && letters[0] == 'e' &&
                 letters[1] == 'h')) { /* g++ 2's table pointer */
        reader_span(&reader, 8);
        letters += 2;
        count -= 2;
    }
    if (unlikely(version == 4)) {
        if (reader_byte(&reader) != sizeof(uint64_t))
            return false;
        layout->segment_size = reader_byte(&reader);
    }
    fde->code_align = reader_uleb(&reader);
    fde->data_align = reader_sleb(&reader);
    fde->ra_column = version == 1 ? reader_byte(&reader) : reader_uleb(&reader);

    if (likely(count && letters[0] == 'z')) {
        layout->has_augmentation = true;
        struct span data = reader_span(&reader, reader_uleb(&reader));
        if (!parse_augmentation(letters + 1, count - 1, data, fde, layout))
            return false;
    } else if (count == 1 && letters[0] == 'S') { /* as gas writes it in .debug_frame */
        fde->is_signal_frame = true;
    } else if (count) {
        return false;
    }
    fde->cie_program = reader.rest;
    return !reader.failed;
}

static DWARF_PATH bool parse_fde(const struct dwarf_section *section,
                                 const struct dwarf_record *record, struct span fde_bytes,
                                 struct span cie_bytes, struct dwarf_fde *fde)
{
    struct fde_layout layout = {.lsda_encoding = DW_EH_PE_omit};
    fde->fde_record = fde_bytes;
    fde->cie_record = cie_bytes;
    fde->bases = section->bases;
    fde->lsda = fde->personality = 0;
    fde->address_encoding = DW_EH_PE_absptr;
    fde->lsda_is_indirect = fde->personality_is_indirect = fde->is_signal_frame = false;
    if (record->kind != DWARF_FDE || !parse_cie(section, fde, &layout) ||
        fde->address_encoding == DW_EH_PE_omit)
        return false;

    struct reader reader = open_record(record, &fde->fde_record);
    reader_span(&reader, layout.segment_size);
    fde->start = usp_dwarf_pointer(&reader, fde->address_encoding, &fde->bases);
    /* No null pointer: LuaJIT's one function starts where its text does. */
    if (unlikely(!fde->start) && (fde->address_encoding & DW_EH_PE_BASE) == DW_EH_PE_textrel)
        fde->start = fde->bases.text;
    if (unlikely(fde->address_encoding & DW_EH_PE_indirect)) {
        struct reader cell = {.rest = span_from(section->bytes, fde->start)};
        fde->start = reader_uint(&cell, 8);
        if (cell.failed)
            return false;
    }
    fde->end = fde->start +
               usp_dwarf_pointer(&reader, fde->address_encoding & DW_EH_PE_FORMAT, &fde->bases);
    fde->bases.function = fde->start;

    if (layout.has_augmentation) {
        struct reader data = {.rest = reader_span(&reader, reader_uleb(&reader))};
        if (data.rest.size)
            fde->lsda = usp_dwarf_pointer(&data, layout.lsda_encoding, &fde->bases);
        fde->lsda_is_indirect = fde->lsda && layout.lsda_encoding & DW_EH_PE_indirect;
        if (data.failed)
            return false;
    }
    fde->program = reader.rest;
    return !reader.failed && fde->end >= fde->start;
}

bool usp_dwarf_fde_parse(const struct dwarf_section *section, struct span fde_bytes,
                         struct span cie_bytes, struct dwarf_fde *fde)
{
    struct dwarf_record record;
    return usp_dwarf_record(section, fde_bytes, &record) &&
           parse_fde(section, &record, fde_bytes, cie_bytes, fde);
}

DWARF_PATH bool usp_dwarf_fde_at(const struct dwarf_section *section, uint64_t address,
                                 struct dwarf_fde *fde)
{
    struct span bytes = span_from(section->bytes, address);
    struct dwarf_record record;
    return usp_dwarf_record(section, bytes, &record) &&
           parse_fde(section, &record, bytes, span_from(section->bytes, record.cie_address), fde);
}

enum unspool_end usp_dwarf_fde_next(const struct dwarf_section *section, uint64_t *address,
                                    struct dwarf_fde *fde)
{
    for (;;) {
        struct span bytes = span_from(section->bytes, *address);
        struct dwarf_record record;
        if (!bytes.size)
            return UNSPOOL_END_NO_INFO;
        if (!usp_dwarf_record(section, bytes, &record) || record.size > bytes.size)
            return UNSPOOL_END_BAD_INFO;
        /* .debug_frame has no terminator: a zero length there is padding. */
        if (record.kind == DWARF_TERMINATOR && !section->is_debug_frame)
            return UNSPOOL_END_NO_INFO;
        *address += record.size;
        if (parse_fde(section, &record, bytes, span_from(section->bytes, record.cie_address), fde))
            return END_NONE;
    }
}

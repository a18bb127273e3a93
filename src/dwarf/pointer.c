#include "dwarf/pointer.h"

static uint64_t read_stored(struct reader *reader, uint8_t format)
{
    switch (format) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_signed:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return reader_uint(reader, 8);
    case DW_EH_PE_uleb128:
        return reader_uleb(reader);
    case DW_EH_PE_udata2:
        return reader_uint(reader, 2);
    case DW_EH_PE_udata4:
        return reader_uint(reader, 4);
    case DW_EH_PE_sleb128:
        return reader_sleb(reader);
    case DW_EH_PE_sdata2:
        return reader_int(reader, 2);
    case DW_EH_PE_sdata4:
        return reader_int(reader, 4);
    default:
        reader_fail(reader);
        return 0;
    }
}

uint64_t usp_dwarf_pointer(struct reader *reader, uint8_t encoding, const struct dwarf_bases *bases)
{
    if (encoding == DW_EH_PE_omit)
        return 0;

    uint64_t base = 0;
    switch (encoding & DW_EH_PE_BASE) {
    case DW_EH_PE_absptr:
        break;
    case DW_EH_PE_pcrel:
        base = reader->rest.address;
        break;
    case DW_EH_PE_textrel:
        base = bases->text;
        break;
    case DW_EH_PE_datarel:
        base = bases->data;
        break;
    case DW_EH_PE_funcrel:
        base = bases->function;
        break;
    case DW_EH_PE_aligned:
        reader_span(reader, -reader->rest.address % 8);
        break;
    default:
        reader_fail(reader);
    }

    uint8_t format = encoding & DW_EH_PE_FORMAT;
    uint64_t stored = likely(format == DW_EH_PE_sdata4) ? (uint64_t)reader_int(reader, 4)
                                                        : read_stored(reader, format);
    return stored ? base + stored : 0;
}

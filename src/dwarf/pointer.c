#include "dwarf/pointer.h"

#include "common/cold.h"

static NOINLINE uint64_t read_stored(struct reader *reader, uint8_t format)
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
    case DW_EH_PE_sleb128:
        return reader_sleb(reader);
    case DW_EH_PE_sdata2:
        return reader_int(reader, 2);
    default:
        reader_fail(reader);
        return 0;
    }
}

static NOINLINE uint64_t read_base(struct reader *reader, uint8_t base,
                                   const struct dwarf_bases *bases)
{
    switch (base) {
    case DW_EH_PE_textrel:
        return bases->text;
    case DW_EH_PE_datarel:
        return bases->data;
    case DW_EH_PE_funcrel:
        return bases->function;
    case DW_EH_PE_aligned:
        reader_span(reader, -reader->rest.address % 8);
        return 0;
    default:
        reader_fail(reader);
        return 0;
    }
}

/* The forms that compilers emit are here, and the others out of line. */
DWARF_PATH uint64_t usp_dwarf_pointer(struct reader *reader, uint8_t encoding,
                                      const struct dwarf_bases *bases)
{
    if (encoding == DW_EH_PE_omit)
        return 0;
    uint8_t kind = encoding & DW_EH_PE_BASE, format = encoding & DW_EH_PE_FORMAT;
    uint64_t base = kind == DW_EH_PE_pcrel ? reader->rest.address : 0;
    if (unlikely(kind > DW_EH_PE_pcrel))
        base = read_base(reader, kind, bases);
    uint64_t stored = likely(format == DW_EH_PE_sdata4) ? (uint64_t)reader_int(reader, 4)
                      : format == DW_EH_PE_udata4       ? reader_uint(reader, 4)
                                                        : read_stored(reader, format);
    return stored ? base + stored : 0;
}

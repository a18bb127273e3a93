/* The DW_EH_PE pointer encodings of .eh_frame (LSB core specification, 10.5). */
#pragma once
#include "common/reader.h"

enum {
    DW_EH_PE_absptr = 0x00,
    DW_EH_PE_uleb128 = 0x01,
    DW_EH_PE_udata2 = 0x02,
    DW_EH_PE_udata4 = 0x03,
    DW_EH_PE_udata8 = 0x04,
    DW_EH_PE_signed = 0x08,
    DW_EH_PE_sleb128 = 0x09,
    DW_EH_PE_sdata2 = 0x0a,
    DW_EH_PE_sdata4 = 0x0b,
    DW_EH_PE_sdata8 = 0x0c,
    DW_EH_PE_FORMAT = 0x0f,

    DW_EH_PE_pcrel = 0x10,
    DW_EH_PE_textrel = 0x20,
    DW_EH_PE_datarel = 0x30,
    DW_EH_PE_funcrel = 0x40,
    DW_EH_PE_aligned = 0x50,
    DW_EH_PE_BASE = 0x70,

    DW_EH_PE_indirect = 0x80,
    DW_EH_PE_omit = 0xff
};

/* What relative pointers count from. Toolchains for 64-bit Linux leave `text` and `data` 0. */
struct dwarf_bases {
    uint64_t text, data, function;
};

/* Reads one pointer. A stored 0 stays null, and an omitted pointer is null. The indirect bit is
 * left to the caller, who alone can read the target's memory. */
uint64_t usp_dwarf_pointer(struct reader *reader, uint8_t encoding,
                           const struct dwarf_bases *bases);

/* CIEs and FDEs, of .eh_frame and of .debug_frame. */
#pragma once
#include "common/end.h"
#include "common/reader.h"
#include "dwarf/pointer.h"

/* `bytes` may be more than the section, such as its whole segment. For .debug_frame it must start
 * where the section does, as CIE pointers count from there. */
struct dwarf_section {
    struct span bytes;
    struct dwarf_bases bases;
    bool is_debug_frame;
};

/* The head of one CIE or FDE. */
struct dwarf_record {
    enum { DWARF_TERMINATOR, DWARF_CIE, DWARF_FDE } kind;
    uint64_t size;        /* of the whole record, its length field included */
    uint64_t head_size;   /* of the length and id fields */
    uint64_t cie_address; /* of an FDE's CIE */
};

/* An FDE, with what its CIE adds. The spans point into the bytes that were parsed. */
struct dwarf_fde {
    uint64_t start, end;
    uint64_t lsda, personality;
    uint64_t code_align;
    int64_t data_align;
    uint64_t ra_column;
    struct span fde_record, cie_record;
    struct span program, cie_program;
    struct dwarf_bases bases;
    uint8_t address_encoding;
    bool lsda_is_indirect, personality_is_indirect; /* the field says where the pointer is */
    bool is_signal_frame;
};

/* As an assembler writes it for a function whose author gave no directives. */
static ALWAYS_INLINE bool fde_is_bare(const struct dwarf_fde *fde)
{
    for (size_t i = 0; i < fde->program.size; i++)
        if (fde->program.data[i])
            return false;
    return true;
}

enum { DWARF_HEAD_MAX = 20 };

/* Decodes the head of the record that starts `bytes`. The rest of the record need not be there, so
 * a caller that fetches memory piecemeal can learn its size from DWARF_HEAD_MAX bytes. */
bool usp_dwarf_record(const struct dwarf_section *section, struct span bytes,
                      struct dwarf_record *record);

/* Parses an FDE and its CIE from separate copies; each span keeps its original address. */
bool usp_dwarf_fde_parse(const struct dwarf_section *section, struct span fde_bytes,
                         struct span cie_bytes, struct dwarf_fde *fde);

/* Parses the FDE at `address` in the section. */
bool usp_dwarf_fde_at(const struct dwarf_section *section, uint64_t address, struct dwarf_fde *fde);

/* Parses the first FDE at or after *address, and moves *address past it. An FDE that is malformed
 * inside is skipped. Returns UNSPOOL_END_NO_INFO after the last, and UNSPOOL_END_BAD_INFO if the
 * chain of lengths breaks. */
enum unspool_end usp_dwarf_fde_next(const struct dwarf_section *section, uint64_t *address,
                                    struct dwarf_fde *fde);

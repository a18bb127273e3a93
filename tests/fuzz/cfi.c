/* Unwind tables, from the index to the shape. The first byte says what the rest is. */
#include <stdlib.h>

#include "aarch64/arch.h"
#include "dwarf/index.h"
#include "x86_64/arch.h"

enum { AS_DEBUG_FRAME = 1, AS_HDR = 2, ADDRESS = 0x2000, FDES_MAX = 16, ROWS_MAX = 32 };

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void require_inside(struct span outer, const uint8_t *data, size_t size)
{
    uintptr_t offset = (uintptr_t)data - (uintptr_t)outer.data;
    require(!size || (offset <= outer.size && size <= outer.size - offset));
}

static void check_rule(struct span bytes, const struct dwarf_rule *rule)
{
    require(rule->kind <= RULE_VAL_EXPRESSION);
    if (rule->kind >= RULE_EXPRESSION)
        require_inside(bytes, rule->code, rule->code_size);
}

static void check_rows(struct span bytes, const struct dwarf_fde *fde)
{
    require_inside(bytes, fde->program.data, fde->program.size);
    require_inside(bytes, fde->cie_program.data, fde->cie_program.size);
    struct dwarf_row row;
    uint64_t address = fde->start;
    for (int i = 0; i < ROWS_MAX && address < fde->end && usp_dwarf_row(fde, address, &row); i++) {
        require(row.start <= address && address < row.end && row.ra_column < DWARF_COLUMNS);
        check_rule(bytes, &row.cfa);
        for (int column = 0; column < row.columns; column++)
            check_rule(bytes, &row.rules[column]);
        require(shape_owner(usp_x86_64_reduce(&row, address, i % 2)) == 0);
        require(shape_owner(usp_aarch64_reduce(&row, address, i % 2)) == 0);
        address = row.end;
    }
}

static void check_found(enum unspool_end end, uint64_t address, const struct dwarf_fde *fde)
{
    if (end == END_NONE)
        require(fde->start <= address && address < fde->end);
    else
        require(end == UNSPOOL_END_NO_INFO || end == UNSPOOL_END_BAD_INFO);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    struct dwarf_index scanned = dwarf_index_of((struct span){data + 1, size - 1, ADDRESS});
    scanned.section.is_debug_frame = data[0] & AS_DEBUG_FRAME;
    const struct dwarf_section section = scanned.section;
    struct dwarf_index linked = scanned;
    bool has_hdr = data[0] & AS_HDR && usp_dwarf_hdr_parse(section.bytes, &linked.hdr);
    _Atomic uint32_t guide[DWARF_GUIDE_SIZE] = {0};
    linked.hdr.guide = size % 2 ? guide : NULL;
    uint64_t first = scanned.hdr.eh_frame = has_hdr ? linked.hdr.eh_frame : ADDRESS;

    struct dwarf_index paired = scanned;
    size_t count = paired.pair_count = usp_dwarf_index_build(&scanned, NULL, 0);
    require(count <= size);
    struct pair *pairs = malloc(count * sizeof *pairs + 1);
    require(pairs && usp_dwarf_index_build(&scanned, pairs, count) == count);
    paired.pairs = pairs;

    struct dwarf_fde fde = {0}, found;
    uint64_t next = first;
    for (int i = 0; i < FDES_MAX; i++) {
        uint64_t address = fde.start + (fde.end - fde.start) / 2;
        check_found(usp_dwarf_index_find(&scanned, address, &found), address, &found);
        check_found(usp_dwarf_index_find(&paired, address, &found), address, &found);
        if (has_hdr)
            check_found(usp_dwarf_index_find(&linked, address, &found), address, &found);

        uint64_t before = next;
        if (usp_dwarf_fde_next(&section, &next, &fde) != END_NONE)
            break;
        require(next > before);
        check_rows(section.bytes, &fde);
    }
    free(pairs);
    return 0;
}

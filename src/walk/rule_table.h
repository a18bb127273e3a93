/* The rule of every address of a module, worked out ahead, so that a look-up is two loads and a
 * short search where the unwind tables would take a dozen cold lines and the interpreter.
 *
 *   index: for each 256 bytes of code, and one more: the number of the row in force at the first
 *   rows:  | the low 16 bits of its first address, counted from `start` | rule |
 *
 * The rule is 0 wherever usp_resolve must be asked. */
#pragma once
#include "common/pages.h"
#include "dwarf/index.h"
#include "walk/arch.h"
#include "walk/brief.h"

enum { RULE_BLOCK_BYTES = 256 };

struct rule_table {
    uint64_t start, size; /* of the code */
    const uint32_t *index;
};

/* Returns 0, -ENOMEM, or -EINVAL if the index has no FDEs in order. The table lies in `memory`. */
int usp_rule_table_build(struct rule_table *table, struct pages *memory, const struct arch *arch,
                         const struct dwarf_index *index);

static ALWAYS_INLINE const uint32_t *rule_table_rows(struct rule_table table)
{
    return table.index + table.size / RULE_BLOCK_BYTES + 2;
}

/* For an address in the table's code. The search stays in bounds even if the table is being zeroed.
 */
static ALWAYS_INLINE rule_t rule_table_find(struct rule_table table, uint64_t pc, bool is_exact)
{
    uint64_t offset = pc - !is_exact - table.start, within = offset % RULE_BLOCK_BYTES;
    const volatile uint32_t *index = table.index + offset / RULE_BLOCK_BYTES;
    const volatile uint32_t *rows = rule_table_rows(table);
    uint64_t row = index[0], last = index[1];
    for (int64_t count = (int64_t)(last - row) + 1; count > 1; count -= count / 2) {
        uint16_t begins = (rows[row + count / 2] >> 16) - (offset - within);
        row = choose(begins <= within, row + count / 2, row);
    }
    rule_t rule = (rule_t)rows[row];
    if (is_exact)
        return rule;
    /* A return address that starts a row may have been planted there, so that the row before is a
     * stranger's. */
    bool starts_row = row < last && rows[row + 1] >> 16 == (uint16_t)(offset + 1);
    return (rule_t)(rule_is_for_exact_alone(rule) || starts_row ? 0 : rule);
}

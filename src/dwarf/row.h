/* The CFI interpreter: from an FDE and an address to the rules in force there (DWARF 5, 6.4). */
#pragma once
#include "dwarf/fde.h"

/* The most that any machine needs. Rules for higher columns (vector registers, flags) are parsed
 * and dropped. */
enum { DWARF_COLUMNS = 17 };

enum dwarf_rule_kind {
    RULE_UNSET, /* never mentioned, which means unchanged */
    RULE_SAME,
    RULE_UNDEFINED,
    RULE_OFFSET,         /* saved at CFA + offset */
    RULE_VAL_OFFSET,     /* equals CFA + offset */
    RULE_REGISTER,       /* equals `reg`; for the CFA, `reg` + offset */
    RULE_EXPRESSION,     /* saved where the expression says */
    RULE_VAL_EXPRESSION, /* equals the expression's result */
};

struct dwarf_rule {
    uint8_t kind;
    uint16_t reg;
    uint32_t code_size;
    union {
        int64_t offset;
        const uint8_t *code;
    };
};

struct dwarf_row {
    uint64_t start, end;   /* the addresses for which the rules hold */
    struct dwarf_rule cfa; /* RULE_REGISTER, RULE_VAL_EXPRESSION, or RULE_UNSET if never defined */
    struct dwarf_rule rules[DWARF_COLUMNS];
    uint64_t args_size; /* DW_CFA_GNU_args_size */
    uint8_t ra_column;
    bool is_signal_frame;
};

/* `address` must lie in the FDE. Returns false if the program is malformed. */
bool usp_dwarf_row(const struct dwarf_fde *fde, uint64_t address, struct dwarf_row *row);

typedef void dwarf_row_fn(const struct dwarf_row *row, void *arg);

/* Visits the FDE's rows in order, in one pass. It stops short where the program is malformed, or
 * remembers more states than compilers do. It takes 4 KiB of stack, so it is not for a trace. */
void usp_dwarf_rows(const struct dwarf_fde *fde, dwarf_row_fn *visit, void *arg);

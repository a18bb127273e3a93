/* The CFI interpreter: from an FDE and an address to the rules in force there (DWARF 5, 6.4). */
#pragma once
#include "dwarf/columns.h"
#include "dwarf/fde.h"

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
    uint16_t reg; /* a column */
    uint32_t code_size;
    union {
        int64_t offset;
        const uint8_t *code;
    };
};

struct dwarf_row {
    uint64_t start, end;   /* the addresses for which the rules hold */
    struct dwarf_rule cfa; /* RULE_REGISTER, RULE_VAL_EXPRESSION, or RULE_UNSET if never defined */
    uint64_t args_size;    /* DW_CFA_GNU_args_size */
    uint8_t ra_column;
    bool is_signal_frame;
    uint8_t columns; /* how many rules are filled in: COLUMNS_FEW, or all */
    uint8_t room;    /* for how many there is */
    struct dwarf_rule rules[DWARF_COLUMNS];
    /* Only with all columns: the CFA's expression, if any, as it was when a rule last became one.
     */
    struct dwarf_rule cfa_at_rule[2];
};

/* Compilers save the return address and its neighbour at one time, and all others at another. */
static inline unsigned dwarf_rule_group(const struct dwarf_row *row, unsigned column)
{
    return row->ra_column - column <= 1;
}

static inline const struct dwarf_rule *dwarf_rule_of(const struct dwarf_row *row, unsigned column)
{
    static const struct dwarf_rule unset;
    return column < row->columns ? &row->rules[column] : &unset;
}

/* `address` must lie in the FDE. Returns false if the program is malformed. */
bool usp_dwarf_row(const struct dwarf_fde *fde, uint64_t address, struct dwarf_row *row);

/* A trace has little stack, so its rows are cut off after the machine's columns: COLUMNS_FEW, or
 * all. Such a row lasts until the function returns, and is filled in by the call below. */
#define DWARF_CUT_ROW(columns)                                          \
    __builtin_alloca((columns) > COLUMNS_FEW ? sizeof(struct dwarf_row) \
                                             : offsetof(struct dwarf_row, rules[COLUMNS_FEW]))

bool usp_dwarf_cut_row(const struct dwarf_fde *fde, uint64_t address, struct dwarf_row *row,
                       unsigned columns);

typedef void dwarf_row_fn(const struct dwarf_row *row, void *arg);

/* Visits the FDE's rows in order, in one pass. It stops short where the program is malformed, or
 * remembers more states than compilers do. It takes 8 KiB of stack, so it is not for a trace. */
void usp_dwarf_rows(const struct dwarf_fde *fde, dwarf_row_fn *visit, void *arg);

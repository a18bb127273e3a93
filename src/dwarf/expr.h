/* The DWARF expression machine, as far as CFI may use it (DWARF 5, 2.5 and 6.4.2). */
#pragma once
#include "common/end.h"
#include "common/reader.h"

enum { DWARF_EXPR_DEPTH = 64, DWARF_EXPR_STEPS = 10000 };

struct dwarf_machine {
    enum unspool_end (*reg)(void *arg, uint64_t number, uint64_t *value);
    /* Reads 1 to 8 bytes and zero-extends them. */
    enum unspool_end (*load)(void *arg, uint64_t address, unsigned size, uint64_t *value);
    void *arg;
    uint64_t bias; /* added to DW_OP_addr */
};

/* Runs `code`, with *cfa on the stack unless that is null. Fails with a callback's reason, or with
 * UNSPOOL_END_BAD_INFO. */
enum unspool_end usp_dwarf_expr(const struct dwarf_machine *machine, struct span code,
                                const uint64_t *cfa, uint64_t *result);

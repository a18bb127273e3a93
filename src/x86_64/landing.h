/* Entering a landing pad, and what else exceptions need to know of the machine. */
#pragma once
#include <unspool.h>

#include "x86_64/shadow.h"

enum {
    LIBGCC_COLUMNS = 18, /* registers in libgcc's context */
    LANDING_EXCEPTION = UNSPOOL_RAX,
    LANDING_SELECTOR = UNSPOOL_RDX,
};

/* Loads those two and the callee-saved registers from `regs`, which is in DWARF's order, and goes
 * on at `pc`. `shadow` is the shadow stack's new pointer, or 0 if there is none. */
_Noreturn void usp_land(const uint64_t *regs, uint64_t sp, uint64_t pc, uint64_t shadow);

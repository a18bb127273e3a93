/* Entering a landing pad, and what else exceptions need to know of the machine. */
#pragma once
#include <unspool.h>

#include "x86_64/shadow.h"

enum {
    LIBGCC_COLUMNS = 18, /* registers in libgcc's context */
    CALL_PUSHED_BYTES = 8,
    LANDING_EXCEPTION = UNSPOOL_RAX,
    LANDING_SELECTOR = UNSPOOL_RDX,
};

/* Loads those two and the callee-saved registers from `regs`, which is in DWARF's order, and goes
 * on at `pc`. `shadow` is the shadow stack's new pointer, or 0 if there is none. */
_Noreturn void usp_land(const uint64_t *regs, uint64_t sp, uint64_t pc, uint64_t shadow);

/* Lands in the frame that lies `depth` steps out from the one to which `return_address` leads. */
static ALWAYS_INLINE _Noreturn void landing_enter(const uint64_t *regs, uint64_t sp, uint64_t pc,
                                                  uint64_t return_address, uint64_t depth)
{
    uint64_t shadow = shadow_find(return_address);
    usp_land(regs, sp, pc, shadow ? shadow + 8 * (depth + 1) : 0);
}

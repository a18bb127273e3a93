#include "remote/state.h"

#include "common/checkers.h"

struct unspool_state usp_state_of(const struct arch *arch, const uint64_t *regs, uint64_t known)
{
    struct unspool_state state = {.size = sizeof state, .machine = arch->machine};
    for (unsigned reg = 0; reg < COLUMN_VECTORS; reg++) {
        if (!(known >> reg & 1))
            continue;
        state.regs[dwarf_number(reg)] = regs[reg];
        state.known |= 1ULL << dwarf_number(reg);
    }
    return state;
}

void usp_state_hand_over(const struct unspool_state *from, struct unspool_state *to)
{
    uint32_t size = to->size;
    memset(to, 0, size);
    memcpy(to, from, MIN(size, sizeof *from));
    to->size = size;
    note_result(to, size);
}

#include "x86_64/context.h"

bool usp_x86_64_regs_from_prstatus(struct span bytes, uint64_t *regs)
{
    enum { USER_REGS_BYTES = 27 * 8 };
    static const uint8_t words[UNSPOOL_REG_COUNT] = {USER_REGS_WORDS};
    if (bytes.size < USER_REGS_BYTES)
        return false;
    for (unsigned reg = 0; reg < UNSPOOL_REG_COUNT; reg++)
        memcpy(&regs[reg], bytes.data + 8 * words[reg], sizeof *regs);
    return true;
}

#include "x86_64/context.h"

#include <elf.h>

uint64_t usp_x86_64_read_regset(unsigned type, struct span bytes, uint64_t *regs)
{
    enum { USER_REGS_BYTES = 27 * 8 };
    static const uint8_t words[UNSPOOL_REG_COUNT] = {USER_REGS_WORDS};
    if (type != NT_PRSTATUS || bytes.size < USER_REGS_BYTES)
        return 0;
    for (unsigned reg = 0; reg < UNSPOOL_REG_COUNT; reg++)
        memcpy(&regs[reg], bytes.data + 8 * words[reg], sizeof *regs);
    return (1 << UNSPOOL_REG_COUNT) - 1;
}

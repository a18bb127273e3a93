#include "aarch64/context.h"

#include <elf.h>

uint64_t usp_aarch64_read_regset(unsigned type, struct span bytes, uint64_t *regs)
{
    enum { USER_REGS_BYTES = 34 * 8, SVE_LENGTH_AT = 8 };
    struct reader reader = {.rest = bytes};
    if (type == NT_PRSTATUS && bytes.size >= USER_REGS_BYTES) {
        memcpy(regs, bytes.data, (A64_PC + 1) * sizeof *regs);
        return (2ULL << A64_PC) - 1;
    }
    if (type != REGSET_SVE)
        return 0;
    reader_span(&reader, SVE_LENGTH_AT);
    regs[A64_VG] = reader_uint(&reader, 2) / 8;
    return (uint64_t)!reader.failed << A64_VG;
}

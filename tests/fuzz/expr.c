/* The expression machine, on registers and memory that are sometimes out of reach. */
#include <stdlib.h>

#include "dwarf/expr.h"

static enum unspool_end read_register(void *arg, uint64_t number, uint64_t *value)
{
    (void)arg;
    static const uint64_t edges[] = {0,          1,   63, 64, INT64_MAX, (uint64_t)INT64_MIN,
                                     UINT64_MAX, 4096};
    if (number >= UNSPOOL_REG_COUNT)
        return UNSPOOL_END_NO_REGISTER;
    *value = edges[number % COUNT_OF(edges)];
    return END_NONE;
}

static enum unspool_end load(void *arg, uint64_t address, unsigned size, uint64_t *value)
{
    (void)arg;
    if (size < 1 || size > 8)
        abort();
    if (address % 5 == 4)
        return UNSPOOL_END_UNREADABLE;
    *value = address * 0x9e3779b97f4a7c15 >> (64 - 8 * size);
    return END_NONE;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct dwarf_machine machine = {read_register, load, NULL, 0x7f0000000000};
    const uint64_t cfa = 0x7ffc00001000;
    struct span code = {data, size, 0x2000};
    uint64_t bare, seeded;
    enum unspool_end bare_end = usp_dwarf_expr(&machine, code, NULL, &bare);
    enum unspool_end seeded_end = usp_dwarf_expr(&machine, code, &cfa, &seeded);
    if (bare_end != END_NONE && bare_end != UNSPOOL_END_BAD_INFO &&
        bare_end != UNSPOOL_END_NO_REGISTER && bare_end != UNSPOOL_END_UNREADABLE)
        abort();
    /* A program that works on an empty stack never looks at what lies under it. */
    if (bare_end == END_NONE && seeded_end == END_NONE && bare != seeded)
        abort();
    return 0;
}

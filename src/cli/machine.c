#include "cli/machine.h"
#include "common/compiler.h"

#include <string.h>
#include <sys/prctl.h>

/* Flags and segments lie between RIP and R8. */
static const int8_t x86_64_registers[] = {
    UNSPOOL_RAX, UNSPOOL_RBX, UNSPOOL_RCX, UNSPOOL_RDX, UNSPOOL_RSI, UNSPOOL_RDI,
    UNSPOOL_RBP, UNSPOOL_RSP, UNSPOOL_RIP, -1,          -1,          -1,
    -1,          -1,          -1,          -1,          UNSPOOL_R8,  UNSPOOL_R9,
    UNSPOOL_R10, UNSPOOL_R11, UNSPOOL_R12, UNSPOOL_R13, UNSPOOL_R14, UNSPOOL_R15};

static const struct machine machines[] = {
    {"x86_64", UNSPOOL_X86_64, UNSPOOL_RIP, UNSPOOL_RSP, x86_64_registers, sizeof x86_64_registers,
     0xff01ff},
    {"aarch64", UNSPOOL_AARCH64, UNSPOOL_AARCH64_PC, UNSPOOL_AARCH64_SP, NULL,
     UNSPOOL_AARCH64_VG + 1, (2ULL << UNSPOOL_AARCH64_PC) - 1},
};

const struct machine *host_machine(void)
{
#if defined(__x86_64__)
    return &machines[0];
#elif defined(__aarch64__)
    return &machines[1];
#endif
}

const struct machine *machine_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(machines); i++)
        if (strcmp(machines[i].name, name) == 0)
            return &machines[i];
    return NULL;
}

void machine_add_own_registers(struct unspool_state *state)
{
    enum { GET_VECTOR_BYTES = 51, BYTES_MASK = 0xffff };
    static int bytes;
    if (state->machine != UNSPOOL_AARCH64)
        return;
    if (!bytes)
        bytes = prctl(GET_VECTOR_BYTES, 0, 0, 0, 0);
    state->regs[UNSPOOL_AARCH64_VG] = (bytes & BYTES_MASK) / 8;
    state->known |= (uint64_t)(bytes > 0) << UNSPOOL_AARCH64_VG;
}

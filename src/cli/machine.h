/* What the command knows of the machines whose recordings it reads. */
#pragma once
#include <stdint.h>
#include <unspool.h>

struct machine {
    const char *name; /* as uname has it */
    uint16_t number;  /* as unspool.h has it */
    uint8_t pc, sp;
    /* DWARF's number for each of perf's, or -1. Without the table they are the same. */
    const int8_t *perf_registers;
    uint8_t perf_register_count;
    uint64_t sampled; /* the sample_regs_user that gives all general registers */
};

/* The one that we run on. */
const struct machine *host_machine(void);

/* Null if it is unknown. */
const struct machine *machine_named(const char *name);

/* For a sample from this machine: the kernel's clocks cannot sample the length of SVE's vectors,
 * and few programs change theirs, so it is taken to be ours. */
void machine_add_own_registers(struct unspool_state *state);

/* A state with no registers and no stack. */
static inline struct unspool_state machine_state(const struct machine *machine)
{
    return (struct unspool_state){.size = sizeof(struct unspool_state), .machine = machine->number};
}

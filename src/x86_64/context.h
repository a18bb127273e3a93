/* Where a ucontext_t keeps each register. */
#pragma once
#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

#include <unspool.h>

/* The byte offset of the register with that DWARF number. */
static inline size_t context_offset(unsigned reg)
{
    static const uint8_t index[UNSPOOL_REG_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    return offsetof(ucontext_t, uc_mcontext.gregs) + sizeof(greg_t) * index[reg];
}

/* Where a ucontext_t keeps each register. */
#pragma once
#include <stdbool.h>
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

/* The words in which the kernel describes the thread's last fault: error code, trap, mask, address.
 */
enum { CONTEXT_FAULT = offsetof(ucontext_t, uc_mcontext.gregs) + sizeof(greg_t) * REG_ERR };
enum { FAULT_ERROR, FAULT_TRAP, FAULT_ADDRESS = REG_CR2 - REG_ERR, FAULT_WORDS };

/* Whether the fault was that the instruction at `pc` could not be fetched. */
static inline bool context_is_unfetched(const uint64_t fault[FAULT_WORDS], uint64_t pc)
{
    enum { PAGE_FAULT = 14, INSTRUCTION_FETCH = 16 };
    return fault[FAULT_ADDRESS] == pc && fault[FAULT_TRAP] == PAGE_FAULT &&
           fault[FAULT_ERROR] & INSTRUCTION_FETCH;
}

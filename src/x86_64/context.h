/* Where the kernel's structures keep each register. The numbers are spelled out, since a host of
 * another machine has no header for them. Assembly may include this. */
#pragma once

/* In a ucontext_t. */
#define CONTEXT_GREGS 40
#define CONTEXT_REGISTERS 17
#define CONTEXT_FAULT 192 /* the thread's last fault: error code, trap, mask, address */
#define CONTEXT_FPREGS 224
#define CONTEXT_FPU 424 /* the context's own room for floating-point state */
#define FPU_MXCSR 24

/* The word of each register in a struct user_regs_struct, in DWARF's order. */
#define USER_REGS_WORDS 10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16

#ifndef __ASSEMBLER__
#include <unspool.h>

#include "common/reader.h"

/* The byte offset in a ucontext_t of the register with that DWARF number. */
static inline size_t context_offset(unsigned reg)
{
    static const uint8_t words[UNSPOOL_REG_COUNT] = {13, 12, 14, 11, 9, 8, 10, 15, 0,
                                                     1,  2,  3,  4,  5, 6, 7,  16};
    return CONTEXT_GREGS + 8 * words[reg];
}

enum { FAULT_ERROR, FAULT_TRAP, FAULT_MASK, FAULT_ADDRESS, FAULT_WORDS };

/* Whether the fault was that the instruction at `pc` could not be fetched. */
static inline bool context_is_unfetched(const uint64_t fault[FAULT_WORDS], uint64_t pc)
{
    enum { PAGE_FAULT = 14, INSTRUCTION_FETCH = 16 };
    return fault[FAULT_ADDRESS] == pc && fault[FAULT_TRAP] == PAGE_FAULT &&
           fault[FAULT_ERROR] & INSTRUCTION_FETCH;
}

uint64_t usp_x86_64_read_regset(unsigned type, struct span bytes, uint64_t *regs);
#endif

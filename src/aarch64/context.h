/* Where the kernel's structures keep each register. The numbers are spelled out, since a host of
 * another machine has no header for them. Assembly may include this. */
#pragma once

/* In a ucontext_t. */
#define CONTEXT_FAULT 176 /* the address of the thread's last fault */
#define CONTEXT_REGS 184  /* x0 to x30, sp, pc and pstate, as in NT_PRSTATUS */
#define CONTEXT_REGISTERS 34
#define CONTEXT_RECORDS 464 /* the first is that of the vector registers */
#define CONTEXT_VECTORS 480
#define VECTORS_HEAD 0x21046508001 /* that record's size and magic number */
#define SAVED_VECTORS_HEAD \
    0x5d8d15 /* in its place, our unw_getcontext says that it has d8 to d15 */

/* The register set that has the length of SVE's vectors. */
#define REGSET_SVE 0x405

#ifndef __ASSEMBLER__
#include "aarch64/arch.h"

/* The byte offset in a ucontext_t of any register of a walk but A64_VG. */
static inline size_t context_offset(unsigned reg)
{
    return reg < A64_D8 ? CONTEXT_REGS + 8 * reg : CONTEXT_VECTORS + 16 * (8 + reg - A64_D8);
}

/* Whether the fault was that the instruction at `pc` could not be fetched. */
static inline bool context_is_unfetched(const uint64_t *fault, uint64_t pc)
{
    return *fault == pc;
}
#endif

/* For a process that runs on aarch64. x86_64/native.h and what it includes describe each name. */
#pragma once
#include <sys/auxv.h>

#include "aarch64/context.h"

#define HOST (&arch_aarch64)

/* 0 without SVE. */
static inline uint64_t vector_length(void)
{
    enum { HAS_SVE = 1 << 22 };
    uint64_t words = 0;
    if (getauxval(AT_HWCAP) & HAS_SVE) /* cntd x0, by number for older assemblers */
        __asm__ volatile(".inst 0x04e0e3e0; mov %0, x0" : "=r"(words) : : "x0");
    return words;
}

static inline uint64_t present_vector(unsigned reg)
{
    uint64_t values[VECTOR_COLUMNS];
    __asm__ volatile("stp d8, d9, [%1]; stp d10, d11, [%1, #16]\n"
                     "stp d12, d13, [%1, #32]; stp d14, d15, [%1, #48]"
                     : "=m"(values)
                     : "r"(values));
    return values[reg - A64_D8];
}

/* The unw_getcontext of libunwind 1.6 stores no vector registers, so the present ones must do. */
static inline bool context_read(const void *context, unsigned reg, uint64_t *value)
{
    if (reg == A64_VG)
        return (*value = vector_length());
    if (!context)
        return false;
    uint64_t head = reg >= A64_D8 ? peek((uintptr_t)context + CONTEXT_RECORDS) : VECTORS_HEAD;
    *value = head == VECTORS_HEAD || head == SAVED_VECTORS_HEAD
                 ? peek((uintptr_t)context + context_offset(reg))
                 : present_vector(reg);
    return true;
}

/* ---- Landing ---- */

enum { LIBGCC_COLUMNS = 98, LANDING_EXCEPTION = 0, LANDING_SELECTOR = 1, CALL_PUSHED_BYTES = 0 };

_Noreturn void usp_land(const uint64_t *regs, uint64_t sp, uint64_t pc, uint64_t shadow);

/* Our objects are not marked for a guarded control stack, so a process that has them has none. */
static inline uint64_t shadow_find(uint64_t return_address)
{
    (void)return_address;
    return 0;
}

static ALWAYS_INLINE _Noreturn void landing_enter(const uint64_t *regs, uint64_t sp, uint64_t pc,
                                                  uint64_t return_address, uint64_t depth)
{
    (void)return_address, (void)depth;
    usp_land(regs, sp, pc, 0);
}

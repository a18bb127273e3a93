/* The aarch64 half of libunwind's interface. SPDX-License-Identifier: MIT */
#ifndef LIBUNWIND_H
#define LIBUNWIND_H

#include <inttypes.h>
#include <stddef.h>
#include <sys/types.h>
#include <ucontext.h>

#define UNW_TARGET aarch64
#define UNW_TARGET_AARCH64 1
#define UNW_TDEP_CURSOR_LEN 250
#define UNW_TDEP_NUM_EH_REGS 4
#define UNW_WORD_MAX UINT64_MAX
#define _U_TDEP_QP_TRUE 0

typedef uint64_t unw_word_t;
typedef int64_t unw_sword_t;
typedef long double unw_tdep_fpreg_t;

/* UNW_REG_IP has the number of x30, so a cursor gives the IP for both that and the PC. */
typedef enum {
    UNW_AARCH64_X0 = 0,
    UNW_AARCH64_X1 = 1,
    UNW_AARCH64_X2 = 2,
    UNW_AARCH64_X3 = 3,
    UNW_AARCH64_X4 = 4,
    UNW_AARCH64_X5 = 5,
    UNW_AARCH64_X6 = 6,
    UNW_AARCH64_X7 = 7,
    UNW_AARCH64_X8 = 8,
    UNW_AARCH64_X9 = 9,
    UNW_AARCH64_X10 = 10,
    UNW_AARCH64_X11 = 11,
    UNW_AARCH64_X12 = 12,
    UNW_AARCH64_X13 = 13,
    UNW_AARCH64_X14 = 14,
    UNW_AARCH64_X15 = 15,
    UNW_AARCH64_X16 = 16,
    UNW_AARCH64_X17 = 17,
    UNW_AARCH64_X18 = 18,
    UNW_AARCH64_X19 = 19,
    UNW_AARCH64_X20 = 20,
    UNW_AARCH64_X21 = 21,
    UNW_AARCH64_X22 = 22,
    UNW_AARCH64_X23 = 23,
    UNW_AARCH64_X24 = 24,
    UNW_AARCH64_X25 = 25,
    UNW_AARCH64_X26 = 26,
    UNW_AARCH64_X27 = 27,
    UNW_AARCH64_X28 = 28,
    UNW_AARCH64_X29 = 29,
    UNW_AARCH64_X30 = 30,
    UNW_AARCH64_SP = 31,
    UNW_AARCH64_PC = 32,
    UNW_AARCH64_PSTATE = 33,
    UNW_AARCH64_VG = 46,
    UNW_AARCH64_V0 = 64,
    UNW_AARCH64_V1 = 65,
    UNW_AARCH64_V2 = 66,
    UNW_AARCH64_V3 = 67,
    UNW_AARCH64_V4 = 68,
    UNW_AARCH64_V5 = 69,
    UNW_AARCH64_V6 = 70,
    UNW_AARCH64_V7 = 71,
    UNW_AARCH64_V8 = 72,
    UNW_AARCH64_V9 = 73,
    UNW_AARCH64_V10 = 74,
    UNW_AARCH64_V11 = 75,
    UNW_AARCH64_V12 = 76,
    UNW_AARCH64_V13 = 77,
    UNW_AARCH64_V14 = 78,
    UNW_AARCH64_V15 = 79,
    UNW_AARCH64_V16 = 80,
    UNW_AARCH64_V17 = 81,
    UNW_AARCH64_V18 = 82,
    UNW_AARCH64_V19 = 83,
    UNW_AARCH64_V20 = 84,
    UNW_AARCH64_V21 = 85,
    UNW_AARCH64_V22 = 86,
    UNW_AARCH64_V23 = 87,
    UNW_AARCH64_V24 = 88,
    UNW_AARCH64_V25 = 89,
    UNW_AARCH64_V26 = 90,
    UNW_AARCH64_V27 = 91,
    UNW_AARCH64_V28 = 92,
    UNW_AARCH64_V29 = 93,
    UNW_AARCH64_V30 = 94,
    UNW_AARCH64_V31 = 95,
    UNW_AARCH64_FPSR = 96,
    UNW_AARCH64_FPCR = 97,
    UNW_AARCH64_CFA = UNW_AARCH64_SP,

    UNW_TDEP_IP = UNW_AARCH64_X30,
    UNW_TDEP_SP = UNW_AARCH64_SP,
    UNW_TDEP_EH = UNW_AARCH64_X0,
    UNW_TDEP_LAST_REG = UNW_AARCH64_FPCR
} aarch64_regnum_t;

/* A ucontext_t, cut off after the vector registers. A signal handler's may be cast to it. */
struct unw_sigcontext {
    uint64_t fault_address;
    uint64_t regs[31];
    uint64_t sp, pc, pstate;
    uint8_t __reserved[528] __attribute__((aligned(16)));
};

typedef struct {
    unsigned long uc_flags;
    struct ucontext *uc_link;
    stack_t uc_stack;
    sigset_t uc_sigmask;
    struct unw_sigcontext uc_mcontext;
} unw_tdep_context_t;

typedef struct {
    uint32_t _ctx_magic, _ctx_size;
    uint32_t fpsr, fpcr;
    uint64_t vregs[64];
} unw_fpsimd_context_t;

/* In C these take no room in the structures around them. */
__extension__ typedef struct unw_tdep_save_loc {
} unw_tdep_save_loc_t;

__extension__ typedef struct unw_tdep_proc_info {
} unw_tdep_proc_info_t;

/* A macro, as no libunwind has such a function here. It stores the registers that a call would
 * preserve, and marks the context as having d8 to d15. unw_resume comes back with 0. */
#define unw_tdep_getcontext(context)                                                             \
    __extension__({                                                                              \
        uint64_t *unw_regs_ = ((unw_tdep_context_t *)(context))->uc_mcontext.regs;               \
        register uint64_t *unw_x0_ __asm__("x0") = unw_regs_;                                    \
        __asm__ __volatile__(                                                                    \
            "stp xzr, xzr, [x0, #-8]\n"                                                          \
            ".irp n, "                                                                           \
            "1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30\n" \
            "str x\\n, [x0, #8 * \\n]\n"                                                         \
            ".endr\n"                                                                            \
            ".irp n, 8,9,10,11,12,13,14,15\n"                                                    \
            "str d\\n, [x0, #296 + 16 * \\n]\n"                                                  \
            ".endr\n"                                                                            \
            "mov x1, #0x8d15\n movk x1, #0x5d, lsl #16\n str x1, [x0, #280]\n"                   \
            "str xzr, [x0, #264]\n mov x1, sp\n str x1, [x0, #248]\n"                            \
            "adr x1, . + 12\n str x1, [x0, #256]\n mov x0, #0"                                   \
            : "+r"(unw_x0_)                                                                      \
            :                                                                                    \
            : "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13",  \
              "x14", "x15", "x16", "x17", "x18", "x30", "cc", "memory");                         \
        (int)(uintptr_t)unw_x0_;                                                                 \
    })

#include "libunwind-common.h"
#include "libunwind-dynamic.h"

#endif

/* What portable tests need of the machine that they run on. */
#pragma once
#include <ucontext.h>
#include <unspool.h>

#if defined(__x86_64__)
enum { HOST_MACHINE = UNSPOOL_X86_64, HOST_PC = UNSPOOL_RIP, HOST_SP = UNSPOOL_RSP };
#define CONTEXT_PC(context) ((context)->uc_mcontext.gregs[REG_RIP])
#define CONTEXT_SP(context) ((context)->uc_mcontext.gregs[REG_RSP])
#define CONTEXT_FP(context) ((context)->uc_mcontext.gregs[REG_RBP])
#define ON_HOST(x86_64, aarch64) x86_64

/* A system call from the function itself, with no frame of libc's. */
static inline __attribute__((always_inline)) long bare_syscall(long number, long a, long b, long c,
                                                               long d)
{
    register long r10 __asm__("r10") = d;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10)
                     : "rcx", "r11", "memory");
    return number;
}

#elif defined(__aarch64__)
enum { HOST_MACHINE = UNSPOOL_AARCH64, HOST_PC = UNSPOOL_AARCH64_PC, HOST_SP = UNSPOOL_AARCH64_SP };
#define CONTEXT_PC(context) ((context)->uc_mcontext.pc)
#define CONTEXT_SP(context) ((context)->uc_mcontext.sp)
#define CONTEXT_FP(context) ((context)->uc_mcontext.regs[29])
#define ON_HOST(x86_64, aarch64) aarch64

static inline __attribute__((always_inline)) long bare_syscall(long number, long a, long b, long c,
                                                               long d)
{
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c, x3 __asm__("x3") = d, x4 __asm__("x4") = 0;
    register long x5 __asm__("x5") = 0;
    __asm__ volatile("svc #0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
}
#endif

/* On x86_64, tests go through the older calls, which share all but their checks with the new. */
typedef struct ON_HOST(unspool_snapshot, unspool_state) snapshot_t;

/* The most stack that a trace is promised to take. */
enum { TRACE_STACK_BYTES = ON_HOST(4096, 6144) };

/* A multiple of every size of page that the machine's kernels use. */
#define LARGEST_PAGE ON_HOST(4096, 65536)

/* A state that has these two registers alone. */
static inline struct unspool_state state_at(uint64_t pc, uint64_t sp)
{
    struct unspool_state state = {
        .size = sizeof state, .machine = HOST_MACHINE, .known = 1ULL << HOST_PC | 1ULL << HOST_SP};
    state.regs[HOST_PC] = pc;
    state.regs[HOST_SP] = sp;
    return state;
}

/* A state with all of a context's general registers. */
static inline struct unspool_state state_of(const ucontext_t *context)
{
    struct unspool_state state = state_at(CONTEXT_PC(context), CONTEXT_SP(context));
#if defined(__x86_64__)
    static const int places[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                 REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                 REG_R12, REG_R13, REG_R14, REG_R15};
    for (int i = 0; i < HOST_PC; i++)
        state.regs[i] = context->uc_mcontext.gregs[places[i]];
#else
    for (int i = 0; i < HOST_SP; i++)
        state.regs[i] = context->uc_mcontext.regs[i];
#endif
    state.known = (2ULL << HOST_PC) - 1;
    return state;
}

/* A trace after every instruction of a switch of stacks, and of a C++ throw. Each must be one of
 * the true stacks, or the start of one with an end that admits it. Usage: switches CASE */
#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "outside.h"
#include "support/shadow.h"

enum { STACK_WORDS = 1 << 13, STACKS = 2, MAX_STEPS = 200000, ROUNDS = 2 };

static _Alignas(16) uintptr_t fiber_stack[STACK_WORDS];
static struct ledger ledgers[STACKS]; /* the thread's, and the fiber's */
static volatile bool is_stepping, is_judging;
static long steps, wrong, cut;

/* ---- Switches. Each is written twice: with no CFI, and with CFI that has no rules. ---- */

typedef void switch_fn(uintptr_t **from, uintptr_t **to);

#define PUSHES "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
#define POPS "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
#define SWAP "mov %rsp, (%rdi); mov (%rsi), %rsp\n"
#define SWITCH(name, code)                                                            \
    switch_fn name, name##_bare;                                                      \
    __asm__(".pushsection .text\n.p2align 4\n" #name ": " code "\n.p2align 4\n" #name \
            "_bare: .cfi_startproc\n" code "\n.cfi_endproc\n.popsection")

SWITCH(by_return, PUSHES SWAP POPS "ret");
SWITCH(by_pop, PUSHES SWAP POPS "pop %rcx; jmp *%rcx");
SWITCH(by_load, "lea -48(%rsp), %rsp; mov %rbp, 40(%rsp); mov %rbx, 32(%rsp); mov %r12, 24(%rsp)\n"
                "mov %r13, 16(%rsp); mov %r14, 8(%rsp); mov %r15, (%rsp)\n" SWAP
                "mov 48(%rsp), %r8; mov 40(%rsp), %rbp; mov 32(%rsp), %rbx; mov 24(%rsp), %r12\n"
                "mov 16(%rsp), %r13; mov 8(%rsp), %r14; mov (%rsp), %r15; lea 56(%rsp), %rsp\n"
                "mov %rsi, %rdx; jmp *%r8");

static ucontext_t contexts[STACKS];
static uintptr_t *sleeping[STACKS];
static switch_fn *switcher;
static volatile uintptr_t stale;

/* The words around the switch's return address are return addresses too. */
static FRAME void leave_stack(int from)
{
    volatile uintptr_t decoys[] = {stale, stale, stale, stale, stale, stale};
    if (switcher)
        switcher(&sleeping[from], &sleeping[!from]);
    else
        swapcontext(&contexts[from], &contexts[!from]);
    (void)decoys[0];
}

/* ---- The judge ---- */

/* Starts a stack's ledger with the calls that lead to this function's caller. */
static FRAME void open_ledger(struct ledger *ledger)
{
    void *ips[MAX_FRAMES];
    for (int count = backtrace(ips, MAX_FRAMES); count > 2;)
        ledger->calls[ledger->depth++] = (struct call){.address = (uintptr_t)ips[--count]};
}

static bool is_true_of(const struct ledger *ledger, const struct whole_trace *trace)
{
    int frame = ledger_compare(ledger, trace->ips, trace->count, 1);
    return frame < 0 || (frame == trace->count && trace->end != UNSPOOL_END_ROOT);
}

static void judge(const struct whole_trace *trace, bool is_true)
{
    cut += is_true && trace->end != UNSPOOL_END_ROOT;
    if (!is_true && wrong++ < 10)
        printf("wrong at %p, with %d frames: %s\n", trace->ips[0], trace->count,
               unspool_end_text(trace->end));
}

/* A throw's second true stack is known only once it has landed, so its traces are kept. */
static struct whole_trace *kept;
static int kept_count;

static void judge_kept(const struct ledger *ledger)
{
    for (int i = 0; i < kept_count; i++) {
        struct whole_trace *trace = &kept[i];
        /* The unwinder's own frames come first, and then the landing pad. */
        int pad = 1;
        while (pad < trace->count && (uintptr_t)trace->ips[pad] != ledger_frame(ledger, 0)->address)
            pad++;
        judge(trace, pad < trace->count &&
                         ledger_compare(ledger, trace->ips + pad, trace->count - pad, 0) < 0);
    }
    kept_count = 0;
}

/* Closes the calls that a throw has left. It has landed if it comes to no instruction near the
 * last. */
static bool has_landed(struct ledger *ledger, const greg_t *regs)
{
    int depth = ledger->depth;
    while (depth && ledger->calls[depth - 1].sp &&
           ledger->calls[depth - 1].sp <= (uintptr_t)regs[REG_RSP])
        depth--;
    if (depth >= ledger->depth - 1 || (uintptr_t)regs[REG_RIP] - ledger->last_pc < 16)
        return false;
    ledger->depth = depth;
    return true;
}

static void on_trap(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    greg_t *regs = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (++steps == MAX_STEPS)
        abort();
    regs[REG_EFL] = is_stepping ? regs[REG_EFL] | TRAP_FLAG : regs[REG_EFL] & ~TRAP_FLAG;
    struct ledger *ledger = &ledgers[regs[REG_RSP] - (uintptr_t)fiber_stack < sizeof fiber_stack];
    bool is_landing = kept && has_landed(ledger, regs);
    ledger_follow(ledger, regs);
    if (is_landing)
        judge_kept(ledger);
    if (!is_judging)
        return;

    struct whole_trace trace;
    trace.count = unspool_trace(context, 0, trace.ips, trace.flags, MAX_FRAMES, &trace.end);
    bool is_true = is_true_of(&ledgers[0], &trace) || is_true_of(&ledgers[1], &trace);
    if (!outside_agrees(regs, &trace))
        judge(&trace, false);
    else if (kept && !is_true && kept_count < MAX_FRAMES)
        kept[kept_count++] = trace;
    else
        judge(&trace, is_true);
}

static inline __attribute__((always_inline)) void start_stepping(void)
{
    is_stepping = true;
    __asm__ volatile("int3" ::: "memory");
}

/* ---- The work ---- */

static FRAME _Noreturn void fiber(void)
{
    /* makecontext plants a return address, and the other switches a null. */
    if (__builtin_return_address(0))
        ledgers[1].calls[ledgers[1].depth++].address = (uintptr_t)__builtin_return_address(0);
    /* The ledger is to see the call that the fiber sleeps in, but not how the fiber starts. */
    is_judging = true;
    for (;;)
        leave_stack(1);
}

static FRAME void note_stale(void)
{
    stale = (uintptr_t)__builtin_return_address(0);
}

static FRAME void take_turns(void)
{
    note_stale();
    getcontext(&contexts[1]);
    contexts[1].uc_stack = (stack_t){.ss_sp = fiber_stack, .ss_size = sizeof fiber_stack};
    if (switcher) {
        sleeping[1] = &fiber_stack[STACK_WORDS - 2 - SAVED];
        sleeping[1][SAVED] = (uintptr_t)fiber;
    } else {
        makecontext(&contexts[1], fiber, 0);
    }
    open_ledger(&ledgers[0]);
    start_stepping();
    for (volatile int round = 0; round <= ROUNDS; round++)
        leave_stack(0);
    is_stepping = false;
}

void throw_and_catch(void);

static FRAME void run_throw(void)
{
    static struct whole_trace room[MAX_FRAMES];
    kept = room;
    throw_and_catch();
    open_ledger(&ledgers[0]);
    is_judging = true;
    start_stepping();
    throw_and_catch();
    is_stepping = false;
    __asm__ volatile("nop" ::: "memory");
    wrong += kept_count;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        switch_fn *function;
    } switches[] = {{"return", by_return}, {"return-bare", by_return_bare},
                    {"pop", by_pop},       {"pop-bare", by_pop_bare},
                    {"load", by_load},     {"load-bare", by_load_bare},
                    {"swapcontext", NULL}};
    const char *name = argc > 1 ? argv[1] : "";
    outside_start();
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO}, NULL);
    for (size_t i = 0; i < sizeof switches / sizeof *switches; i++) {
        switcher = switches[i].function;
        if (!strcmp(name, switches[i].name))
            take_turns();
    }
    if (!strcmp(name, "throw"))
        run_throw();
    printf("%s: %ld instructions, %ld wrong, %ld cut short\n", name, steps, wrong, cut);
    return wrong || steps < 50 || cut > (kept ? steps / 20 : 0);
}

/* Precise samples, made by single steps: each trap has the registers from after an instruction. The
 * true stack is kept by watching calls and returns. */
#include <signal.h>

#include "remote/self.h"

static unspool_space *space;
static size_t below; /* bytes of the copy that lie below rsp */
static uint64_t last_ip, last_sp, callers[64];
static int depth;
static struct counts {
    int steps, wrong, plain_wrong, returns, inferred, lost;
} counts;

static bool is_true(const struct trace *trace)
{
    if (trace->end != UNSPOOL_END_ROOT || trace->count <= depth || trace->ips[0] != last_ip)
        return false;
    for (int i = 0; i < depth; i++)
        if (trace->ips[1 + i] != callers[depth - 1 - i] ||
            trace->flags[1 + i] & UNSPOOL_FRAME_EXACT)
            return false;
    return true;
}

static void check(const greg_t *regs, bool is_return)
{
    static uint8_t copy[256 << 10];
    struct unspool_state snapshot = {.size = sizeof snapshot,
                                     .machine = UNSPOOL_X86_64,
                                     .known = RIP_AND_RSP | 1 << UNSPOOL_RBP | 1 << UNSPOOL_R10,
                                     .stack = copy,
                                     .stack_address = regs[REG_RSP] - below};
    snapshot.regs[UNSPOOL_RIP] = last_ip;
    snapshot.regs[UNSPOOL_RSP] = regs[REG_RSP];
    snapshot.regs[UNSPOOL_RBP] = regs[REG_RBP];
    snapshot.regs[UNSPOOL_R10] = regs[REG_R10];
    snapshot.stack_size = (uint64_t)__libc_stack_end - snapshot.stack_address;
    copy_stack(copy, snapshot.stack_address, snapshot.stack_size);

    struct trace trace = trace_of(space, &snapshot);
    counts.plain_wrong += !is_true(&trace);
    snapshot.flags = UNSPOOL_STATE_PRECISE;
    trace.count =
        unspool_space_unwind_state(space, &snapshot, trace.ips, trace.flags, FRAMES, &trace.end);
    bool is_lost = is_return && trace.count == 1 && trace.end == UNSPOOL_END_NO_REGISTER;
    counts.steps++;
    counts.returns += is_return;
    counts.lost += is_lost;
    counts.wrong += !is_lost && !is_true(&trace);
    counts.inferred += trace.count > 1 && trace.flags[1] == UNSPOOL_FRAME_GUESSED;
}

static void on_step(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    const greg_t *regs = ((ucontext_t *)context)->uc_mcontext.gregs;
    uint64_t ip = regs[REG_RIP], sp = regs[REG_RSP], top = 0;
    copy_stack(&top, sp, sizeof top);
    bool is_return = depth && sp == last_sp + 8 && ip == callers[depth - 1];
    if (depth)
        check(regs, is_return);
    depth -= is_return;
    if (sp == last_sp - 8 && top - last_ip - 2 < 8 && ip - last_ip > 8)
        callers[depth++] = top;
    last_ip = ip;
    last_sp = sp;
}

void stepped(void (*function)(void)), direct(void), indirect(void), ambiguous(void), clear(void);

#define FUNCTION(name, body) \
    ".p2align 5; .type " #name ", @function; " #name ": .cfi_startproc;" body "; .cfi_endproc;"
#define GROW(bytes) "sub $" #bytes ", %rsp; .cfi_adjust_cfa_offset " #bytes ";"
#define SHRINK(bytes) "add $" #bytes ", %rsp; .cfi_adjust_cfa_offset -" #bytes ";"

/* clang-format off */
__asm__(".pushsection .text;"
    FUNCTION(stepped, GROW(8) "pushf; orl $0x100, (%rsp); popf; nop; call *%rdi; pushf;"
                      "andl $~0x100, (%rsp); popf;" SHRINK(8) "ret")
    FUNCTION(leaf, "push %rbx; .cfi_adjust_cfa_offset 8; pop %rbx; .cfi_adjust_cfa_offset -8; ret")
    FUNCTION(framed, "push %rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16; mov %rsp, %rbp;"
                     ".cfi_def_cfa_register rbp; sub $48, %rsp; call leaf; leave;"
                     ".cfi_def_cfa rsp, 8; .cfi_restore rbp; ret")
    FUNCTION(middle, GROW(40) "jmp 1f; ud2; 1: call framed;" SHRINK(40) "ret")
    FUNCTION(direct, GROW(8) "call middle;" SHRINK(8) "ret")
    FUNCTION(indirect, GROW(8) "lea leaf(%rip), %rax; call *%rax;" SHRINK(8) "ret")
    /* The frame of `large` holds a stale return address, just where `small` would have its own. */
    FUNCTION(small, GROW(8) "call leaf;" SHRINK(8) "ret")
    FUNCTION(large, GROW(40) "lea 2f(%rip), %rax; mov %rax, 8(%rsp); call leaf;" SHRINK(40) "ret")
    FUNCTION(ambiguous, GROW(8) "call large;" SHRINK(8) "ret; call small; 2: ud2")
    /* Here it lies elsewhere. */
    FUNCTION(roomy, GROW(40) "lea 2b(%rip), %rax; mov %rax, 24(%rsp); lea leaf+1(%rip), %rax;"
                    "mov %rax, 8(%rsp); call leaf;" SHRINK(40) "ret")
    FUNCTION(clear, GROW(8) "call roomy;" SHRINK(8) "ret")
    ".popsection");
/* clang-format on */

static void run(void (*function)(void), size_t bytes_below, int inferred, int lost)
{
    struct sigaction action = {.sa_sigaction = on_step, .sa_flags = SA_SIGINFO};
    sigaction(SIGTRAP, &action, NULL);
    space = space_of_self();
    below = bytes_below;
    counts = (struct counts){0};
    last_sp = 0;
    stepped(function);
    unspool_space_free(space);
    assert_true(counts.steps > 6 && counts.plain_wrong > counts.returns);
    assert_int_equal(counts.wrong, 0);
    assert_int_equal(counts.inferred, inferred);
    assert_int_equal(counts.lost, lost);
}

static void every_instruction_is_allowed_for(void **state)
{
    (void)state;
    run(direct, 128, 0, 0);
    run(indirect, 128, 0, 0);
}

/* `stepped` calls through a pointer, which hides it and the function that it calls. */
static void a_popped_address_is_inferred_from_direct_calls(void **state)
{
    (void)state;
    run(direct, 0, 2, 2);
    run(indirect, 0, 0, 2);
}

static void two_callers_that_fit_give_none(void **state)
{
    (void)state;
    run(ambiguous, 0, 0, 3);
    run(clear, 0, 1, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_instruction_is_allowed_for),
        cmocka_unit_test(a_popped_address_is_inferred_from_direct_calls),
        cmocka_unit_test(two_callers_that_fit_give_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

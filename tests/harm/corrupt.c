/* Seeded damage to a live stack, each trial in its own process, with cold caches or warm. The
 * frames below the damage must be right, and the walk must end. Built with frame pointers. With an
 * argument, process_vm_readv is denied. */
#include "filter.h"
#include "support/random.h"

enum { TRIALS = 60, DEPTH = 6, ENDLESS = 5000, STACK_BYTES = 16 * PAGE };

static uint64_t seed;
static uintptr_t *frames[DEPTH]; /* innermost first */
static bool is_damaged, in_handler;
static char *area; /* pages: readable, PROT_NONE, unmapped, and beyond the end of a file */

static uintptr_t below(uint32_t limit)
{
    return random_below(&seed, limit);
}

static uintptr_t unreadable(void)
{
    uintptr_t offset = below(PAGE - 16) & (below(4) ? -8 : -1);
    const uintptr_t choices[] = {(uintptr_t)area + PAGE - 1 - below(7), /* straddles two pages */
                                 (uintptr_t)area + PAGE + offset,
                                 (uintptr_t)area + 2L * PAGE + offset,
                                 (uintptr_t)area + 3L * PAGE + offset,
                                 0x4141414141410000 + offset,
                                 1 + offset,
                                 -1 - offset,
                                 -1 - below(16),
                                 INT64_MAX - below(16),
                                 (1ULL << 47) - below(16),
                                 0xffffffffff600000 + offset};
    return choices[below(sizeof choices / sizeof *choices)];
}

/* May also be readable. */
static uintptr_t garbage(void)
{
    uintptr_t distance = 1ULL << (10 + below(22));
    const uintptr_t choices[] = {unreadable(),
                                 unreadable(),
                                 (uintptr_t)frames[0] + distance,
                                 (uintptr_t)frames[0] - distance,
                                 (uintptr_t)area + below(PAGE),
                                 random_next(&seed),
                                 0};
    return choices[below(sizeof choices / sizeof *choices)];
}

/* What a kind of damage is given. `context` is null outside a signal handler. */
struct victim {
    uintptr_t *frame;
    ucontext_t *context, *spare;
    void *restorer;
};

static void unreadable_fp(const struct victim *victim)
{
    victim->frame[0] = unreadable();
}

static void garbage_fp(const struct victim *victim)
{
    victim->frame[0] = garbage();
}

static void garbage_return(const struct victim *victim)
{
    victim->frame[1] = garbage();
    if (below(2))
        garbage_fp(victim);
}

static void unreadable_sp(const struct victim *victim)
{
    CONTEXT_SP(victim->context) = (greg_t)unreadable();
    CONTEXT_FP(victim->context) = (greg_t)unreadable();
}

static void garbage_registers(const struct victim *victim)
{
    greg_t *registers = (greg_t *)&victim->context->uc_mcontext.ON_HOST(gregs, regs);
    for (int i = 0; i <= HOST_PC; i++)
        if (below(2))
            registers[i] = (greg_t)garbage();
}

static void frame_loop(const struct victim *victim)
{
    victim->frame[0] = (uintptr_t)(below(2) ? victim->frame : frames[0]);
}

/* A cycle of one signal frame, or of two. */
static void signal_loop(const struct victim *victim)
{
    const greg_t above_sp = ON_HOST(0, sizeof(siginfo_t)); /* a context, at the restorer */
    CONTEXT_PC(victim->context) = (greg_t)victim->restorer;
    CONTEXT_SP(victim->context) = (greg_t)victim->context - above_sp;
    if (below(2)) {
        memcpy(victim->spare, victim->context,
               offsetof(ucontext_t, uc_mcontext) + sizeof(mcontext_t));
        CONTEXT_SP(victim->context) = (greg_t)victim->spare - above_sp;
    }
}

static void scramble(const struct victim *victim)
{
    (void)victim;
    for (uintptr_t *word = frames[0]; word < frames[DEPTH - 1]; word++) {
        const uintptr_t choices[] = {*word, garbage(), (uintptr_t)frames[below(DEPTH)],
                                     (uintptr_t)printf + below(100000)};
        *word = choices[below(4)];
    }
}

static const struct kind {
    const char *name;
    void (*damage)(const struct victim *victim);
    bool needs_signal;
    bool may_reach_root; /* by luck, or by a guess that bridges the damage */
} kinds[] =
    {
        {"an unreadable fp", unreadable_fp, false, false},
        {"a garbage fp", garbage_fp, false, true},
        {"a garbage return address", garbage_return, false, true},
        {"an unreadable sp", unreadable_sp, true, false},
        {"garbage registers", garbage_registers, true, true},
        {"frames in a loop", frame_loop, false, false},
        {"signal frames in a loop", signal_loop, true, false},
        {"scrambled frames", scramble, false, true},
},
  *kind;

static void check(bool condition, const char *call, const char *fault)
{
    if (!condition) {
        fprintf(stderr, "%s %s\n", call, fault);
        _exit(1);
    }
}

/* Whether a guess has found the very frames that the damage hid. */
static bool is_bridged(void *const *ips, const uint8_t *flags, int count)
{
    int level = 0;
    bool is_guessed = false;
    for (int i = 0; i < count && level < DEPTH; i++) {
        is_guessed |= flags[i] & UNSPOOL_FRAME_GUESSED;
        if ((uintptr_t)ips[i] == frames[level][1])
            level++;
        else if (level)
            return false;
    }
    return is_guessed && level == DEPTH;
}

static FRAME void trace(int first_entry)
{
    static void *ips[ENDLESS];
    static uint8_t flags[ENDLESS];
    for (volatile int round = 0; round < 2 * ENTRY_COUNT; round++) {
        int entry = (first_entry + round) % ENTRY_COUNT;
        int count = entry_trace(entry, ips, ENDLESS);
        check(count < ENDLESS, entry_name(entry), "does not end");
        check(count >= 2 && ips[1] == __builtin_return_address(0), entry_name(entry),
              "loses the sound frames");
        /* An interrupted instruction can really be at 0. */
        check(ips[count - 1] || kind->damage == garbage_registers, entry_name(entry),
              "ends with a null address");
    }
    enum unspool_end end = 0;
    int count = unspool_trace(NULL, 0, ips, flags, ENDLESS, &end);
    check(end > 0 && end < UNSPOOL_END_INVALID && end != UNSPOOL_END_FULL, "unspool_trace",
          "gives no reason");
    if (!is_damaged || !(kind->may_reach_root || is_bridged(ips, flags, count)))
        check((end == UNSPOOL_END_ROOT) == !is_damaged,
              "unspool_trace says:", unspool_end_text(end));
}

static FRAME void damage_and_trace(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    ucontext_t spare;
    struct victim victim = {frames[1 + below(DEPTH - 2)], context, &spare,
                            __builtin_return_address(0)};
    if (is_damaged)
        kind->damage(&victim);
    trace((int)below(ENTRY_COUNT));
    if (is_damaged)
        _exit(0);
}

static FRAME void descend(int level)
{
    frames[level] = __builtin_frame_address(0);
    RELY_ON_FRAME_POINTER();
    if (level)
        descend(level - 1);
    else if (in_handler)
        raise(SIGUSR1);
    else
        damage_and_trace(0, NULL, NULL);
}

static void trial(void)
{
    for (;; is_damaged = true)
        descend(DEPTH - 1);
}

static void *trial_in_thread(void *unused)
{
    trial();
    return unused;
}

/* On the first thread, on another, or on a coroutine whose stack ends at the guard pages. */
static void start_trial(int number)
{
    seed = (uint64_t)(kind - kinds) << 32 | number;
    is_damaged = number % 2;
    in_handler = kind->needs_signal || below(2);
    handle(SIGUSR1, damage_and_trace, below(2) ? SA_ONSTACK : 0);
    if (number % 3 == 0)
        trial();
    else if (number % 3 == 1)
        pthread_join(start_thread(trial_in_thread, NULL), NULL);
    else
        run_on(area - STACK_BYTES, STACK_BYTES, trial);
}

int main(int argc, char **argv)
{
    (void)argv;
    use_signal_stack(map_bytes(STACK_BYTES, MAP_PRIVATE), STACK_BYTES);
    area = map_bytes(STACK_BYTES + 5 * PAGE, MAP_PRIVATE) + STACK_BYTES;
    must(mprotect(area + PAGE, PAGE, PROT_NONE) == 0);
    must(mmap(area + 3L * PAGE, PAGE, PROT_READ, MAP_SHARED | MAP_FIXED,
              (int)syscall(SYS_memfd_create, "empty", 0), 0) != MAP_FAILED);
    must(munmap(area + 2L * PAGE, PAGE) == 0);
    if (argc > 1)
        deny_calls((const int[]){SYS_process_vm_readv, -1}, EPERM);

    int failures = 0;
    for (kind = kinds; kind < kinds + sizeof kinds / sizeof *kinds; kind++) {
        for (int number = 0; number < TRIALS; number++) {
            pid_t child = fork_watched();
            if (!child) {
                start_trial(number);
                _exit(1);
            }
            const char *fate = wait_for(child);
            if (fate && failures++ < 20)
                printf("%s, trial %d: %s\n", kind->name, number, fate);
        }
    }
    printf("%d of %zu trials failed\n", failures, TRIALS * sizeof kinds / sizeof *kinds);
    return failures != 0;
}

/* A timer hits the unwinder's narrow windows only by luck, so here a trace is single-stepped. At
 * each chosen instruction a forked child interrupts it with more unwinding, and then lets it
 * finish. */
#include "harm.h"
#include "support/sites.h"

enum { TRAP_FLAG = 0x100 };

static struct shadow shadow;
static int entry;
static long steps, stride, failures;
static long *steps_taken; /* shared with the first process */
static bool is_child, is_wrong;

DEFINE_SITES(many_sites, 100);

static FRAME void trace_elsewhere(void *unused)
{
    (void)unused;
    struct shadow own;
    own.depth = 0;
    SHADOW_ENTER(&own);
    is_wrong |= !traces_right(entry, &own);
}

static void elsewhere(void)
{
    many_sites(trace_elsewhere, NULL);
}

/* Traces on another stack share nothing with the interrupted one. They replace what the thread
 * remembers, grow the table and, after a flush, take over its slots. */
static FRAME void intrude(long manner)
{
    static char stack[16 * PAGE];
    SHADOW_ALLOW_GAP(&shadow);
    if (manner % 2)
        entry_flush(entry);
    if (manner % 4)
        run_on(stack, sizeof stack, elsewhere);
    if (manner % 4 != 1)
        is_wrong |= !traces_right(entry, &shadow);
}

static void on_step(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    if (++steps % stride)
        return;
    pid_t child = fork_watched();
    if (!child) {
        is_child = true;
        ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
        intrude(steps / stride);
        return;
    }
    const char *fate = wait_for(child);
    if (fate && !failures++)
        fprintf(stderr, "interrupted at instruction %ld: %s\n", steps, fate);
}

/* Sets the trap flag, or clears it. */
void set_flags(long trap_flag);
__asm__(
    ".pushsection .text\n"
    "set_flags: .cfi_startproc; push %rdi; .cfi_def_cfa_offset 16; popf; .cfi_def_cfa_offset 8\n"
    "ret; .cfi_endproc; .popsection");

static FRAME void trace(bool is_stepped)
{
    SHADOW_ENTER(&shadow);
    void *ips[FRAMES_MAX];
    set_flags(is_stepped ? TRAP_FLAG : 0);
    int count = entry_trace(entry, ips, FRAMES_MAX);
    set_flags(0);
    is_wrong |= !shadow_matches(&shadow, ips, count);
}

static FRAME void descend(int levels, bool is_stepped)
{
    SHADOW_ENTER(&shadow);
    __asm__ volatile("" : : "r"(__builtin_alloca(levels + 1)) : "memory");
    if (levels)
        descend(levels - 1, is_stepped);
    else
        trace(is_stepped);
}

/* The stepped trace shares its outer frames with the earlier ones, and has traces after it too. */
static FRAME void play(int earlier_traces)
{
    for (volatile int i = -earlier_traces; i < 3; i++)
        descend(i ? 5 : 3, i == 0);
    if (!is_child)
        *steps_taken = steps;
    _exit(is_wrong || failures);
}

static void first(void)
{
    play(0);
}

/* Somewhere among these, a thread starts to remember its traces. */
static void second(void)
{
    play(1);
}

static void warm(void)
{
    play(10);
}

/* Stops a few records short of the first growth. The
 * drop-in has no counters, so its table is filled in step with the native one. */
static void fill(void *shapes_at_growth)
{
    void *ips[FRAMES_MAX];
    if (unspool_stat(UNSPOOL_STAT_SHAPES) + 3 >= *(int64_t *)shapes_at_growth)
        play(0);
    for (volatile int other = ENTRY_NATIVE; other <= ENTRY_BACKTRACE; other++)
        entry_trace(other, ips, FRAMES_MAX);
}

static void find_growth(void *shapes_at_growth)
{
    void *ips[FRAMES_MAX];
    *(int64_t *)shapes_at_growth = unspool_stat(UNSPOOL_STAT_SHAPES);
    unspool_backtrace(ips, FRAMES_MAX);
    if (unspool_stat(UNSPOOL_STAT_GROWTHS))
        _exit(0);
}

static void growing(void)
{
    void *shapes_at_growth = map_bytes(PAGE, MAP_SHARED);
    pid_t child = fork_watched();
    must(!child || !wait_for(child));
    many_sites(child ? fill : find_growth, shapes_at_growth);
    _exit(1);
}

static const char *run(void (*scene)(void), long interval)
{
    stride = interval;
    pid_t child = fork_watched();
    if (!child)
        scene();
    return wait_for(child);
}

/* With an argument, every instruction is interrupted, which takes minutes. */
int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
        long interruptions; /* at most */
    } scenes[] = {{"first", first, 150},
                  {"second", second, 800},
                  {"warm", warm, 800},
                  {"growing", growing, 150}};
    (void)argv;
    int status = 0;
    steps_taken = (long *)map_bytes(PAGE, MAP_SHARED);
    handle(SIGTRAP, on_step, 0);
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++) {
        for (entry = 0; entry < ENTRY_COUNT; entry++) {
            const char *fate = run(scenes[i].play, INT64_MAX);
            if (!fate)
                fate =
                    run(scenes[i].play, argc > 1 ? 1 : *steps_taken / scenes[i].interruptions + 1);
            printf("%s trace by %s: %ld instructions, interrupted at 1 in %ld: %s\n",
                   scenes[i].name, entry_name(entry), *steps_taken, stride, fate ? fate : "right");
            status |= fate || *steps_taken < 20;
        }
    }
    return status;
}

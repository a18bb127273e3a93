/* A timer hits the unwinder's narrow windows only by luck, so here a trace is single-stepped. At
 * each chosen instruction a forked child interrupts it with more unwinding, and then lets it
 * finish. */
#include "harm.h"
#include "support/sites.h"

enum { TRAP_FLAG = 0x100, CHILDREN_MAX = 250 };

static struct shadow shadow;
static int entry;
static long steps, stride, failures;
static long *steps_taken; /* shared with the first process */
static bool is_child, is_wrong;

DEFINE_SITES(many_sites, 300);

static FRAME void nested_trace(void *unused)
{
    (void)unused;
    SHADOW_ALLOW_GAP(&shadow);
    is_wrong |= !traces_right(entry, &shadow);
}

/* A trace alone; then one that grows the table; then one that hands its slots to other addresses.
 */
static void intrude(long manner)
{
    if (manner == 2)
        entry_flush(entry);
    if (manner)
        many_sites(nested_trace, NULL);
    nested_trace(NULL);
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
        intrude(steps / stride % 3);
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

/* An argument is the most interruptions for each trace; enough of them reach every instruction. */
int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {{"first", first}, {"second", second}, {"warm", warm}, {"growing", growing}};
    long children = argc > 1 ? strtol(argv[1], NULL, 10) : CHILDREN_MAX;
    int status = 0;
    must(children > 0);
    steps_taken = (long *)map_bytes(PAGE, MAP_SHARED);
    handle(SIGTRAP, on_step, 0);
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++) {
        for (entry = 0; entry < ENTRY_COUNT; entry++) {
            const char *fate = run(scenes[i].play, INT64_MAX);
            if (!fate)
                fate = run(scenes[i].play, *steps_taken / children + 1);
            printf("%s trace by %s: %ld instructions, interrupted at 1 in %ld: %s\n",
                   scenes[i].name, entry_name(entry), *steps_taken, stride, fate ? fate : "right");
            status |= fate || *steps_taken < 20;
        }
    }
    return status;
}

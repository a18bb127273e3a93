/* One plugin is closed, and another with a larger frame is opened at its address, while traces run.
 */
#include "races.h"

enum { CODE_BYTES = 64 };

static void *library, *bystander;
static through_fn *through;
static char successor[CODE_BYTES];
static bool is_stepped, is_wrong;

static FRAME void land(struct shadow *shadow, uintptr_t return_address)
{
    SHADOW_SCOPE(outer, shadow, return_address);
    SHADOW_ENTER(shadow);
    if (is_stepped) {
        is_stepped = false;
        INTERLEAVED(is_wrong |= !traces_right(ENTRY_NATIVE, shadow));
    } else {
        is_wrong |= !traces_right(ENTRY_NATIVE, shadow);
    }
}

static FRAME void trace_through(void)
{
    struct shadow shadow;
    shadow.depth = 0;
    SHADOW_ENTER(&shadow);
    through(&shadow, land);
}

static FRAME void trace_elsewhere(void)
{
    struct shadow shadow;
    shadow.depth = 0;
    SHADOW_ENTER(&shadow);
    is_wrong |= !traces_right(ENTRY_NATIVE, &shadow);
}

static void warm(void)
{
    for (volatile int i = 0; i < 4; i++)
        trace_through();
}

static void warm_in_thread(void)
{
    interleave_in_thread(warm);
}

/* The traces map their memory first, so that the plugin's place stays free for the next. */
static void start(void)
{
    through = load_plugin("./other.so", &bystander);
    memcpy(successor, (const void *)through, sizeof successor);
    warm_in_thread();
    warm();
    through = load_plugin("./plugin.so", &library);
    warm_in_thread();
    warm();
}

static void swap(void)
{
    through_fn *former = through;
    dlclose(library);
    through = load_plugin("./third.so", &library);
    must(through == former);
}

static bool all_is_well(void)
{
    warm();
    warm_in_thread();
    return !is_wrong;
}

static void swap_and_trace(void)
{
    swap();
    warm_in_thread();
}

/* The first round makes the stepped trace short, as it has nothing left to learn. */
static bool trace_after(void (*change)(void))
{
    for (volatile int round = 0; round < 2; round++) {
        if (round) {
            start();
            change();
        }
        INTERLEAVED_IF(round, trace_elsewhere());
    }
    return all_is_well();
}

static bool tracing_elsewhere(void)
{
    return trace_after(warm);
}

static bool tracing_after_a_swap(void)
{
    return trace_after(swap);
}

static void close_bystander(void)
{
    dlclose(bystander);
}

static bool learning(void)
{
    start();
    swap();
    is_stepped = true;
    trace_through();
    return all_is_well();
}

/* As soon as the plugin is unmapped, a JIT may put code in its place. */
static void take_its_place(void)
{
    char *page = (char *)((uintptr_t)through & -PAGE);
    if (mmap(page, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) ==
        page)
        memcpy((void *)through, successor, sizeof successor);
    warm();
}

static bool closing(void)
{
    start();
    INTERLEAVED(dlclose(library));
    return !is_wrong;
}

int main(void)
{
    static const struct intruder tracers[] = {{"a handler's trace", warm},
                                              {"another thread's trace", warm_in_thread},
                                              {"siglongjmp", interleave_jump}};
    interleaving.visits_max = 1;
    bool is_right =
        interleave("a trace, against dlclose and dlopen", tracing_elsewhere, swap_and_trace);
    is_right &=
        against_each("the first trace after them", tracing_after_a_swap, tracers, COUNT(tracers));
    interleaving.is_sparse = true;
    interleaving.visits_max = 2;
    is_right &= interleave("dlclose, against a trace of its successor", closing, take_its_place);
    is_right &= interleave("a plugin's first trace, against dlclose", learning, close_bystander);
    return !is_right;
}

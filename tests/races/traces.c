/* A trace, at each stage of a thread's life, against other traces, flushes and jumps. */
#include "races.h"
#include "support/sites.h"

static struct shadow shadow;
static int entry;
static bool is_wrong;

DEFINE_SITES(many_sites, 100);

static FRAME void trace_elsewhere(void *unused)
{
    (void)unused;
    struct shadow own;
    own.depth = 0;
    SHADOW_ENTER(&own);
    is_wrong |= !traces_right(entry, &own);
}

/* These traces share nothing with the interrupted one. They grow the tables and, after a flush,
 * take over their slots. */
static void elsewhere(void)
{
    many_sites(trace_elsewhere, NULL);
}

/* The handler runs on the thread's own stack, so its traces would use the thread's memo. */
static FRAME void flush_and_trace(void)
{
    SHADOW_ALLOW_GAP(&shadow);
    is_wrong |= !traces_right(entry, &shadow);
    entry_flush(entry);
    elsewhere();
    is_wrong |= !traces_right(entry, &shadow);
}

static FRAME void trace_once(void)
{
    SHADOW_ALLOW_GAP(&shadow);
    is_wrong |= !traces_right(entry, &shadow);
}

static FRAME void trace(bool is_stepped)
{
    SHADOW_ENTER(&shadow);
    void *ips[FRAMES_MAX];
    volatile int count = 0;
    INTERLEAVED_IF(is_stepped, count = entry_trace(entry, ips, FRAMES_MAX));
    is_wrong |= !interleaving.was_left && !shadow_matches(&shadow, ips, count);
}

static bool is_sampled, is_sample_stepped;

static FRAME void on_sample(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
    SHADOW_ALLOW_GAP(&shadow);
    trace(is_sample_stepped);
}

static FRAME void descend(int levels, bool is_stepped)
{
    SHADOW_ENTER(&shadow);
    __asm__ volatile("" : : "r"(__builtin_alloca(levels + 1)) : "memory");
    if (levels)
        descend(levels - 1, is_stepped);
    else if (is_sampled)
        is_sample_stepped = is_stepped, raise(SIGPROF);
    else
        trace(is_stepped);
}

/* The stepped trace shares its outer frames with the earlier ones. Those after it must be right,
 * and must soon need no unwind table. */
static FRAME bool play(int earlier_traces)
{
    int64_t misses = 0;
    for (volatile int i = -earlier_traces; i < 8; i++) {
        if (i == 4)
            misses = unspool_stat(UNSPOOL_STAT_MISSES);
        descend(i == 0 || i == 1 ? 6 : 3 + i % 2, i == 0);
    }
    return !is_wrong && misses == unspool_stat(UNSPOOL_STAT_MISSES) && !is_any_signal_blocked();
}

static bool first(void)
{
    return play(0);
}

/* With this one, a thread starts to remember its traces. */
static bool second(void)
{
    return play(1);
}

static bool third(void)
{
    return play(2);
}

static bool warm(void)
{
    return play(10);
}

/* The memo serves the frames behind the signal frame. */
static bool sampled(void)
{
    is_sampled = true;
    handle(SIGPROF, on_sample, SA_NODEFER);
    return play(10);
}

/* A trace that interrupts this one gives the thread its memo. */
static bool first_sample(void)
{
    is_sampled = true;
    handle(SIGPROF, on_sample, SA_NODEFER);
    return play(0);
}

/* The memo is then confirmed in one pass. */
static bool repeated(void)
{
    for (volatile int i = -6; i < 3; i++)
        descend(3, i == 0);
    return !is_wrong && !is_any_signal_blocked();
}

static bool after_a_flush(void)
{
    descend(3, false);
    descend(3, false);
    descend(3, false);
    entry_flush(entry);
    return play(0);
}

static bool flushing(void)
{
    descend(3, false);
    descend(3, false);
    INTERLEAVED(entry_flush(entry));
    for (int i = 0; i < 3; i++)
        elsewhere();
    int64_t misses = 0;
    for (volatile int i = 0; i < 2; i++) {
        misses = unspool_stat(UNSPOOL_STAT_MISSES);
        elsewhere();
    }
    return !is_wrong && misses == unspool_stat(UNSPOOL_STAT_MISSES);
}

int main(void)
{
    static const struct intruder intruders[] = {{"a flush and traces", flush_and_trace},
                                                {"siglongjmp", interleave_jump}};
    interleaving.visits_max = 1;
    bool is_right = against_each("a first trace", first, intruders, 2);
    is_right &= interleave("a first sample, against a trace", first_sample, trace_once);
    is_right &= against_each("a second trace", second, intruders, 2);
    is_right &= against_each("a trace after a flush", after_a_flush, intruders, 1);
    interleaving.visits_max = 3;
    is_right &= against_each("a third trace", third, intruders, 2);
    is_right &= against_each("a warm trace", warm, intruders, 2);
    is_right &= against_each("a repeated trace", repeated, intruders, 2);
    is_right &= against_each("a sample", sampled, intruders, 2);
    is_right &= against_each("a flush", flushing, intruders, 2);
    entry = ENTRY_STEP;
    is_right &= against_each("warm unw_step", warm, intruders, 2);
    return !is_right;
}

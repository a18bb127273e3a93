/* probe() is a test's innermost frame: it compares every entry point with the shadow stack, at a
 * first try and repeated. Include this in one file of a fixture, and return probe_verdict(). */
#pragma once
#include <stdio.h>

#include "support/entry.h"
#include "support/shadow.h"

enum { PROBE_FRAMES = SHADOW_MAX + 64, PROBE_ROUNDS = 3, PROBE_REPORTS = 10 };

static struct {
    /* Set by the test. */
    bool flush;           /* empty the caches first; otherwise whatever is stale in them shows */
    bool must_end;        /* no frame may follow the outermost note */
    bool must_reach_root; /* unspool_trace must end with UNSPOOL_END_ROOT */
    /* Counted here. */
    int probes, faults;
} probe_state;

static inline void probe_fault(const char *entry, int round, const char *what, const char *name)
{
    if (__atomic_fetch_add(&probe_state.faults, 1, __ATOMIC_RELAXED) < PROBE_REPORTS)
        fprintf(stderr, "%s, try %d: %s %s\n", entry, round + 1, what, name);
}

static inline void probe_compare(const struct shadow *shadow, const char *entry, int round,
                                 void *const *ips, int count)
{
    int used;
    const struct shadow_note *missed = shadow_compare(shadow, ips, count, &used);
    if (missed)
        probe_fault(entry, round, used >= count ? "ends in" : "wrong caller of", missed->name);
    else if (probe_state.must_end && count > used)
        probe_fault(entry, round, "invents a frame above", shadow->notes[0].name);
}

static FRAME __attribute__((unused)) void probe(struct shadow *shadow)
{
    SHADOW_ENTER(shadow);
    void *ips[PROBE_FRAMES];
    for (int entry = ENTRY_COUNT; entry--;) {
        if (probe_state.flush)
            entry_flush(entry);
        /* volatile: unrolled, the rounds would not repeat one call site. */
        for (volatile int round = 0; round < PROBE_ROUNDS; round = round + 1) {
            int count = entry_trace(entry, ips, PROBE_FRAMES);
            probe_compare(shadow, entry_name(entry), round, ips, count);
        }
    }

    enum unspool_end end;
    int count = unspool_trace(NULL, 0, ips, NULL, PROBE_FRAMES, &end);
    probe_compare(shadow, "unspool_trace", 0, ips, count);
    if (probe_state.must_reach_root && end != UNSPOOL_END_ROOT)
        probe_fault("unspool_trace", 0, "stops short of the root:", unspool_end_text(end));
    __atomic_fetch_add(&probe_state.probes, 1, __ATOMIC_RELAXED);
}

/* An exit status: 0 if probe() ran, and every trace was right. */
static inline int probe_verdict(void)
{
    printf("%d wrong traces at %d probes\n", probe_state.faults, probe_state.probes);
    return probe_state.faults || !probe_state.probes;
}

/* Traces of a random call graph against its shadow stack. An argument divides their number. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "graph.h"
#include "support/entry.h"
#include "support/random.h"
#include "support/unit.h"

enum { TRACES = 1000000, THREADS = 32, REPORTS = 5, FRAMES_MAX = SHADOW_MAX + 2, UNTOUCHED = 0x55 };

struct run {
    struct graph graph; /* first, so that a stack leads to its run */
    long wrong, deep, cut_short;
    /* Traces that began at the last one's rsp and return address, and yet had other callers. */
    long lookalikes;
    uintptr_t last_frame, last_caller, last_digest;
    void *ips[FRAMES_MAX + 1];
    uint8_t flags[FRAMES_MAX + 1];
};

/* One trace: what was asked, and what came of it. */
struct trace {
    const char *call;
    int depth; /* of the shadow that it must match */
    int skip, max;
    bool starts_here; /* so that frame 0 is in observe(), and has no note */
    bool has_flags;
    int count;
    enum unspool_end end; /* 0 if not asked for */
};

static long divisor = 1;
static atomic_int reports;

static const char *find_fault(const struct run *run, const struct shadow *shadow,
                              const struct trace *trace)
{
    int frames = trace->depth + trace->starts_here;
    int left = frames > trace->skip ? frames - trace->skip : 0;
    for (int i = 0; i < trace->count && i < left; i++) {
        int level = frames - 1 - trace->skip - i;
        const struct shadow_note *note = level < trace->depth ? &shadow->notes[level] : NULL;
        if (note && (uintptr_t)run->ips[i] != note->address)
            return note->name;
        bool is_exact = note && note->name == graph_interrupted;
        if (trace->has_flags && run->flags[i] != (is_exact ? UNSPOOL_FRAME_EXACT : 0))
            return "the flags";
    }
    if (trace->count < left && trace->count < trace->max)
        return shadow->notes[left - 1 - trace->count - (!trace->count && left > trace->depth)].name;
    if (trace->count > left || trace->count > trace->max)
        return "the count";
    if (run->ips[trace->max] != (void *)UNTOUCHED || run->flags[trace->max] != UNTOUCHED)
        return "the end of the buffer";
    if (trace->end && left != trace->max &&
        trace->end != (left > trace->max ? UNSPOOL_END_FULL : UNSPOOL_END_ROOT))
        return unspool_end_text(trace->end);
    return NULL;
}

static void judge(struct run *run, const struct shadow *shadow, const struct trace *trace)
{
    const char *fault = find_fault(run, shadow, trace);
    run->wrong += fault != NULL;
    if (fault && reports++ < REPORTS)
        fprintf(
            stderr,
            "%s, %ld traces before the last: wrong at %s (depth %d, skip %d, max %d, count %d)\n",
            trace->call, run->graph.observations, fault, trace->depth, trace->skip, trace->max,
            trace->count);
    run->deep += trace->count > 1000;
    run->cut_short += trace->count == trace->max;
}

static void note_lookalike(struct run *run, const struct shadow *shadow, uintptr_t frame)
{
    uintptr_t digest = 0, caller = shadow->notes[shadow->depth - 1].address;
    for (int i = 0; i < shadow->depth; i++)
        digest = digest * 31 + shadow->notes[i].address;
    run->lookalikes +=
        frame == run->last_frame && caller == run->last_caller && digest != run->last_digest;
    run->last_frame = frame;
    run->last_caller = caller;
    run->last_digest = digest;
}

static FRAME void observe(struct graph_stack *stack)
{
    SHADOW_ENTER(&stack->shadow);
    struct run *run = (struct run *)stack->graph;
    uint64_t *random = &run->graph.random;
    struct trace trace = {.depth = stack->shadow.depth, .max = FRAMES_MAX, .starts_here = true};
    if (!random_below(random, 8))
        trace.max = (int)random_below(random, trace.depth + 3);
    run->ips[trace.max] = (void *)UNTOUCHED;
    run->flags[trace.max] = UNTOUCHED;

    uint32_t draw = random_below(random, 16);
    if (draw < 13) {
        int entry = (draw < 6    ? ENTRY_NATIVE
                     : draw < 12 ? ENTRY_BACKTRACE
                                 : ENTRY_STEP) %
                    ENTRY_COUNT;
        trace.call = entry_name(entry);
        trace.count = entry_trace(entry, run->ips, trace.max);
    } else {
        const ucontext_t *context = random_below(random, 2) ? stack->signal : NULL;
        trace.call = context ? "unspool_trace from a signal" : "unspool_trace";
        trace.depth = context ? stack->signal_depth : trace.depth;
        trace.starts_here = !context;
        trace.has_flags = random_below(random, 2);
        trace.skip = random_below(random, 2) ? (int)random_below(random, trace.depth + 3) : 0;
        trace.count = unspool_trace(context, trace.skip, run->ips,
                                    trace.has_flags ? run->flags : NULL, trace.max, &trace.end);
    }
    judge(run, &stack->shadow, &trace);
    note_lookalike(run, &stack->shadow, (uintptr_t)&trace);
}

static struct run *new_run(uint64_t seed, long traces)
{
    struct run *run = calloc(1, sizeof *run);
    require(run, "no memory");
    run->graph.random = seed;
    run->graph.observations = traces / divisor;
    run->graph.observe = observe;
    return run;
}

TEST(every_trace_equals_the_shadow_stack)
{
    struct run *run = new_run(1, TRACES);
    graph_walk(&run->graph);
    print_message("%ld wrong of %ld; %ld lookalikes, %ld deep, %ld cut short; %ld longjmps, %ld "
                  "switches, %ld signals\n",
                  run->wrong, TRACES / divisor, run->lookalikes, run->deep, run->cut_short,
                  run->graph.longjmps, run->graph.switches, run->graph.signals);
    bool is_right = !run->wrong;
    bool is_varied = run->lookalikes && run->deep && run->cut_short && run->graph.longjmps &&
                     run->graph.switches && run->graph.signals;
    free(run);
    assert_true(is_right);
    assert_true(is_varied);
}

static atomic_int walking;

static void *walk(void *run)
{
    graph_walk(run);
    walking--;
    return NULL;
}

static void walk_in_threads(int count, bool flushes, bool prepares)
{
    pthread_t threads[THREADS];
    struct run *runs[THREADS];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 8 << 20);
    walking = count;
    for (int i = 0; i < count; i++) {
        runs[i] = new_run(100 * count + i, TRACES / 4 / count);
        assert_int_equal(pthread_create(&threads[i], &attributes, walk, runs[i]), 0);
    }
    for (int entry = 0; flushes && walking; entry = (entry + 1) % ENTRY_COUNT) {
        entry_flush(entry);
        if (prepares)
            assert_int_equal(unspool_prepare(), 0);
        nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
    }
    long wrong = 0;
    for (int i = 0; i < count; i++) {
        pthread_join(threads[i], NULL);
        wrong += runs[i]->wrong;
        free(runs[i]);
    }
    assert_int_equal(wrong, 0);
}

TEST(so_it_does_in_many_threads)
{
    walk_in_threads(THREADS, false, false);
}

TEST(so_it_does_while_another_thread_flushes)
{
    walk_in_threads(3, true, false);
}

TEST(so_it_does_while_another_thread_flushes_and_prepares)
{
    walk_in_threads(2, true, true);
}

TEST(so_it_does_on_prepared_tables)
{
    unspool_flush();
    assert_int_equal(unspool_prepare(), 0);
    walk_in_threads(1, false, false);
}

int main(int argc, char **argv)
{
    if (argc > 1 && (divisor = strtol(argv[1], NULL, 10)) < 1)
        return 2;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_trace_equals_the_shadow_stack),
        cmocka_unit_test(so_it_does_in_many_threads),
        cmocka_unit_test(so_it_does_while_another_thread_flushes),
        cmocka_unit_test(so_it_does_while_another_thread_flushes_and_prepares),
        cmocka_unit_test(so_it_does_on_prepared_tables),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

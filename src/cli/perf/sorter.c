#include "cli/perf/sorter.h"
#include "cli/alloc.h"
#include "common/compiler.h"

#include <stdlib.h>

/* Beyond this many runs, the oldest records are delivered without waiting for a round to end. */
enum { MOST_RUNS = 1 << 18 };

enum { STACK_TOP = 2048 };

static bool earlier(const struct run *a, const struct run *b)
{
    return a->time != b->time ? a->time < b->time : a->serial < b->serial;
}

static void close_run(struct sorter *sorter)
{
    struct run run = sorter->growing;
    sorter->growing = (struct run){.serial = run.serial + 1};
    if (!run.store)
        return;
    sorter->heap = xreserve(sorter->heap, &sorter->capacity, sorter->count + 1, sizeof run);
    size_t at = sorter->count++;
    for (; at > 0 && earlier(&run, &sorter->heap[(at - 1) / 2]); at = (at - 1) / 2)
        sorter->heap[at] = sorter->heap[(at - 1) / 2];
    sorter->heap[at] = run;
}

static void replace_first(struct sorter *sorter, struct run run)
{
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < sorter->count; at = child) {
        if (child + 1 < sorter->count && earlier(&sorter->heap[child + 1], &sorter->heap[child]))
            child++;
        if (!earlier(&sorter->heap[child], &run))
            break;
        sorter->heap[at] = sorter->heap[child];
    }
    sorter->heap[at] = run;
}

/* The records were all read once, so a read fails only if the file has been changed since. */
static void deliver_first(struct sorter *sorter)
{
    struct run run = sorter->heap[0];
    struct record record;
    if (record_read(run.store, run.position, &record) == RECORD_READ) {
        /* The next record is likely a sample of this size. Its last word and the top of its stack
         * copy will be read, and in a walk each read waits for the one before. */
        run.position += record.size;
        store_prefetch(run.store, run.position, MIN(record.size, STACK_TOP));
        store_prefetch(run.store, run.position + record.size - 1, 1);
        sorter->deliver(sorter->arg, &record, run.store);
    }
    if (run.position < run.end && record_read(run.store, run.position, &record) == RECORD_READ)
        record_time(sorter->events, &record, &run.time);
    else
        run = sorter->heap[--sorter->count];
    replace_first(sorter, run);
}

void sorter_add(struct sorter *sorter, struct store *store, uint64_t position,
                const struct record *record)
{
    uint64_t time = sorter->last_time;
    record_time(sorter->events, record, &time);
    struct run *run = &sorter->growing;
    if (run->store != store || run->end != position || time < sorter->last_time) {
        close_run(sorter);
        *run = (struct run){time, run->serial, store, position, position};
    }
    run->end += record->size;
    sorter->last_time = time;
    if (time > sorter->latest_time)
        sorter->latest_time = time;
    while (sorter->count >= MOST_RUNS)
        deliver_first(sorter);
}

void sorter_end_round(struct sorter *sorter)
{
    close_run(sorter);
    while (sorter->count && sorter->heap[0].time <= sorter->settled_time)
        deliver_first(sorter);
    sorter->settled_time = sorter->latest_time;
}

uint64_t sorter_first_needed(const struct sorter *sorter, const struct store *store, uint64_t limit)
{
    for (size_t i = 0; i <= sorter->count; i++) {
        const struct run *run = i < sorter->count ? &sorter->heap[i] : &sorter->growing;
        if (run->store == store && run->position < limit)
            limit = run->position;
    }
    return limit;
}

void sorter_finish(struct sorter *sorter)
{
    close_run(sorter);
    while (sorter->count)
        deliver_first(sorter);
    free(sorter->heap);
    sorter->heap = NULL;
}

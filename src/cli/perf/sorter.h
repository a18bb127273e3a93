/* Puts records in time order. perf copies one CPU's buffer after another, so a recording is a
 * series of ascending runs. Only a position in each run is kept here, and the runs are merged. */
#pragma once
#include "cli/perf/record.h"

struct run {
    uint64_t time;   /* of the record at `position` */
    uint64_t serial; /* records of equal time keep the order in which they came */
    struct store *store;
    uint64_t position, end;
};

/* Set the first three fields, and zero the rest. */
struct sorter {
    const struct events *events;
    void (*deliver)(void *arg, const struct record *record, const struct store *store);
    void *arg;

    struct run *heap;
    size_t count, capacity;
    struct run growing; /* not in the heap yet */
    uint64_t last_time, latest_time, settled_time;
};

/* Queues the record at `position`. Others may be delivered, which invalidates `record->body`. */
void sorter_add(struct sorter *sorter, struct store *store, uint64_t position,
                const struct record *record);

/* perf has emptied every buffer once more: what is older than the round before cannot change. */
void sorter_end_round(struct sorter *sorter);

/* The lowest position in the store that is still queued, or `limit` if that is lower. */
uint64_t sorter_first_needed(const struct sorter *sorter, const struct store *store,
                             uint64_t limit);

/* Delivers all that is queued, and frees the queue. */
void sorter_finish(struct sorter *sorter);

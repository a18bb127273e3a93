/* The records of perf.data, and the events that give them their layout. See perf_event_open(2). */
#pragma once
#include "cli/intern.h"
#include "cli/machine.h"
#include "cli/perf/store.h"
#include "common/reader.h"
#include "elf/note.h"

#include <linux/perf_event.h>
#include <unspool.h>

struct record {
    uint32_t type;
    uint16_t misc;
    uint16_t size; /* with the header */
    struct reader body;
};

/* Takes `count` items of `size` bytes, which need not be aligned; null once a read has failed. */
static inline const uint8_t *take(struct reader *reader, uint64_t count, size_t size)
{
    uint64_t total;
    if (__builtin_mul_overflow(count, size, &total))
        total = UINT64_MAX;
    struct span items = reader_span(reader, total);
    return reader->failed ? NULL : items.data;
}

/* Takes a field of `size` bytes that holds a string; null if the string does not end in it. */
static inline const char *take_text(struct reader *reader, size_t size)
{
    const uint8_t *bytes = take(reader, size, 1);
    return bytes && memchr(bytes, 0, size) ? (const char *)bytes : NULL;
}

static inline uint64_t word_at(const uint8_t *words, size_t index)
{
    uint64_t word;
    memcpy(&word, words + index * sizeof word, sizeof word);
    return word;
}

/* The record at `bytes`, all of which must be there. */
struct record record_at(const uint8_t *bytes);

enum record_status { RECORD_READ, RECORD_ABSENT, RECORD_DAMAGED };

/* The record's body is valid until the next call on the store. */
enum record_status record_read(struct store *store, uint64_t position, struct record *record);

struct event {
    struct perf_event_attr attr;
    uint16_t max_stack; /* its sample_max_stack, which headers before Linux 4.8 lack */
    char *name;
};

/* Zero it to start. */
struct events {
    const struct machine *recorded_on; /* null means this one */
    struct event *list;
    size_t count, capacity;
    struct intern ids;  /* the kernel's id for an event on one CPU or thread */
    uint32_t *id_event; /* numbered as `ids` */
    size_t id_capacity;
};

static inline const struct machine *events_machine(const struct events *events)
{
    return events->recorded_on ? events->recorded_on : host_machine();
}

void events_add(struct events *events, const uint8_t *attr, size_t size);

/* Gives the newest event more ids. */
void events_add_ids(struct events *events, const uint8_t *ids, size_t count);

/* Null if no event has the id. */
struct event *events_find(const struct events *events, uint64_t id);

void events_free(struct events *events);

void event_rename(struct event *event, const char *name);

/* Whether its periods are nanoseconds. */
bool event_is_clock(const struct event *event);

/* Whether the event's branch stack is the processor's record of the calls in progress. */
bool event_has_lbr_calls(const struct event *event);

/* Takes a kernel's record, and needs at least one event. Leaves `time` alone if there is none. */
void record_time(const struct events *events, const struct record *record, uint64_t *time);

enum { PERF_BUILD_ID_MAX = 20 };

/* An MMAP or MMAP2 record. */
struct mapping_record {
    uint32_t pid;
    uint64_t start, size, offset;
    const char *path;
    struct build_id build_id;
    uint64_t inode; /* 0 if the record has none */
};

/* False if the record is damaged, or is not of code. */
bool record_mapping(const struct record *record, struct mapping_record *mapping);

bool mapping_is_anonymous(const struct mapping_record *mapping);

struct sample {
    struct event *event;
    bool damaged;  /* shorter than its event says; only `event` can be trusted */
    unsigned mode; /* PERF_RECORD_MISC_USER and so on */
    uint32_t pid, tid;
    uint64_t ip, time, period;
    const uint8_t *chain; /* words: addresses, and PERF_CONTEXT_* between them */
    size_t chain_size;
    const uint8_t *branches; /* three words each: from, to, flags */
    size_t branch_count;
    uint64_t abi; /* of the user registers: PERF_SAMPLE_REGS_ABI_* */
    const struct machine *machine;
    struct unspool_state user;
    bool stack_filled; /* the copy took all the room that it was given */
};

/* Takes a PERF_RECORD_SAMPLE, and needs at least one event. */
void record_sample(const struct events *events, const struct record *record, struct sample *sample);

#include "cli/perf/record.h"
#include "cli/alloc.h"
#include "cli/clock.h"
#include "common/compiler.h"

#include <inttypes.h>
#include <stdlib.h>

/* The kernel headers that the command is built with may lack these flags. */
enum { FORMAT_LOST = 1 << 4, BRANCH_HW_INDEX = 1 << 17, BRANCH_COUNTERS = 1 << 19 };
enum { MISC_MMAP_BUILD_ID = 1 << 14 };

struct record record_at(const uint8_t *bytes)
{
    struct perf_event_header header;
    memcpy(&header, bytes, sizeof header);
    return (struct record){header.type,
                           header.misc,
                           header.size,
                           {.rest = {bytes + sizeof header, header.size - sizeof header, 0}}};
}

enum record_status record_read(struct store *store, uint64_t position, struct record *record)
{
    struct perf_event_header header;
    const uint8_t *bytes = store_get(store, position, sizeof header);
    if (!bytes)
        return RECORD_ABSENT;
    memcpy(&header, bytes, sizeof header);
    /* Types are small numbers: a large one means that this is not the start of a record. */
    if (header.size < sizeof header || header.type == 0 || header.type > UINT16_MAX)
        return RECORD_DAMAGED;
    bytes = store_get(store, position, header.size);
    if (!bytes)
        return RECORD_ABSENT;
    *record = record_at(bytes);
    return RECORD_READ;
}

/* An event's name in a recording that was cut off before perf wrote the names. */
static char *default_name(const struct perf_event_attr *attr)
{
    static const char *const hardware[] = {"cycles",       "instructions", "cache-references",
                                           "cache-misses", "branches",     "branch-misses"};
    static const char *const software[] = {"cpu-clock",        "task-clock",     "page-faults",
                                           "context-switches", "cpu-migrations", "minor-faults",
                                           "major-faults"};
    if (attr->type == PERF_TYPE_HARDWARE && attr->config < COUNT_OF(hardware))
        return xstrdup(hardware[attr->config]);
    if (attr->type == PERF_TYPE_SOFTWARE && attr->config < COUNT_OF(software))
        return xstrdup(software[attr->config]);
    return xformat("event-%" PRIu32 "-0x%" PRIx64, attr->type, (uint64_t)attr->config);
}

void events_add(struct events *events, const uint8_t *attr, size_t size)
{
    events->list =
        xreserve(events->list, &events->capacity, events->count + 1, sizeof *events->list);
    struct event *event = &events->list[events->count++];
    *event = (struct event){0};
    memcpy(&event->attr, attr, MIN(size, sizeof event->attr));
    enum { MAX_STACK_AT = 108 };
    if (size >= MAX_STACK_AT + sizeof event->max_stack)
        memcpy(&event->max_stack, attr + MAX_STACK_AT, sizeof event->max_stack);
    event->name = default_name(&event->attr);
}

void events_add_ids(struct events *events, const uint8_t *ids, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t index = intern_add(&events->ids, ids + i * sizeof(uint64_t), sizeof(uint64_t));
        events->id_event =
            xreserve(events->id_event, &events->id_capacity, index + 1, sizeof *events->id_event);
        events->id_event[index] = events->count - 1;
    }
}

struct event *events_find(const struct events *events, uint64_t id)
{
    uint32_t index = intern_find(&events->ids, &id, sizeof id);
    return index == NO_ID ? NULL : &events->list[events->id_event[index]];
}

void events_free(struct events *events)
{
    for (size_t i = 0; i < events->count; i++)
        free(events->list[i].name);
    free(events->list);
    free(events->id_event);
    intern_free(&events->ids);
}

void event_rename(struct event *event, const char *name)
{
    free(event->name);
    event->name = xstrdup(name);
}

bool event_is_clock(const struct event *event)
{
    return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config <= PERF_COUNT_SW_TASK_CLOCK;
}

bool event_has_lbr_calls(const struct event *event)
{
    return (event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK) &&
           (event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK);
}

/* Reads the word that follows the fields in `before` in a sample, or that precedes the fields in
 * `after` at the end of any other record. `type` says which fields are present. */
static bool find_word(const struct record *record, uint64_t type, uint64_t before, uint64_t after,
                      uint64_t *word)
{
    bool sample = record->type == PERF_RECORD_SAMPLE;
    size_t index = __builtin_popcountll(type & (sample ? before : after));
    if ((index + 1) * sizeof *word > record->body.rest.size)
        return false;
    size_t offset =
        sample ? index * sizeof *word : record->body.rest.size - (index + 1) * sizeof *word;
    *word = word_at(record->body.rest.data + offset, 0);
    return true;
}

/* perf makes all events keep the id in one place, and gives id 0 to records that it makes up. */
static struct event *event_of(const struct events *events, const struct record *record)
{
    uint64_t type = events->list->attr.sample_type, id;
    if (events->count == 1 || !(type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)))
        return events->list;
    if (!find_word(record, type & PERF_SAMPLE_IDENTIFIER ? 0 : type,
                   PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR,
                   PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU, &id))
        return events->list;
    struct event *event = events_find(events, id);
    return event ? event : events->list;
}

void record_time(const struct events *events, const struct record *record, uint64_t *time)
{
    /* Unless all records have a time, the order of the file is the only one there is. */
    const struct perf_event_attr *attr = &event_of(events, record)->attr;
    uint64_t word;
    if (attr->sample_id_all && (attr->sample_type & PERF_SAMPLE_TIME) &&
        find_word(record, attr->sample_type,
                  PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID,
                  PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER,
                  &word) &&
        word != UINT64_MAX)
        *time = word;
}

bool record_mapping(const struct record *record, struct mapping_record *mapping)
{
    struct reader body = record->body;
    *mapping = (struct mapping_record){.pid = reader_uint(&body, 4)};
    reader_uint(&body, 4);
    mapping->start = reader_uint(&body, 8);
    mapping->size = reader_uint(&body, 8);
    mapping->offset = reader_uint(&body, 8);
    /* The device and inode, or in their place a build-id; then protection and flags. */
    const uint8_t *identity = record->type == PERF_RECORD_MMAP2 ? take(&body, 32, 1) : NULL;
    if (identity && !(record->misc & MISC_MMAP_BUILD_ID)) {
        mapping->inode = word_at(identity, 1);
    } else if (identity && identity[0] <= PERF_BUILD_ID_MAX) {
        mapping->build_id.size = identity[0];
        memcpy(mapping->build_id.bytes, identity + 4, identity[0]);
    }
    mapping->path = take_text(&body, body.rest.size);
    return mapping->path && !(record->misc & PERF_RECORD_MISC_MMAP_DATA);
}

bool mapping_is_anonymous(const struct mapping_record *mapping)
{
    static const char *const prefixes[] = {"//anon", "/anon_hugepage", "/dev/zero", "/SYSV",
                                           "[anon",  "[heap]",         "[stack"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncmp(mapping->path, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return !*mapping->path;
}

static void skip_words(struct reader *body, uint64_t fields)
{
    take(body, __builtin_popcountll(fields), sizeof(uint64_t));
}

static void skip_counter_values(struct reader *body, uint64_t format)
{
    uint64_t count = format & PERF_FORMAT_GROUP ? reader_uint(body, 8) : 1;
    size_t words = 1 + __builtin_popcountll(format & (PERF_FORMAT_ID | FORMAT_LOST));
    skip_words(body, format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
    take(body, count, words * sizeof(uint64_t));
}

static void take_branches(struct reader *body, uint64_t type, struct sample *sample)
{
    sample->branch_count = reader_uint(body, 8);
    skip_words(body, type & BRANCH_HW_INDEX);
    sample->branches = take(body, sample->branch_count, 3 * sizeof(uint64_t));
    if (type & BRANCH_COUNTERS)
        take(body, sample->branch_count, sizeof(uint64_t));
}

static void take_registers(struct reader *body, uint64_t mask, struct sample *sample)
{
    const struct machine *machine = sample->machine;
    sample->abi = reader_uint(body, 8);
    if (sample->abi == PERF_SAMPLE_REGS_ABI_NONE)
        return;
    for (; mask; mask &= mask - 1) {
        size_t number = __builtin_ctzll(mask);
        uint64_t value = reader_uint(body, 8);
        int reg = number >= machine->perf_register_count ? -1
                  : machine->perf_registers              ? machine->perf_registers[number]
                                                         : (int)number;
        if (reg >= 0) {
            sample->user.regs[reg] = value;
            sample->user.known |= UINT64_C(1) << reg;
        }
    }
}

static void take_stack(struct reader *body, struct sample *sample)
{
    uint64_t room = reader_uint(body, 8);
    if (room == 0)
        return;
    sample->user.stack = take(body, room, 1);
    sample->user.stack_size = reader_uint(body, 8);
    sample->user.stack_address = sample->user.regs[sample->machine->sp];
    sample->stack_filled = sample->user.stack_size == room;
    if (sample->user.stack_size > room)
        reader_fail(body);
}

void record_sample(const struct events *events, const struct record *record, struct sample *sample)
{
    *sample = (struct sample){.event = event_of(events, record),
                              .machine = events_machine(events),
                              .user = machine_state(events_machine(events)),
                              .mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK};
    if (sample->mode == PERF_RECORD_MISC_USER && record->misc & PERF_RECORD_MISC_EXACT_IP)
        sample->user.flags = UNSPOOL_STATE_PRECISE;
    const struct perf_event_attr *attr = &sample->event->attr;
    uint64_t type = attr->sample_type;
    struct reader body = record->body;

    skip_words(&body, type & PERF_SAMPLE_IDENTIFIER);
    if (type & PERF_SAMPLE_IP)
        sample->ip = reader_uint(&body, 8);
    if (type & PERF_SAMPLE_TID) {
        sample->pid = reader_uint(&body, 4);
        sample->tid = reader_uint(&body, 4);
    }
    if (type & PERF_SAMPLE_TIME)
        sample->time = reader_uint(&body, 8);
    skip_words(&body, type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                              PERF_SAMPLE_CPU));
    if (type & PERF_SAMPLE_PERIOD)
        sample->period = reader_uint(&body, 8);
    else if (!attr->freq)
        sample->period = attr->sample_period;
    else if (event_is_clock(sample->event) && attr->sample_freq)
        sample->period = SECOND / attr->sample_freq; /* the kernel never adjusts a clock's */
    if (type & PERF_SAMPLE_READ)
        skip_counter_values(&body, attr->read_format);
    if (type & PERF_SAMPLE_CALLCHAIN) {
        sample->chain_size = reader_uint(&body, 8);
        sample->chain = take(&body, sample->chain_size, sizeof(uint64_t));
    }
    if (type & PERF_SAMPLE_RAW)
        take(&body, reader_uint(&body, 4), 1);
    if (type & PERF_SAMPLE_BRANCH_STACK)
        take_branches(&body, attr->branch_sample_type, sample);
    if (type & PERF_SAMPLE_REGS_USER)
        take_registers(&body, attr->sample_regs_user, sample);
    if (type & PERF_SAMPLE_STACK_USER)
        take_stack(&body, sample);
    sample->damaged = body.failed;
}

#include "builder.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

enum { FIRST_ID = 700, PERIOD = 250000, NEWER_FIELD_HW_INDEX = 1 << 17 };
enum { PERF_BP = 6, PERF_SP = 7, PERF_IP = 8, ALL_REGISTERS = 0xff0fff };
enum { FEATURE_BUILD_ID = 2, FEATURE_OS_RELEASE = 4, FEATURE_ARCH = 6 };

/* Null data stands for zeros. */
void bytes_add(struct bytes *bytes, const void *data, size_t size)
{
    if (!bytes->data || bytes->size + size > bytes->capacity) {
        bytes->capacity = 2 * (bytes->size + size) + 1;
        uint8_t *larger = realloc(bytes->data, bytes->capacity);
        if (!larger)
            abort();
        bytes->data = larger;
    }
    if (data)
        memcpy(bytes->data + bytes->size, data, size);
    else
        memset(bytes->data + bytes->size, 0, size);
    bytes->size += size;
}

static void put(struct bytes *bytes, uint64_t word)
{
    bytes_add(bytes, &word, sizeof word);
}

static void put_if(struct bytes *bytes, uint64_t wanted, uint64_t word)
{
    if (wanted)
        put(bytes, word);
}

static void put_padded(struct bytes *bytes, const char *text)
{
    bytes_add(bytes, text, strlen(text));
    bytes_add(bytes, NULL, 8 - strlen(text) % 8);
}

static uint64_t pair(uint32_t first, uint32_t second)
{
    return (uint64_t)second << 32 | first;
}

static void put_record(struct bytes *bytes, uint32_t type, uint16_t misc, struct bytes *body)
{
    struct perf_event_header header = {type, misc, sizeof header + body->size};
    bytes_add(bytes, &header, sizeof header);
    bytes_add(bytes, body->data, body->size);
    free(body->data);
}

struct perf_event_attr *add_event(struct builder *builder, uint64_t fields)
{
    struct perf_event_attr *attr = &builder->events[builder->event_count];
    *attr = (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof *attr,
        .config = 2 * builder->event_count++, /* cpu-clock, page-faults... */
        .sample_period = PERIOD,
        .sample_type = fields,
        .sample_id_all = 1,
        .branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK,
        .sample_regs_user = ALL_REGISTERS,
        .sample_stack_user = STACK_COPY,
    };
    return attr;
}

void set_task(struct builder *builder, uint32_t pid)
{
    builder->pid = builder->tid = pid;
}

void add_record(struct builder *builder, uint32_t type, uint16_t misc, const void *body,
                size_t size)
{
    const struct perf_event_attr *attr = &builder->events[builder->event];
    uint64_t fields =
        type < 64 && type != PERF_RECORD_SAMPLE && attr->sample_id_all ? attr->sample_type : 0;
    struct bytes whole = {0};
    bytes_add(&whole, body, size);
    put_if(&whole, fields & PERF_SAMPLE_TID, pair(builder->pid, builder->tid));
    put_if(&whole, fields & PERF_SAMPLE_TIME, builder->time);
    put_if(&whole, fields & PERF_SAMPLE_ID, FIRST_ID + builder->event);
    put_if(&whole, fields & PERF_SAMPLE_STREAM_ID, 1);
    put_if(&whole, fields & PERF_SAMPLE_CPU, 1);
    put_if(&whole, fields & PERF_SAMPLE_IDENTIFIER, FIRST_ID + builder->event);
    put_record(&builder->records, type, misc, &whole);
}

static void add_built(struct builder *builder, uint32_t type, uint16_t misc, struct bytes *body)
{
    add_record(builder, type, misc, body->data, body->size);
    free(body->data);
}

void add_mmap(struct builder *builder, uint16_t misc, uint64_t start, uint64_t size,
              uint64_t offset, const char *path)
{
    struct bytes body = {0};
    put(&body, pair(builder->pid, builder->tid));
    put(&body, start);
    put(&body, size);
    put(&body, offset);
    bool kernel = misc == PERF_RECORD_MISC_KERNEL;
    if (!kernel)
        bytes_add(&body, NULL, 32);
    put_padded(&body, path);
    add_built(builder, kernel ? PERF_RECORD_MMAP : PERF_RECORD_MMAP2, misc, &body);
}

void add_code(struct builder *builder, uint64_t start, const char *path)
{
    add_mmap(builder, PERF_RECORD_MISC_USER, start, 1 << 16, 0, path);
}

void add_comm(struct builder *builder, uint16_t misc, const char *name)
{
    struct bytes body = {0};
    put(&body, pair(builder->pid, builder->tid));
    put_padded(&body, name);
    add_built(builder, PERF_RECORD_COMM, misc, &body);
}

void add_exec(struct builder *builder)
{
    add_comm(builder, PERF_RECORD_MISC_COMM_EXEC, "x");
}

void add_fork(struct builder *builder, uint16_t misc, uint32_t parent)
{
    const uint64_t body[] = {pair(builder->pid, parent), pair(builder->tid, parent), builder->time};
    add_record(builder, PERF_RECORD_FORK, misc, body, sizeof body);
}

void add_exit(struct builder *builder)
{
    const uint64_t body[] = {pair(builder->pid, 1), pair(builder->tid, 1), builder->time};
    add_record(builder, PERF_RECORD_EXIT, 0, body, sizeof body);
}

void add_round(struct builder *builder)
{
    add_record(builder, 68, 0, NULL, 0);
}

/* A group of two counters, if it is a group. */
static void put_counters(struct bytes *body, uint64_t format)
{
    put_if(body, format & PERF_FORMAT_GROUP, 2);
    put_if(body, format & PERF_FORMAT_TOTAL_TIME_ENABLED, 11);
    put_if(body, format & PERF_FORMAT_TOTAL_TIME_RUNNING, 12);
    for (int i = format & PERF_FORMAT_GROUP ? 2 : 1; i > 0; i--) {
        put(body, 13);
        put_if(body, format & PERF_FORMAT_ID, FIRST_ID);
    }
}

static void put_snapshot(struct bytes *body, const struct perf_event_attr *attr,
                         const struct fake_sample *sample)
{
    put_if(body, attr->sample_type & PERF_SAMPLE_REGS_USER, sample->abi);
    const uint64_t registers[64] = {[PERF_BP] = sample->rbp,
                                    [PERF_SP] = sample->rsp,
                                    [PERF_IP] = sample->rip,
                                    [30] = sample->x30};
    for (int i = 0; i < 64 && sample->abi && (attr->sample_type & PERF_SAMPLE_REGS_USER); i++)
        put_if(body, attr->sample_regs_user >> i & 1, registers[i]);
    if (!(attr->sample_type & PERF_SAMPLE_STACK_USER))
        return;
    put(body, sample->abi ? attr->sample_stack_user : 0);
    if (sample->abi) {
        bytes_add(body, sample->stack, sample->stack_size);
        bytes_add(body, NULL, attr->sample_stack_user - sample->stack_size);
        put(body, sample->stack_size);
    }
}

void add_sample(struct builder *builder, const struct fake_sample *sample)
{
    const struct perf_event_attr *attr = &builder->events[builder->event];
    uint64_t fields = attr->sample_type;
    struct bytes body = {0};
    put_if(&body, fields & PERF_SAMPLE_IDENTIFIER, FIRST_ID + builder->event);
    put_if(&body, fields & PERF_SAMPLE_IP, sample->ip);
    put_if(&body, fields & PERF_SAMPLE_TID, pair(builder->pid, builder->tid));
    put_if(&body, fields & PERF_SAMPLE_TIME, builder->time);
    put_if(&body, fields & PERF_SAMPLE_ADDR, 0xadd2);
    put_if(&body, fields & PERF_SAMPLE_ID, FIRST_ID + builder->event);
    put_if(&body, fields & PERF_SAMPLE_STREAM_ID, 1);
    put_if(&body, fields & PERF_SAMPLE_CPU, 1);
    put_if(&body, fields & PERF_SAMPLE_PERIOD, sample->period ? sample->period : PERIOD);
    if (fields & PERF_SAMPLE_READ)
        put_counters(&body, attr->read_format);
    if (fields & PERF_SAMPLE_CALLCHAIN) {
        put(&body, sample->chain.count);
        bytes_add(&body, sample->chain.list, sample->chain.count * sizeof(uint64_t));
    }
    put_if(&body, fields & PERF_SAMPLE_RAW, pair(4, 0x7777));
    if (fields & PERF_SAMPLE_BRANCH_STACK) {
        put(&body, sample->calls.count / 2);
        put_if(&body, attr->branch_sample_type & NEWER_FIELD_HW_INDEX, 31);
        for (size_t i = 0; i < sample->calls.count; i += 2) {
            bytes_add(&body, &sample->calls.list[i], 2 * sizeof(uint64_t));
            put(&body, 0);
        }
    }
    put_snapshot(&body, attr, sample);
    put_if(&body, fields & PERF_SAMPLE_DATA_SRC, 5);
    add_built(builder, PERF_RECORD_SAMPLE, sample->mode ? sample->mode : PERF_RECORD_MISC_USER,
              &body);
}

void add_ip(struct builder *builder, uint64_t ip)
{
    add_sample(builder, &(struct fake_sample){.ip = ip});
}

void add_build_id(struct builder *builder, const char *path, const void *id, size_t size)
{
    struct bytes body = {0};
    uint8_t field[4 + 24] = {0xff, 0xff, 0xff, 0xff, [4 + 20] = size};
    memcpy(field + 4, id, size);
    bytes_add(&body, field, sizeof field);
    put_padded(&body, path);
    put_record(&builder->build_ids, 67, PERF_RECORD_MISC_USER | 1 << 15, &body);
}

void add_own_mappings(struct builder *builder)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[4200];
    while (maps && fgets(line, sizeof line, maps)) {
        char *at, *path = strpbrk(line, "/[");
        line[strcspn(line, "\n")] = '\0';
        uint64_t start = strtoull(line, &at, 16);
        uint64_t end = strtoull(at + 1, &at, 16);
        if (at[3] == 'x' && path)
            add_mmap(builder, PERF_RECORD_MISC_USER, start, end - start, strtoull(at + 6, NULL, 16),
                     path);
    }
    if (maps)
        fclose(maps);
}

__attribute__((noinline, no_sanitize_address)) void add_own_sample(struct builder *builder,
                                                                   size_t limit)
{
    static uint8_t copy[1 << 16];
    const uint8_t *top = (const uint8_t *)getauxval(AT_RANDOM); /* above the first frame */

    struct fake_sample sample = {.abi = PERF_SAMPLE_REGS_ABI_64, .stack = copy};
    __asm__ volatile("lea 0(%%rip), %0; mov %%rsp, %1; mov %%rbp, %2"
                     : "=a"(sample.rip), "=c"(sample.rsp), "=d"(sample.rbp));
    const volatile uint8_t *stack = (const uint8_t *)sample.rsp;
    for (; sample.stack_size < limit && stack + sample.stack_size < top; sample.stack_size++)
        copy[sample.stack_size] = stack[sample.stack_size];
    sample.ip = sample.rip;
    add_sample(builder, &sample);
}

static struct bytes string_feature(const char *text, uint64_t prefix)
{
    struct bytes body = {0};
    uint32_t size = strlen(text) / 8 * 8 + 8;
    put_if(&body, prefix, prefix);
    bytes_add(&body, &size, sizeof size);
    put_padded(&body, text);
    return body;
}

static const char *architecture(const struct builder *builder)
{
    return builder->architecture ? builder->architecture : "x86_64";
}

static void put_pipe(struct bytes *out, const struct builder *builder)
{
    put(out, 16);
    for (size_t i = 0; i < builder->event_count; i++) {
        struct bytes body = {0};
        bytes_add(&body, &builder->events[i], sizeof *builder->events);
        put(&body, FIRST_ID + i);
        put_record(out, 64, 0, &body);
    }
    struct bytes feature = string_feature(architecture(builder), FEATURE_ARCH);
    put_record(out, 80, 0, &feature);
    if (builder->os_release) {
        feature = string_feature(builder->os_release, FEATURE_OS_RELEASE);
        put_record(out, 80, 0, &feature);
    }
    bytes_add(out, builder->build_ids.data, builder->build_ids.size);
    bytes_add(out, builder->records.data, builder->records.size);
}

static void put_features(struct bytes *out, const struct builder *builder)
{
    struct bytes sections[3] = {{0}};
    size_t count = 1;
    bytes_add(&sections[0], builder->build_ids.data, builder->build_ids.size);
    if (builder->os_release)
        sections[count++] = string_feature(builder->os_release, 0);
    sections[count++] = string_feature(architecture(builder), 0);

    for (size_t i = 0, offset = out->size + 16 * count; i < count; offset += sections[i++].size) {
        put(out, offset);
        put(out, sections[i].size);
    }
    for (size_t i = 0; i < count; i++) {
        bytes_add(out, sections[i].data, sections[i].size);
        free(sections[i].data);
    }
}

static void put_file(struct bytes *out, const struct builder *builder)
{
    size_t count = builder->event_count, entry = sizeof *builder->events + 16;
    size_t ids = 104, attrs = ids + 8 * count, data = attrs + entry * count;
    uint64_t features = 1 << FEATURE_BUILD_ID | 1 << FEATURE_ARCH |
                        (builder->os_release ? 1 << FEATURE_OS_RELEASE : 0);
    const uint64_t header[12] = {ids, entry, attrs,   entry * count, data, builder->records.size,
                                 0,   0,     features};
    bytes_add(out, header, sizeof header);
    for (size_t i = 0; i < count; i++)
        put(out, FIRST_ID + i);
    for (size_t i = 0; i < count; i++) {
        bytes_add(out, &builder->events[i], sizeof *builder->events);
        put(out, ids + 8 * i);
        put(out, 8);
    }
    bytes_add(out, builder->records.data, builder->records.size);
    put_features(out, builder);
}

struct bytes builder_output(const struct builder *builder, enum layout layout)
{
    struct bytes out = {0};
    bytes_add(&out, "PERFILE2", 8);
    if (layout == LAYOUT_PIPE)
        put_pipe(&out, builder);
    else
        put_file(&out, builder);
    return out;
}

void builder_free(struct builder *builder)
{
    free(builder->records.data);
    free(builder->build_ids.data);
    *builder = (struct builder){0};
}

/* Writes perf recordings that this machine's perf cannot, or cannot on demand. */
#pragma once
#include <linux/perf_event.h>
#include <stddef.h>
#include <stdint.h>

#define BASIC_FIELDS (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)
#define CHAIN_FIELDS (BASIC_FIELDS | PERF_SAMPLE_CALLCHAIN)
#define DWARF_FIELDS (CHAIN_FIELDS | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)

/* Initialises a list of words and its length. */
#define WORDS(...)                                                                   \
    {                                                                                \
        (const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}) / 8 \
    }

enum { MOST_EVENTS = 4, STACK_COPY = 8192 };

struct bytes {
    uint8_t *data;
    size_t size, capacity;
};

struct words {
    const uint64_t *list;
    size_t count;
};

/* Zero it to start. Records take their event, time and task from the last four fields. */
struct builder {
    struct perf_event_attr events[MOST_EVENTS];
    size_t event_count;
    struct bytes records, build_ids;
    const char *architecture; /* x86_64 if null */
    const char *os_release;   /* left out if null */

    size_t event;
    uint64_t time;
    uint32_t pid, tid;
};

struct fake_sample {
    uint64_t ip, period; /* a period of 0 is the usual one */
    struct words chain;
    struct words calls; /* pairs of a call instruction and its destination, newest first */
    unsigned mode;      /* user mode if 0 */
    uint64_t abi, rip, rsp, rbp, x30;
    const void *stack;
    size_t stack_size;
};

enum layout { LAYOUT_FILE, LAYOUT_PIPE };

void bytes_add(struct bytes *bytes, const void *data, size_t size);

/* The result may be adjusted before any record is added. */
struct perf_event_attr *add_event(struct builder *builder, uint64_t fields);

void set_task(struct builder *builder, uint32_t pid);
void add_record(struct builder *builder, uint32_t type, uint16_t misc, const void *body,
                size_t size);
void add_mmap(struct builder *builder, uint16_t misc, uint64_t start, uint64_t size,
              uint64_t offset, const char *path);
void add_code(struct builder *builder, uint64_t start, const char *path); /* 64 KiB of it */
void add_exec(struct builder *builder);
void add_comm(struct builder *builder, uint16_t misc, const char *name);
void add_fork(struct builder *builder, uint16_t misc, uint32_t parent);
void add_exit(struct builder *builder);
void add_round(struct builder *builder);
void add_sample(struct builder *builder, const struct fake_sample *sample);
void add_ip(struct builder *builder, uint64_t ip);
void add_build_id(struct builder *builder, const char *path, const void *id, size_t size);

/* The code that this process has mapped. */
void add_own_mappings(struct builder *builder);

/* A snapshot of the caller, with at most `limit` bytes of its stack. */
void add_own_sample(struct builder *builder, size_t limit);

struct bytes builder_output(const struct builder *builder, enum layout layout);
void builder_free(struct builder *builder);

/* From the samplers' addresses to a profile's named stacks. */
#pragma once
#include "cli/profile/symbolize.h"
#include "cli/record/sampler/channel.h"

enum { END_COUNT = 32 };

struct collector;

/* It counts samples in `ends` too, by how their walks ended. */
struct collector *collector_new(struct profile *profile, uint64_t ends[END_COUNT]);

/* Takes a sample of the preloaded library. Returns false if it is malformed. */
bool collector_add(struct collector *collector, const struct packet *sample);

/* Counts an account's last sample `count` more times. Returns false if there was none. */
bool collector_repeat(struct collector *collector, uint32_t account, uint32_t count);

/* The result of a walk. */
struct trace {
    uint64_t *ips;
    uint8_t *flags;
    int count;
    enum unspool_end end;
};

/* A stack that no longer depends on its process. Zero it to start, and free its `frames`. */
struct named_stack {
    uint32_t *frames;
    size_t depth, capacity;
    enum unspool_end end;
    bool has_strays;
    int tid;
    char thread[16], program[68]; /* empty if they are not known */
};

void collector_name(struct collector *collector, struct target *target, const struct trace *trace,
                    struct named_stack *stack);
void stack_label(struct named_stack *stack, const char *program, const char *thread, int tid);
void collector_count(struct collector *collector, const struct named_stack *stack, uint64_t count);

/* As symbolizer_alias. */
void collector_alias(struct collector *collector, const char *path, const char *shown);

/* Completes the profile, warns of files that could not be read, and frees the collector. */
void collector_finish(struct collector *collector);

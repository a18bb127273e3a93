/* A profile in memory: each distinct stack once, with its count. Strings, mappings and frames are
 * shared, and referred to by index. */
#pragma once
#include "cli/intern.h"

/* A range of a file. Processes that load it at different addresses share one mapping, whose frames
 * have the addresses of the first such process. */
struct profile_mapping {
    uint64_t start, size, offset;
    uint32_t path;     /* string */
    uint32_t build_id; /* string in hexadecimal, empty if there is none */
    int error;         /* why its file could not be used, or 0 */
};

struct profile_frame {
    uint64_t address; /* of the instruction; in a caller, the last byte of the call */
    uint32_t mapping; /* NO_ID for generated code and labels */
    uint32_t name;    /* string to show: a demangled symbol, module+0xOFFSET, or a label */
    uint32_t symbol;  /* string as the file spells it, or NO_ID */
};

struct profile_stack {
    const uint32_t *frames; /* leaf first; never empty */
    size_t depth;
    uint64_t samples;
};

/* Zero it to start. */
struct profile {
    /* Whoever makes the profile sets `title` to `duration`, and keeps their strings alive. */
    const char *title;   /* the command or recording; may be null */
    const char *event;   /* "cpu", "page-faults"; null if the samples are of several kinds */
    const char *unit;    /* of the period: "nanoseconds" or "count" */
    uint64_t period;     /* what a sample stands for; 0 if that is not known */
    uint64_t start_time; /* nanoseconds since 1970, or 0 */
    uint64_t duration;   /* nanoseconds, or 0 */

    uint64_t samples;
    struct intern strings; /* raw bytes: a writer escapes them for its format */
    struct profile_mapping *mappings;
    struct profile_frame *frames;
    struct profile_stack *stacks;
    size_t mapping_count, frame_count, stack_count;

    size_t mapping_capacity, frame_capacity, stack_capacity;
    struct intern mapping_keys, frame_keys, stack_keys;
};

static inline const char *profile_string(const struct profile *profile, uint32_t id)
{
    return intern_key(&profile->strings, id);
}

/* Adding a string, mapping or frame gives its index: that of an equal one, if there is one. */
uint32_t profile_add_string(struct profile *profile, const char *text);
uint32_t profile_take_string(struct profile *profile, char *text); /* frees the text */
uint32_t profile_add_mapping(struct profile *profile, const struct profile_mapping *mapping);
uint32_t profile_add_frame(struct profile *profile, const struct profile_frame *frame);

/* A frame that stands for no code, such as "[incomplete]". */
uint32_t profile_add_label(struct profile *profile, const char *label);

/* Counts samples of a stack, given leaf first. Returns its index in `stacks`. */
uint32_t profile_add_stack(struct profile *profile, const uint32_t *frames, size_t depth,
                           uint64_t samples);

void profile_free(struct profile *profile);

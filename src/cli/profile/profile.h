/* A profile in memory: each distinct stack once, with its count. Strings, mappings and frames are
 * shared, and referred to by index. */
#pragma once
#include "cli/intern.h"

#include <stdbool.h>

/* What a profile shows beyond symbols and counts of samples. */
enum detail {
    DETAIL_WEIGHTS = 1,
    DETAIL_INLINES = 2,
    DETAIL_LINES = 4,
    DETAIL_PROGRAMS = 8,
    DETAIL_THREADS = 16,
    DETAIL_GROUPS = 32, /* code without a symbol is named after the start of its function */
    DETAIL_SHORT_NAMES = 64
};

struct profile_event {
    const char *name; /* "cpu", "wall", "page-faults"; its maker keeps it alive */
    bool is_time;     /* weights are nanoseconds, and otherwise a count */
    uint64_t period;  /* the weight of a sample that brings none */

    uint64_t samples, weight;
    bool periods_vary;
};

/* A range of a file. Processes that load it at different addresses share one mapping, whose frames
 * have the addresses of the first such process. */
struct profile_mapping {
    uint64_t start, size, offset;
    uint64_t edition;  /* tells apart files of one path that have no build-id */
    uint32_t path;     /* string */
    uint32_t build_id; /* string in hexadecimal, empty if there is none */
    int error;         /* why its file could not be used, or 0 */
};

/* One of the functions at an address. All but `line` are strings. */
struct profile_source {
    uint32_t name, symbol; /* as in a frame */
    uint32_t file, line;   /* NO_ID and 0 if they are not known */
};

struct profile_frame {
    uint64_t address; /* of the instruction; in a caller, the last byte of the call */
    uint32_t mapping; /* NO_ID for generated code and labels */
    uint32_t name;    /* string to show: a demangled symbol, module+0xOFFSET, or a label */
    uint32_t symbol;  /* string as the file spells it, or NO_ID */
    /* Set by profile_describe: the inlined functions, from the innermost, and then their holder. */
    const struct profile_source *sources;
    size_t source_count;
};

struct profile_stack {
    const uint32_t *frames; /* leaf first; never empty */
    size_t depth;
    uint64_t samples;
    uint64_t weight; /* of all those samples; given as 0, it is the event's period for each */
    uint32_t event;
    const char *program, *thread; /* names, which the profile copies; null if they are not known */
    int tid;                      /* kept only for DETAIL_THREADS */
};

/* Zero it to start. */
struct profile {
    /* Whoever makes the profile sets `title` to `duration`, and adds an event before any stack. */
    const char *title;   /* the command or recording, kept alive by the maker; may be null */
    unsigned details;    /* the writer's; they decide what is gathered, too */
    uint64_t start_time; /* nanoseconds since 1970, or 0 */
    uint64_t duration;   /* nanoseconds, or 0 */

    uint64_t samples; /* of all events */
    struct profile_event *events;
    struct intern strings; /* raw bytes: a writer escapes them for its format */
    struct profile_mapping *mappings;
    struct profile_frame *frames;
    struct profile_stack *stacks;
    size_t event_count, mapping_count, frame_count, stack_count;

    size_t event_capacity, mapping_capacity, frame_capacity, stack_capacity;
    struct intern mapping_keys, frame_keys, stack_keys, frame_lists, source_lists;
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

void profile_describe(struct profile *profile, uint32_t frame, const struct profile_source *sources,
                      size_t count);

/* A frame's functions as `details` show them, from the innermost. There is at least one. */
size_t profile_function_count(const struct profile_frame *frame, unsigned details);
struct profile_source profile_function(const struct profile_frame *frame, unsigned details,
                                       size_t index);

/* A new string: the function's name, which DETAIL_SHORT_NAMES shortens. */
char *profile_name(const struct profile *profile, const struct profile_source *source,
                   unsigned details);

/* Both return the index. A stack is added to an equal one, if there is one. */
uint32_t profile_add_event(struct profile *profile, const char *name, bool is_time,
                           uint64_t period);
uint32_t profile_add_stack(struct profile *profile, const struct profile_stack *stack);

/* The first event that has samples, or else 0: the one for a format that can show only one. */
uint32_t profile_main_event(const struct profile *profile);
size_t profile_sampled_events(const struct profile *profile);

void profile_free(struct profile *profile);

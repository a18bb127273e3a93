/* Turns a sample into a stack of the profile, from whatever call graph it carries. */
#pragma once
#include "cli/perf/kernel.h"
#include "cli/perf/tasks.h"

enum outcome {
    OUTCOME_WHOLE,
    OUTCOME_COPY_TOO_SMALL,
    OUTCOME_COPY_FAILED, /* the kernel met a page that was not in memory */
    OUTCOME_NO_FILE,
    OUTCOME_NO_INFO,
    OUTCOME_NO_MAPPING,
    OUTCOME_BAD_FRAME,
    OUTCOME_RETURNED, /* a precise sample of a return, whose caller could not be inferred */
    OUTCOME_CHAIN_ENDS,
    OUTCOME_LBR_ENDS,
    OUTCOME_NO_CALL_GRAPH,
    OUTCOME_32_BIT,
    OUTCOME_GUEST,
    OUTCOME_DAMAGED,
    OUTCOME_COUNT
};

/* A record is under 64 KiB, and a frame takes at least a word of it. */
enum { MOST_FRAMES = (1 << 16) / 8 };

/* Set the first four fields, and zero the rest. */
struct stacks {
    struct profile *profile;
    struct symbolizer *symbolizer;
    struct kernel *kernel;
    struct tasks *tasks;

    uint64_t outcomes[OUTCOME_COUNT];
    uint64_t guessed;       /* whole stacks with an inferred frame */
    uint64_t snapshots;     /* stack copies of 64-bit threads in known code */
    uint32_t smallest_copy; /* the smallest size of stack copy that a walk ran out of */

    struct intern outermost; /* frames that have ended a recorded chain */
    bool *is_root;           /* numbered as `outermost` */
    size_t root_capacity;

    size_t depth;
    uint32_t frames[2 * MOST_FRAMES + 2];
    uint64_t ips[MOST_FRAMES];
    uint8_t flags[MOST_FRAMES];
};

void stacks_add(struct stacks *stacks, const struct sample *sample, uint32_t event);
void stacks_free(struct stacks *stacks);

/* Whether a walk that ran out of the copy after `count` frames needed a word just below the stack
 * pointer, which no larger copy would hold. OpenSSL's assembly keeps its caller's there. */
bool lacks_red_zone(const unspool_space *space, const struct sample *sample, int count);

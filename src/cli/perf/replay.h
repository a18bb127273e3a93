/* Plays a recording back, and builds its profile. */
#pragma once
#include "cli/perf/stacks.h"

struct replay {
    const char *event; /* the only event to count, or null */
    struct recording recording;
    struct profile profile;
    struct files files;
    struct kernel kernel;
    struct tasks tasks;
    struct stacks stacks;
    uint64_t lost_records, lost_samples;
    uint64_t first_time, last_time;
    uint64_t progress_time;
};

/* Reads and closes `fd`. Unless recording.error is set, the profile has samples. `symfs` and
 * `event` may be null. */
struct replay *replay_recording(int fd, const char *symfs, const char *event, unsigned details);
void replay_free(struct replay *replay);

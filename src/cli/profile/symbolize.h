/* From addresses in a process to frames and stacks of a profile. */
#pragma once
#include "cli/profile/perf_map.h"
#include "cli/profile/profile.h"

#include <unspool.h>

/* The outermost frame of a stack that does not reach a root. */
#define INCOMPLETE_LABEL "[incomplete]"

struct symbolizer;

struct target {
    unspool_space *space;
    int pid;           /* names the perf-PID.map of its generated code; 0 for none */
    uint32_t revision; /* for the symbolizer; zero it at first, and whenever `space` changes */
};

/* Some runtimes generate code into a memfd or a deleted file, so a path does not rule that out. */
static inline bool may_be_generated(const struct unspool_location *location)
{
    return !location->build_id_size || location->error;
}

struct symbolizer *symbolizer_new(struct profile *profile);

/* Gives the profile's frames their functions and lines, and frees the symbolizer. The targets'
 * spaces may be gone by then. */
void symbolizer_finish(struct symbolizer *symbolizer);

/* Shows a file that was mapped as `path`, such as a copy in a cache, under another name. */
void symbolizer_alias(struct symbolizer *symbolizer, const char *path, const char *shown);

/* Names a process's generated code, none of which may have been named yet. Closes the home. */
void symbolizer_use_perf_map(struct symbolizer *symbolizer, int pid,
                             const struct perf_map_home *home);

/* The frame for an instruction, as trace_site gives it. */
uint32_t symbolize(struct symbolizer *symbolizer, struct target *target, uint64_t address);

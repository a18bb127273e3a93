/* Gives a profile's frames their functions and lines. That waits until all samples are in, since
 * reading or fetching debug information may take longer than a sampler's buffer lasts. */
#pragma once
#include "cli/profile/profile.h"

#include <unspool.h>

/* Set the first field, and zero the rest. */
struct sources {
    struct profile *profile;
    unspool_space **spaces; /* by the profile's mapping, which is all that each holds; or null */
    size_t space_count, space_capacity;
};

/* Keeps a new mapping's file, from the space that has it at the mapping's own addresses. */
void sources_keep(struct sources *sources, uint32_t mapping, const unspool_space *space);

/* Describes the frames, and frees the spaces. */
void sources_finish(struct sources *sources);

/* The string for an address that has no symbol. */
uint32_t add_nameless(struct profile *profile, const char *module, uint64_t address);

/* From the sampler's samples to a profile's named stacks. */
#pragma once
#include "cli/profile/profile.h"
#include "cli/record/sampler/channel.h"

#include <stdbool.h>

struct collector;

struct collector *collector_new(struct profile *profile);

/* Returns false if the sample is malformed. */
bool collector_add(struct collector *collector, const struct packet *sample);

/* Counts an account's last sample `count` more times. Returns its `end`, or 0 if there was none. */
uint32_t collector_repeat(struct collector *collector, uint32_t account, uint32_t count);

/* Completes the profile, warns of files that could not be read, and frees the collector. */
void collector_finish(struct collector *collector);

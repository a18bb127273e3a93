/* The files behind the segments that the preloaded sampler describes. */
#pragma once
#include "cli/profile/symbolize.h"
#include "cli/record/sampler/channel.h"

enum { MOST_SEGMENTS = MAX_PACKET / sizeof(struct segment) };

/* Zero it to start. */
struct segments {
    struct intern keys; /* segments without their start, numbered as `modules` */
    struct module *modules;
    size_t module_capacity;

    /* What a process last had at an address, for files without a build-id. */
    struct intern places;
    uint32_t *place_modules; /* numbered as `places` */
    size_t place_capacity;

    /* Of the sample that was read last. */
    struct use {
        uint64_t start, size;
        uint32_t module;
    } uses[MOST_SEGMENTS];
    size_t use_count;
};

/* `pid` is our id for the sample's process, or 0. Returns false if the sample is malformed. */
bool segments_read(struct segments *segments, const struct packet *sample, int pid);

/* The space that has the code at an address of that sample, and its address there; or null. */
struct target *segments_find(const struct segments *segments, uint64_t *address);

void segments_free(struct segments *segments);

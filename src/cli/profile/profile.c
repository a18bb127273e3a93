#include "cli/profile/profile.h"
#include "cli/alloc.h"

#include <stdlib.h>
#include <string.h>

uint32_t profile_add_string(struct profile *profile, const char *text)
{
    return intern_add(&profile->strings, text, strlen(text));
}

uint32_t profile_take_string(struct profile *profile, char *text)
{
    uint32_t id = profile_add_string(profile, text);
    free(text);
    return id;
}

uint32_t profile_add_mapping(struct profile *profile, const struct profile_mapping *mapping)
{
    const uint64_t key[] = {mapping->size, mapping->offset, mapping->path, mapping->build_id};
    uint32_t id = intern_add(&profile->mapping_keys, key, sizeof key);
    if (id == profile->mapping_count) {
        profile->mappings = xreserve(profile->mappings, &profile->mapping_capacity,
                                     ++profile->mapping_count, sizeof *mapping);
        profile->mappings[id] = *mapping;
    }
    return id;
}

uint32_t profile_add_frame(struct profile *profile, const struct profile_frame *frame)
{
    const uint64_t key[] = {frame->address, (uint64_t)frame->mapping << 32 | frame->name};
    uint32_t id = intern_add(&profile->frame_keys, key, sizeof key);
    if (id == profile->frame_count) {
        profile->frames = xreserve(profile->frames, &profile->frame_capacity,
                                   ++profile->frame_count, sizeof *frame);
        profile->frames[id] = *frame;
    }
    return id;
}

uint32_t profile_add_label(struct profile *profile, const char *label)
{
    struct profile_frame frame = {0, NO_ID, profile_add_string(profile, label), NO_ID};
    return profile_add_frame(profile, &frame);
}

uint32_t profile_add_stack(struct profile *profile, const uint32_t *frames, size_t depth,
                           uint64_t samples)
{
    uint32_t id = intern_add(&profile->stack_keys, frames, depth * sizeof *frames);
    if (id == profile->stack_count) {
        profile->stacks = xreserve(profile->stacks, &profile->stack_capacity,
                                   ++profile->stack_count, sizeof *profile->stacks);
        profile->stacks[id] =
            (struct profile_stack){intern_key(&profile->stack_keys, id), depth, 0};
    }
    profile->stacks[id].samples += samples;
    profile->samples += samples;
    return id;
}

void profile_free(struct profile *profile)
{
    intern_free(&profile->strings);
    intern_free(&profile->mapping_keys);
    intern_free(&profile->frame_keys);
    intern_free(&profile->stack_keys);
    free(profile->mappings);
    free(profile->frames);
    free(profile->stacks);
}

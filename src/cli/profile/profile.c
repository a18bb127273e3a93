#include "cli/profile/profile.h"
#include "cli/alloc.h"
#include "cli/profile/shorten.h"
#include "common/compiler.h"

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
    const uint64_t key[] = {mapping->size, mapping->offset, mapping->path, mapping->build_id,
                            mapping->edition};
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
    struct profile_frame frame = {
        .mapping = NO_ID, .name = profile_add_string(profile, label), .symbol = NO_ID};
    return profile_add_frame(profile, &frame);
}

void profile_describe(struct profile *profile, uint32_t frame, const struct profile_source *sources,
                      size_t count)
{
    uint32_t id = intern_add(&profile->source_lists, sources, count * sizeof *sources);
    profile->frames[frame].sources = intern_key(&profile->source_lists, id);
    profile->frames[frame].source_count = count;
}

size_t profile_function_count(const struct profile_frame *frame, unsigned details)
{
    return frame->sources && details & DETAIL_INLINES ? frame->source_count : 1;
}

struct profile_source profile_function(const struct profile_frame *frame, unsigned details,
                                       size_t index)
{
    if (!frame->sources)
        return (struct profile_source){frame->name, frame->symbol, NO_ID, 0};
    size_t last = frame->source_count - 1;
    index = details & DETAIL_INLINES ? index : last;
    struct profile_source source = frame->sources[index];
    if (index == last && source.symbol == NO_ID && !(details & DETAIL_GROUPS))
        source.name = frame->name;
    return source;
}

char *profile_name(const struct profile *profile, const struct profile_source *source,
                   unsigned details)
{
    const char *name = profile_string(profile, source->name);
    return details & DETAIL_SHORT_NAMES && source->symbol != NO_ID
               ? short_name(name, source->symbol != source->name)
               : xstrdup(name);
}

uint32_t profile_add_event(struct profile *profile, const char *name, bool is_time, uint64_t period)
{
    profile->events = xreserve(profile->events, &profile->event_capacity, profile->event_count + 1,
                               sizeof *profile->events);
    profile->events[profile->event_count] =
        (struct profile_event){.name = name, .is_time = is_time, .period = period};
    return profile->event_count++;
}

/* Returns the stack's weight. A damaged period is cut, so that no sum overflows. */
static uint64_t count_in_event(struct profile_event *event, const struct profile_stack *stack)
{
    uint64_t weight = stack->weight ? stack->weight : stack->samples * event->period;
    weight = MIN(weight, INT64_MAX - event->weight);
    if (event->samples)
        event->periods_vary |= weight != stack->samples * (event->weight / event->samples);
    event->samples += stack->samples;
    event->weight += weight;
    return weight;
}

static const char *keep_name(struct profile *profile, const char *name)
{
    return name ? profile_string(profile, profile_add_string(profile, name)) : NULL;
}

uint32_t profile_add_stack(struct profile *profile, const struct profile_stack *stack)
{
    struct profile_stack kept = {.depth = stack->depth, .event = stack->event};
    uint32_t list =
        intern_add(&profile->frame_lists, stack->frames, stack->depth * sizeof *stack->frames);
    kept.frames = intern_key(&profile->frame_lists, list);
    kept.program = keep_name(profile, stack->program);
    kept.thread = keep_name(profile, stack->thread);
    kept.tid = profile->details & DETAIL_THREADS ? stack->tid : 0;
    uint64_t samples = stack->samples;
    uint64_t weight = count_in_event(&profile->events[stack->event], stack);

    const uint64_t key[] = {(uint64_t)list << 32 | kept.event, (uintptr_t)kept.program,
                            (uintptr_t)kept.thread, (unsigned)kept.tid};
    uint32_t id = intern_add(&profile->stack_keys, key, sizeof key);
    if (id == profile->stack_count) {
        profile->stacks = xreserve(profile->stacks, &profile->stack_capacity,
                                   ++profile->stack_count, sizeof *profile->stacks);
        profile->stacks[id] = kept;
    }
    profile->stacks[id].samples += samples;
    profile->stacks[id].weight += weight;
    profile->samples += samples;
    return id;
}

uint32_t profile_main_event(const struct profile *profile)
{
    for (uint32_t i = 0; i < profile->event_count; i++)
        if (profile->events[i].samples)
            return i;
    return 0;
}

size_t profile_sampled_events(const struct profile *profile)
{
    size_t count = 0;
    for (size_t i = 0; i < profile->event_count; i++)
        count += profile->events[i].samples != 0;
    return count;
}

void profile_free(struct profile *profile)
{
    intern_free(&profile->strings);
    intern_free(&profile->mapping_keys);
    intern_free(&profile->frame_keys);
    intern_free(&profile->stack_keys);
    intern_free(&profile->frame_lists);
    intern_free(&profile->source_lists);
    free(profile->events);
    free(profile->mappings);
    free(profile->frames);
    free(profile->stacks);
}

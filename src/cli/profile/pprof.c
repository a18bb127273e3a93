/* pprof's profile.proto. */
#include "cli/alloc.h"
#include "cli/escape.h"
#include "cli/profile/writer.h"
#include "cli/text.h"

#include <stdlib.h>
#include <string.h>

/* Field numbers, by message. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE,
    PROFILE_MAPPING,
    PROFILE_LOCATION,
    PROFILE_FUNCTION,
    PROFILE_STRING,
    PROFILE_TIME = 9,
    PROFILE_DURATION,
    PROFILE_PERIOD_TYPE,
    PROFILE_PERIOD,
    PROFILE_COMMENT,
    PROFILE_DEFAULT_TYPE
};
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT };
enum {
    MAPPING_ID = 1,
    MAPPING_START,
    MAPPING_LIMIT,
    MAPPING_OFFSET,
    MAPPING_PATH,
    MAPPING_BUILD_ID,
    MAPPING_HAS_FUNCTIONS,
    MAPPING_HAS_FILES,
    MAPPING_HAS_LINES,
    MAPPING_HAS_INLINES
};
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_SYSTEM_NAME, FUNCTION_FILE };

enum { WIRE_NUMBER = 0, WIRE_BYTES = 2 };

struct buffer {
    uint8_t *bytes;
    size_t size, capacity;
};

struct encoder {
    FILE *file;
    const struct profile *profile;
    struct buffer top, message, inner; /* one for each level of nesting */
    struct intern strings, functions;
    bool *has_lines; /* by mapping */
};

static void put_raw(struct buffer *to, const void *bytes, size_t size)
{
    to->bytes = xreserve(to->bytes, &to->capacity, to->size + size + 1, 1);
    if (size)
        memcpy(to->bytes + to->size, bytes, size);
    to->size += size;
}

static void put_varint(struct buffer *to, uint64_t value)
{
    uint8_t bytes[10];
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[size++] = (uint8_t)(value | 0x80);
    bytes[size++] = (uint8_t)value;
    put_raw(to, bytes, size);
}

static void put_number(struct buffer *to, unsigned field, uint64_t value)
{
    put_varint(to, field << 3 | WIRE_NUMBER);
    put_varint(to, value);
}

/* Moves `from` into a field. */
static void put_nested(struct buffer *to, unsigned field, struct buffer *from)
{
    put_varint(to, field << 3 | WIRE_BYTES);
    put_varint(to, from->size);
    put_raw(to, from->bytes, from->size);
    from->size = 0;
}

/* Protocol buffers' strings must be valid UTF-8. */
static void put_string(struct encoder *encoder, struct buffer *to, unsigned field, const char *text)
{
    char *valid = escape_text(text, "");
    put_number(to, field, intern_add(&encoder->strings, valid, strlen(valid)));
    free(valid);
}

static void emit(struct encoder *encoder, unsigned field)
{
    put_nested(&encoder->top, field, &encoder->message);
    fwrite(encoder->top.bytes, 1, encoder->top.size, encoder->file);
    encoder->top.size = 0;
}

static void emit_type(struct encoder *encoder, unsigned field, const char *name, const char *unit)
{
    put_string(encoder, &encoder->message, TYPE_NAME, name);
    put_string(encoder, &encoder->message, TYPE_UNIT, unit);
    emit(encoder, field);
}

static const char *unit_of(const struct profile_event *event)
{
    return event->is_time ? "nanoseconds" : "count";
}

/* Each event has its own columns: samples, and then their weight. */
static void emit_types(struct encoder *encoder)
{
    const struct profile *profile = encoder->profile;
    const struct profile_event *first = &profile->events[profile_main_event(profile)];
    bool are_several = profile_sampled_events(profile) > 1;
    for (const struct profile_event *event = first; event < profile->events + profile->event_count;
         event++) {
        if (event != first && !event->samples)
            continue;
        char *samples = are_several ? xformat("%s_samples", event->name) : xstrdup("samples");
        emit_type(encoder, PROFILE_SAMPLE_TYPE, samples, "count");
        emit_type(encoder, PROFILE_SAMPLE_TYPE, event->name, unit_of(event));
        if (event == first)
            put_string(encoder, &encoder->top, PROFILE_DEFAULT_TYPE,
                       profile->details & DETAIL_WEIGHTS ? event->name : samples);
        free(samples);
    }
    emit_type(encoder, PROFILE_PERIOD_TYPE, first->name, unit_of(first));
    put_number(&encoder->top, PROFILE_PERIOD,
               first->samples ? first->weight / first->samples : first->period);
}

static void put_label(struct encoder *encoder, const char *key, const char *text)
{
    if (!text)
        return;
    put_string(encoder, &encoder->inner, LABEL_KEY, key);
    put_string(encoder, &encoder->inner, LABEL_TEXT, text);
    put_nested(&encoder->message, SAMPLE_LABEL, &encoder->inner);
}

static void emit_sample(struct encoder *encoder, const struct profile_stack *stack)
{
    const struct profile *profile = encoder->profile;
    for (size_t level = 0; level < stack->depth; level++)
        put_varint(&encoder->inner, stack->frames[level] + 1);
    put_nested(&encoder->message, SAMPLE_LOCATIONS, &encoder->inner);
    for (size_t event = 0; event < profile->event_count; event++) {
        if (!profile->events[event].samples)
            continue;
        put_varint(&encoder->inner, event == stack->event ? stack->samples : 0);
        put_varint(&encoder->inner, event == stack->event ? stack->weight : 0);
    }
    put_nested(&encoder->message, SAMPLE_VALUES, &encoder->inner);
    if (profile->details & DETAIL_PROGRAMS)
        put_label(encoder, "program", stack->program);
    put_label(encoder, "thread", stack->thread);
    /* As text: pprof takes a number for a quantity, and scales it. */
    char *tid = stack->tid ? xformat("%d", stack->tid) : NULL;
    put_label(encoder, "tid", tid);
    free(tid);
    emit(encoder, PROFILE_SAMPLE);
}

static void emit_mapping(struct encoder *encoder, size_t index)
{
    const struct profile *profile = encoder->profile;
    const struct profile_mapping *mapping = &profile->mappings[index];
    struct buffer *message = &encoder->message;
    put_number(message, MAPPING_ID, index + 1);
    put_number(message, MAPPING_START, mapping->start);
    put_number(message, MAPPING_LIMIT, mapping->start + mapping->size);
    put_number(message, MAPPING_OFFSET, mapping->offset);
    put_string(encoder, message, MAPPING_PATH, profile_string(profile, mapping->path));
    put_string(encoder, message, MAPPING_BUILD_ID, profile_string(profile, mapping->build_id));
    put_number(message, MAPPING_HAS_FUNCTIONS, true);
    put_number(message, MAPPING_HAS_FILES, encoder->has_lines[index]);
    put_number(message, MAPPING_HAS_LINES, encoder->has_lines[index]);
    put_number(message, MAPPING_HAS_INLINES,
               encoder->has_lines[index] && profile->details & DETAIL_INLINES);
    emit(encoder, PROFILE_MAPPING);
}

/* The first mapping is taken for the program's: the one in which most samples have their root. */
static void emit_mappings(struct encoder *encoder)
{
    const struct profile *profile = encoder->profile;
    uint64_t *roots = xcalloc(profile->mapping_count + 1, sizeof *roots);
    size_t first = 0;
    for (size_t i = 0; i < profile->stack_count; i++) {
        const struct profile_stack *stack = &profile->stacks[i];
        uint32_t mapping = profile->frames[stack->frames[stack->depth - 1]].mapping;
        if (mapping != NO_ID)
            roots[mapping] += stack->samples;
    }
    /* A thread's root is in libc, so any file that is not a library comes before those. */
    for (size_t i = 0; i < profile->mapping_count; i++) {
        const char *name = base_name(profile_string(profile, profile->mappings[i].path));
        if (name[0] != '[' && !strstr(name, ".so"))
            roots[i] += profile->samples + 1;
        if (roots[i] > roots[first])
            first = i;
    }
    free(roots);
    for (size_t i = 0; i < profile->mapping_count; i++)
        emit_mapping(encoder, (first + i) % profile->mapping_count);
}

static uint32_t function_id(struct encoder *encoder, const struct profile_source *source)
{
    const struct profile *profile = encoder->profile;
    const uint32_t key[] = {source->name, source->symbol, source->file};
    uint32_t known = encoder->functions.count;
    uint32_t index = intern_add(&encoder->functions, key, sizeof key);
    if (index == known) {
        struct buffer *message = &encoder->message;
        char *name = profile_name(profile, source, profile->details);
        put_number(message, FUNCTION_ID, index + 1);
        put_string(encoder, message, FUNCTION_NAME, name);
        put_string(encoder, message, FUNCTION_SYSTEM_NAME,
                   source->symbol == NO_ID ? name : profile_string(profile, source->symbol));
        if (source->file != NO_ID)
            put_string(encoder, message, FUNCTION_FILE, profile_string(profile, source->file));
        emit(encoder, PROFILE_FUNCTION);
        free(name);
    }
    return index + 1;
}

static struct profile_source source_of(const struct profile *profile,
                                       const struct profile_frame *frame, size_t index)
{
    struct profile_source source = profile_function(frame, profile->details, index);
    if (!(profile->details & DETAIL_LINES))
        source = (struct profile_source){source.name, source.symbol, NO_ID, 0};
    return source;
}

static void emit_location(struct encoder *encoder, size_t index)
{
    const struct profile *profile = encoder->profile;
    const struct profile_frame *frame = &profile->frames[index];
    size_t count = profile_function_count(frame, profile->details);
    /* Its functions are messages of their own, which must not start within this one. */
    for (size_t i = 0; i < count; i++) {
        struct profile_source source = source_of(profile, frame, i);
        function_id(encoder, &source);
        if (source.file != NO_ID && frame->mapping != NO_ID)
            encoder->has_lines[frame->mapping] = true;
    }
    put_number(&encoder->message, LOCATION_ID, index + 1);
    if (frame->mapping != NO_ID)
        put_number(&encoder->message, LOCATION_MAPPING, frame->mapping + 1);
    put_number(&encoder->message, LOCATION_ADDRESS, frame->address);
    for (size_t i = 0; i < count; i++) {
        struct profile_source source = source_of(profile, frame, i);
        put_number(&encoder->inner, LINE_FUNCTION, function_id(encoder, &source));
        put_number(&encoder->inner, LINE_NUMBER, source.line);
        put_nested(&encoder->message, LOCATION_LINE, &encoder->inner);
    }
    emit(encoder, PROFILE_LOCATION);
}

/* The format fixes the order of frames; its viewers can turn them around. */
void write_pprof(FILE *file, const struct profile *profile, enum order order)
{
    (void)order;
    struct encoder encoder = {.file = file, .profile = profile};
    intern_add(&encoder.strings, "", 0);
    encoder.has_lines = xcalloc(profile->mapping_count, sizeof *encoder.has_lines);
    emit_types(&encoder);
    for (size_t i = 0; i < profile->stack_count; i++)
        emit_sample(&encoder, &profile->stacks[i]);
    for (size_t i = 0; i < profile->frame_count; i++)
        emit_location(&encoder, i);
    emit_mappings(&encoder);
    put_number(&encoder.top, PROFILE_TIME, profile->start_time);
    put_number(&encoder.top, PROFILE_DURATION, profile->duration);
    if (profile->title)
        put_string(&encoder, &encoder.top, PROFILE_COMMENT, profile->title);
    for (uint32_t i = 0; i < encoder.strings.count; i++) {
        put_raw(&encoder.message, intern_key(&encoder.strings, i),
                intern_key_size(&encoder.strings, i));
        emit(&encoder, PROFILE_STRING);
    }
    free(encoder.has_lines);
    free(encoder.top.bytes);
    free(encoder.message.bytes);
    free(encoder.inner.bytes);
    intern_free(&encoder.strings);
    intern_free(&encoder.functions);
}

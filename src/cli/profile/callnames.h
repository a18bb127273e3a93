/* What stands in a call tree for a frame, a program or a thread, with the profile's details. */
#pragma once
#include "cli/profile/profile.h"

#define INLINED_MARK " [inlined]"

enum call_kind { CALL_FUNCTION, CALL_INLINED, CALL_TASK };

struct call_name {
    char *text;     /* escaped, and without the mark of an inlined function */
    uint32_t whole; /* the profile's string of which it may be a short form, or NO_ID */
    enum call_kind kind;
};

/* A name at one source line. */
struct call_place {
    uint32_t name;
    uint32_t file, line;
};

/* Set the first three fields, and zero the rest. */
struct call_names {
    const struct profile *profile;
    const char *also; /* bytes to escape */
    bool keeps_overloads;

    struct call_name *list;
    struct intern keys; /* numbered as `list` */
    size_t capacity;
    struct intern places;
    struct intern functions; /* those that have been named, numbered as `function_names` */
    uint32_t *function_names;
    size_t function_capacity;
};

/* Both return a place. */
uint32_t call_names_function(struct call_names *names, const struct profile_source *source,
                             bool is_inlined);
uint32_t call_names_task(struct call_names *names, const char *name, int tid);

static inline const struct call_place *call_place(const struct call_names *names, uint32_t place)
{
    return intern_key(&names->places, place);
}

void call_names_free(struct call_names *names);

/* From the whole list of a process's or a core's memory areas to mappings with modules. */
#pragma once
#include "remote/space.h"

struct area {
    uint64_t start, end, offset;
    uint64_t device, inode; /* 0 in a core */
    const char *name;       /* null for anonymous memory */
    const char *path;       /* a file to use instead of that, or null */
    enum { AREA_DATA, AREA_CODE, AREA_UNKNOWN } use;
};

struct survey {
    const struct area *areas; /* in order, and apart */
    size_t count;
    struct memory memory;
    /* Gives the binding a module, or leaves an error in it. `seen` summarises the headers that are
     * in the target's memory, or is null. */
    void (*bind)(const struct survey *survey, const struct area *area, const struct summary *seen,
                 struct binding *binding);
};

/* Replaces the space's mappings and memory. Returns 0, or -ENOMEM with the space unchanged. */
int usp_survey_apply(const struct survey *survey, struct unspool_space *space);

/* A binding for the file behind one of the areas; null if there is no memory. */
struct binding *usp_survey_bind(const struct survey *survey, const struct area *area);

/* Null if no area holds the address. */
const struct area *usp_survey_find(const struct survey *survey, uint64_t address);

static inline bool area_shares_file(const struct area *a, const struct area *b)
{
    return a->name && b->name && a->inode == b->inode && a->device == b->device &&
           !strcmp(a->name, b->name);
}

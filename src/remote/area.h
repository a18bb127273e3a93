/* One line of a process's maps, or its like in a core. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct area {
    uint64_t start, end, offset;
    uint64_t device, inode; /* 0 in a core */
    const char *name;       /* null for anonymous memory */
    const char *path;       /* a file to use instead of that, or null */
    enum { AREA_DATA, AREA_CODE, AREA_UNKNOWN } use;
};

static inline bool area_shares_file(const struct area *a, const struct area *b)
{
    return a->name && b->name && a->inode == b->inode && a->device == b->device &&
           !strcmp(a->name, b->name);
}

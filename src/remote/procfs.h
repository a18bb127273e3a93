/* What /proc says of a process's memory. */
#pragma once
#include <stdio.h>

#include "remote/area.h"

enum { PROC_PATH_MAX = 80 };

static inline const char *proc_path(char path[PROC_PATH_MAX], int pid, const char *file)
{
    snprintf(path, PROC_PATH_MAX, "/proc/%d/%s", pid, file);
    return path;
}

/* The link to the file that is mapped at exactly that range. */
const char *usp_proc_map_file(char path[PROC_PATH_MAX], int pid, uint64_t start, uint64_t end);

struct listing {
    struct area *areas; /* in order, and apart */
    size_t count;
    int pid; /* a thread that has this memory */
    char *text;
};

/* `pid` may name any thread. Returns 0, or a negated errno value with nothing to free. */
int usp_listing_read(struct listing *listing, int pid);
void usp_listing_free(struct listing *listing);

/* A hash of where code is mapped, and from what. */
uint64_t usp_listing_code_digest(const struct listing *listing);

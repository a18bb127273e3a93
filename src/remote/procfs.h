/* What /proc says of a process's memory. */
#pragma once
#include <stdio.h>

#include "remote/area.h"

enum { PROC_PATH_MAX = 80 };

/* In a pid namespace that has an ancestor's /proc, that lists processes by other ids than ours.
 * This is how many levels lie between: as a rule, 0. */
int usp_proc_depth(void);

/* The id under which /proc lists a thread, or 0 if there is no telling. */
int usp_proc_id(int pid);

static inline const char *proc_path(char path[PROC_PATH_MAX], int pid, const char *file)
{
    snprintf(path, PROC_PATH_MAX, "/proc/%d/%s", usp_proc_id(pid), file);
    return path;
}

/* The whole of a file, terminated, for the caller to free. -ESRCH if it is absent or empty. */
int usp_proc_read(const char *path, char **text);

/* What follows `label` in such a text, or "". */
const char *usp_proc_field(const char *text, const char *label);

/* The number at `index` among those that follow it on that line, or 0. */
int usp_proc_number(const char *text, const char *label, int index);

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

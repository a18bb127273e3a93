#include "cli/stack/perf_map.h"
#include "cli/alloc.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void try_map(struct symlist *list, char *path)
{
    if (!list->count)
        symlist_read_perf_map(list, path);
    free(path);
}

/* What getpid gives there. `tid` may name any thread, and a container has ids of its own. */
static long own_id(int tid)
{
    long id = tid;
    char *path = xformat("/proc/%d/status", tid), *line = NULL;
    FILE *status = fopen(path, "re");
    for (size_t size = 0; status && getline(&line, &size, status) > 0;)
        if ((!strncmp(line, "Tgid:\t", 6) || !strncmp(line, "NStgid:\t", 8)))
            id = strtol(strrchr(line, '\t'), NULL, 10);
    if (status)
        fclose(status);
    free(line);
    free(path);
    return id;
}

void perf_map_read(struct symlist *list, int pid, bool is_live)
{
    if (is_live)
        try_map(list, xformat("/proc/%d/root/tmp/perf-%ld.map", pid, own_id(pid)));
    /* Agents outside a container write here. */
    try_map(list, xformat("/tmp/perf-%d.map", pid));
}

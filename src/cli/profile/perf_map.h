/* The perf-PID.map in which a process names its generated code. */
#pragma once
#include "cli/profile/symlist.h"

/* Where a process writes its map: in a container, to its own /tmp and under its own id. */
struct perf_map_home {
    int own_id;
    int folder; /* a descriptor, which outlasts the container; -1 for our /tmp */
};

/* Takes the id of any thread of a live process. */
struct perf_map_home perf_map_find_home(int tid);

/* Closes the home, which is null if it is not known. Without a map, the list stays empty. */
void perf_map_read(struct symlist *list, int pid, const struct perf_map_home *home);

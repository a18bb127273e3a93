/* The perf-PID.map in which a process names its generated code. */
#pragma once
#include "cli/profile/symlist.h"
#include "cli/stack/threads.h"

/* `pid` is 0 for a core. Without a map, the list stays empty. */
void perf_map_read(struct symlist *list, const struct threads *threads, int pid);

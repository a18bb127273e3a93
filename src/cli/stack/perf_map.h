/* The perf-PID.map in which a process names its generated code. */
#pragma once
#include "cli/profile/symlist.h"

#include <stdbool.h>

/* Without a map, the list stays empty. */
void perf_map_read(struct symlist *list, int pid, bool is_live);

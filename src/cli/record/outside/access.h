/* Which ways of sampling from outside are allowed, and what it would take to allow the others. */
#pragma once
#include "cli/record/outside/job.h"

enum { MAY_PERF = 1, MAY_PTRACE = 2 };

/* The best of `ways` for that process, or with 0 for a child of ours. With WAY_NONE, `*why` is a
 * new string that says what is missing and how to get it. */
enum way access_choose(unsigned ways, int pid, bool is_wall, char **why);

#pragma once
#include "cli/perf/replay.h"
#include "cli/profile/writer.h"

/* Tells on stderr how many stacks are whole, why the others are not, and what to do about it. */
void print_summary(const struct replay *replay, const struct writer *writer, const char *name);

#pragma once
#include "cli/profile/profile.h"

#include <stdio.h>

/* Lists the ten functions in which most of the main event fell, by their short names. What was
 * inlined counts for its holder, so that the list is the same for every format. */
void print_hottest(FILE *file, const struct profile *profile);

/* Split DWARF: the entries that a skeleton unit leaves to a .dwp package or a .dwo file. */
#pragma once
#include "lines/entries.h"

/* False, with a flaw or a failure noted, if the skeleton's other half cannot be found. Empty the
 * abbreviations when the job ends, as a .dwo file goes then. */
bool usp_split_open(struct unit *unit, const struct unit *skeleton);

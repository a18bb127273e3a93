/* A unit's functions and inlined calls, with their names. */
#pragma once
#include "lines/entries.h"
#include "lines/table.h"

/* Adds them to a draft, once it has the line program of `skeleton`. That is the unit itself, unless
 * the unit is a split one. */
void usp_scopes_collect(struct draft *draft, const struct unit *unit, const struct unit *skeleton);

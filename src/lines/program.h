/* A unit's line program: its files, and the position of each address. */
#pragma once
#include "lines/entries.h"
#include "lines/table.h"

/* Adds the rows and sequences to a draft, and lists the files. */
void usp_program_run(struct draft *draft, const struct unit *unit);

/* Spells out the path of a file that the unit's program listed, since some position is in it. */
void usp_program_use_file(struct draft *draft, const struct unit *unit, uint64_t file);

/* The FDEs of generated code. Look-ups are safe anywhere and never wait for a writer. */
#pragma once
#include "dwarf/fde.h"

/* Finds the FDE in force at `address`. Its spans stay readable for ever, but hold that FDE only
 * while usp_jit_is_current(*ticket): check after using them. A ticket is never 0. */
bool usp_jit_find(uint64_t address, struct dwarf_fde *fde, uint64_t *ticket);

/* Whether that FDE has been neither removed nor superseded. Any value may be passed. */
bool usp_jit_is_current(uint64_t ticket);

/* Whether a live process that has run since its space was loaded still has the same code. No check
 * leans on the process being the same one: it may have called exec, or given its id to another. */
#pragma once
#include "remote/procfs.h"
#include "remote/space.h"

/* Whether there is neither a build-id to compare at the address, nor a file. Such an address costs
 * a read of the maps; any other, one or two system calls. `mapping` may be null. */
bool usp_recheck_is_stray(const struct mapping *mapping, uint64_t address);

/* True if the mapping at the address is as the space has it, and then so are all strays if that is
 * one. Otherwise load the space again. */
bool usp_recheck(const struct unspool_space *space, int pid, uint64_t address);

/* Whether all code is as the space has it, given the maps as they are now. It costs a system call
 * for each module. */
bool usp_recheck_all(const struct unspool_space *space, const struct listing *listing);

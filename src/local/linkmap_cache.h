/* What walks of the loader's list have found. A walk costs system calls for every module, and its
 * result holds for as long as the loader's state is the same. Safe anywhere. */
#pragma once
#include "local/phdrs.h"

/* As usp_linkmap_find. */
bool usp_linkmap_cached(uint64_t address, struct loaded *module);

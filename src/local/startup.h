/* The modules that the program started with. The loader never unloads those. */
#pragma once
#include "local/loader.h"

/* Lists them. It takes the loader's lock, so it is for a constructor. */
void usp_loader_list_permanent(void);

/* Before the survey, it knows the program and the vDSO alone. Safe anywhere. */
bool usp_startup_find(uint64_t address, struct loaded *module);

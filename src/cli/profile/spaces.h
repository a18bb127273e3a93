/* Making the address spaces in which a profile's addresses are named. */
#pragma once
#include <unspool.h>

#define VDSO_NAME "[vdso]"

/* A copy of `from`, or with null an empty space. Dies when memory runs out. */
unspool_space *new_space(const unspool_space *from);

/* An empty space for that machine, or for this one if it is not known. */
unspool_space *new_space_for(unsigned machine);

/* Maps this process's vDSO, which every process on the running kernel shares. */
int map_own_vdso(unspool_space *space, uint64_t start, uint64_t size, uint64_t offset);

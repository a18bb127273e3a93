/* The functions and source lines at an address of another address space. */
#pragma once
#include "remote/space.h"

/* As unspool_space_lookup. */
int usp_remote_source(const struct unspool_space *space, uint64_t address, unspool_source_fn *visit,
                      void *arg);

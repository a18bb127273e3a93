/* The functions and source lines at an address of this process. Safe anywhere. */
#pragma once
#include <unspool.h>

/* As unspool_lookup. */
int usp_local_source(uint64_t address, unspool_source_fn *visit, void *arg);

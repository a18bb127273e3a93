/* Finds a module where the C library has no _dl_find_object. Safe anywhere; makes system calls. */
#pragma once
#include "local/phdrs.h"

/* If no module is there, `module` gets only a start and an end: of a gap around the address. */
bool usp_linkmap_find(uint64_t address, struct loaded *module);

/* The address of the loader's struct r_debug, or 0. */
uint64_t usp_linkmap_rendezvous(void);

/* Samplers call _UPT_create and _UPT_destroy for each stack. In between, the tracee's list of
 * modules waits on its address space's shelf. What comes off it must be rechecked before use. Any
 * number of threads may use one shelf. */
#pragma once
#include "compat/client/client.h"
#include "remote/space.h"

/* The space's shelf, with one more user; null if there is no memory. */
struct shelf *usp_shelf_acquire(struct unw_addr_space *space);

/* Accepts null. */
void usp_shelf_release(struct shelf *shelf);

/* A copy of a list that was put there for this thread, or for another of its process, with that
 * count of flushes; or null. */
struct unspool_space *usp_shelf_take(struct shelf *shelf, int tid, uint32_t flushes);

/* Gives up `modules`. */
void usp_shelf_put(struct shelf *shelf, int tid, uint32_t flushes, struct unspool_space *modules);

/* Drops the lists of threads that are gone, as they keep files mapped. */
void usp_shelf_sweep(struct shelf *shelf);

/* What lies at an address of another address space. Any number of threads may ask at once. */
#pragma once
#include "remote/space.h"

/* Copies as many leading bytes as it can: from the process, core or reader, and else from the
 * read-only parts of mapped files. Nothing is cached. */
size_t usp_remote_read(const struct unspool_space *space, uint64_t address, void *buffer,
                       size_t size);

/* As unspool_space_locate. */
int usp_remote_locate(const struct unspool_space *space, uint64_t address,
                      struct unspool_location *location);

/* The same but for the symbol, so that it loads nothing. It also gives the mapping. */
int usp_remote_place(const struct unspool_space *space, uint64_t address,
                     struct unspool_location *location, const struct mapping **found);

/* What is known of a mapping without loading anything. Addresses are the target's. */
struct remote_extent {
    uint64_t start, size;
    struct span build_id; /* empty if the module has none, or its place is not known */
    uint64_t got;         /* or 0 */
};

/* False if nothing is mapped at the address. */
bool usp_remote_extent(const struct unspool_space *space, uint64_t address,
                       struct remote_extent *extent);

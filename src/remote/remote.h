/* Another address space: its mappings, and the code and names in them. These calls may lock and
 * allocate. Those that take a const space may run in several threads at once. */
#pragma once
#include "walk/walk.h"

/* Opaque here; the calls of unspool.h work on the same object. */
struct unspool_space;

/* Null if there is no memory. */
struct unspool_space *usp_space_new(void);
void usp_space_free(struct unspool_space *space);

/* Copies as many leading bytes as it can: from the process, core or reader, and else from the
 * read-only parts of mapped files. Nothing is cached. */
size_t usp_remote_read(const struct unspool_space *space, uint64_t address, void *buffer,
                       size_t size);

/* As unspool_space_locate. */
int usp_remote_locate(const struct unspool_space *space, uint64_t address,
                      struct unspool_location *location);

/* What is known of a mapping without loading anything. Addresses are the target's. */
struct remote_extent {
    uint64_t start, size;
    struct span build_id; /* empty if the module has none, or its place is not known */
    uint64_t got;         /* or 0 */
};

/* False if nothing is mapped at the address. */
bool usp_remote_extent(const struct unspool_space *space, uint64_t address,
                       struct remote_extent *extent);

/* The next two serve the walk_ops of the same names. Call them, and use the FDE, between
 * modules_enter and modules_leave. */
enum unspool_end usp_remote_describe(const struct unspool_space *space, uint64_t address,
                                     struct code_info *info);

/* From the module's shared cache. A miss is resolved from the module alone, so no `walk` is needed.
 * In generated code this guesses, from bytes read through the space, and caches nothing. */
shape_t usp_remote_shape(const struct unspool_space *space, uint64_t pc, bool is_exact);

/* As unspool_space_unwind, with arguments that have been checked. */
int usp_remote_unwind(const struct unspool_space *space, const struct unspool_snapshot *snapshot,
                      uint64_t *ips, uint8_t *flags, int max, enum unspool_end *end);

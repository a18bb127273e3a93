/* The FDEs and shapes of another address space's code. Any number of threads may ask at once, each
 * between modules_enter and modules_leave; an FDE lasts until then. */
#pragma once
#include "remote/space.h"
#include "walk/walk.h"

/* As the walk_ops' `describe`. */
enum unspool_end usp_remote_describe(const struct unspool_space *space, uint64_t address,
                                     struct code_info *info);

/* From the module's shared cache. A miss is resolved from the module alone, so no `walk` is needed.
 * In generated code this guesses, from bytes read through the space, and caches nothing. */
shape_t usp_remote_shape(const struct unspool_space *space, uint64_t pc, bool is_exact);

/* The walk_ops of a walk whose `space` is a struct unspool_space. */
size_t usp_remote_walk_read_code(struct walk *walk, uint64_t address, void *buffer, size_t size);
enum unspool_end usp_remote_walk_describe(struct walk *walk, uint64_t address,
                                          struct code_info *info);

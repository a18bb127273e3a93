/* GDB's JIT interface: a list of ELF objects that describe generated code. The list is read when
 * such code is first met, and an object when its own code is. Any number of threads may ask. */
#pragma once
#include "remote/space.h"

/* A mapping with a module, which lasts as long as the space's list; or null. */
const struct mapping *usp_jit_list_find(const struct unspool_space *space, uint64_t address);

/* As mappings_find, but generated code that was announced has its module. */
static inline const struct mapping *space_find_code(const struct unspool_space *space,
                                                    uint64_t address)
{
    const struct mapping *mapping = mappings_find(&space->mappings, address);
    if (likely(!mapping || mapping->kind != MAPPING_GENERATED) || mapping->module)
        return mapping;
    const struct mapping *announced = usp_jit_list_find(space, address);
    return announced ? announced : mapping;
}

/* For a process that has run: drops the list unless it still tells the truth about `address`, and
 * narrows [*start, *end) to the addresses for which that was settled. */
void usp_jit_list_recheck(struct unspool_space *space, uint64_t address, uint64_t *start,
                          uint64_t *end);

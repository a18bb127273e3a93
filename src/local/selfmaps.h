/* The kernel's account of which file a loaded module came from. Safe anywhere. */
#pragma once
#include "local/phdrs.h"

struct self_mapping {
    uint64_t start, end, offset, inode;
    size_t path_length; /* all of it, with the kernel's " (deleted)" */
    bool is_deleted;
};

#define DELETED_MARK " (deleted)"

/* The path is cut to fit and terminated; `size` may be 0. Returns 0, -ENOENT if there is no /proc
 * or the mapping has no name, or another negated errno value. */
int usp_selfmaps_find(const struct loaded *module, struct self_mapping *mapping, char *path,
                      size_t size);

/* The module at an address, found without the loader's help. Its path is empty. */
bool usp_selfmaps_module(uint64_t address, struct loaded *module);

/* A core file as an address space. Errors are negated errno or UNSPOOL_E values. */
#pragma once
#include "remote/corefile.h"
#include "remote/space.h"

/* Fills an empty space, which becomes one of the core's machine. Memory is then read with
 * usp_remote_read. */
int usp_core_load(struct unspool_space *space, const char *path);

/* Null unless the space was loaded from a core. */
const struct core_info *usp_core_info(const struct unspool_space *space);

/* The address of the core's program header `index`; false if that is not a PT_LOAD. */
bool usp_core_segment_address(const struct unspool_space *space, int index, uint64_t *address);

/* Uses `path` for the file that is mapped at `address`, in all its mappings. Where the core names
 * no file, `path` is taken to be mapped there. A file that contradicts the core is refused. */
int usp_core_add_file(struct unspool_space *space, uint64_t address, const char *path);

/* As unspool_space_set_files. */
int usp_core_set_files(struct unspool_space *space, const char *program, const char *root);

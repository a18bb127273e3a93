/* A core file as an address space. Errors are negated errno or UNSPOOL_E values. */
#pragma once
#include "remote/remote.h"

struct core_thread {
    int tid;
    int signal; /* the one that it was handling, or 0 */
    uint64_t regs[UNSPOOL_REG_COUNT];
};

struct core_info {
    int pid;
    size_t thread_count; /* at least 1; the thread that caused the dump is first */
    struct core_thread *threads;
    bool is_cut_off; /* the file is shorter than its headers say */
};

/* Fills an empty space. Memory is then read with usp_remote_read. */
int usp_core_load(struct unspool_space *space, const char *path);

/* Null unless the space was loaded from a core. */
const struct core_info *usp_core_info(const struct unspool_space *space);

/* The address of the core's program header `index`; false if that is not a PT_LOAD. */
bool usp_core_segment_address(const struct unspool_space *space, int index, uint64_t *address);

/* Uses `path` for the file that is mapped at `address`, in all its mappings. Where the core names
 * no file, `path` is taken to be mapped there. A file that contradicts the core is refused. */
int usp_core_add_file(struct unspool_space *space, uint64_t address, const char *path);

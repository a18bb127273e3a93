/* The inside of another address space, for the files that make one. */
#pragma once
#include "remote/mappings.h"
#include "remote/remote.h"

struct memory {
    unspool_read_fn *read; /* may be null */
    void *arg;
};

struct unspool_space {
    struct mappings mappings;
    struct memory reader; /* for what a snapshot lacks: `target`, unless the caller replaced it */
    struct memory target; /* the process or the core, if the space was made from one */
    struct core *core;
};

static inline size_t memory_read(const struct memory *memory, uint64_t address, void *buffer,
                                 size_t size)
{
    size_t count = memory->read ? memory->read(memory->arg, address, buffer, size) : 0;
    return count <= size ? count : 0; /* a reader that returns -1, as read(2) would */
}

/* Adds a mapping that is taken for code; `file` is null if that is generated. Returns -ENOMEM if
 * it was not added, and otherwise 0 or the reason why it cannot be used. */
int usp_space_map(struct unspool_space *space, uint64_t start, uint64_t size, uint64_t offset,
                  struct mapped_file *file);

/* Null if there is no memory. */
struct unspool_space *usp_space_copy(const struct unspool_space *from);

/* The walk_ops of a walk whose `space` is one of these. */
size_t usp_remote_walk_read_code(struct walk *walk, uint64_t address, void *buffer, size_t size);
enum unspool_end usp_remote_walk_describe(struct walk *walk, uint64_t address,
                                          struct code_info *info);

/* Another address space: its mappings, and how its memory is read. These calls may lock and
 * allocate. */
#pragma once
#include "remote/mappings.h"
#include "walk/walk.h"

struct memory {
    unspool_read_fn *read; /* may be null */
    void *arg;
};

struct unspool_space {
    const struct arch *arch;
    struct mappings mappings;
    struct memory reader; /* for what a snapshot lacks: `target`, unless the caller replaced it */
    struct memory target; /* the process or the core, if the space was made from one */
    struct core *core;
    struct announced *announced; /* of the target; may be null */
    int pid;                     /* of the live process that it was loaded from, or 0 */
    uint64_t code_digest;        /* of its maps, when they were read */
    uint64_t code_mask;          /* as the target's kernel has it; 0 if that is not known */
};

/* For a walk from `sp`, on a linked machine. The pc is no evidence: it may be wild. */
static inline uint64_t space_code_mask(const struct unspool_space *space, uint64_t sp)
{
    return space->code_mask ? space->code_mask : code_mask_for(space->mappings.ceiling | sp);
}

static inline size_t memory_read(const struct memory *memory, uint64_t address, void *buffer,
                                 size_t size)
{
    size_t count = memory->read ? memory->read(memory->arg, address, buffer, size) : 0;
    return count <= size ? count : 0; /* a reader that returns -1, as read(2) would */
}

/* Both give null if there is no memory. */
struct unspool_space *usp_space_new(const struct arch *arch);
struct unspool_space *usp_space_copy(const struct unspool_space *from);

/* Accepts null. */
void usp_space_free(struct unspool_space *space);

/* As unspool_space_map_file and unspool_space_map_bytes, with arguments that have been checked. */
int usp_space_map_file(struct unspool_space *space, uint64_t start, uint64_t size, uint64_t offset,
                       const char *path, struct span build_id);
int usp_space_map_bytes(struct unspool_space *space, uint64_t start, uint64_t size, uint64_t offset,
                        const char *name, struct span image);

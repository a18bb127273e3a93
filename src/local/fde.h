/* What code lies at an address of this process, and where its FDE is. Safe anywhere. */
#pragma once
#include "local/loader.h"
#include "walk/walk.h"

/* Whose word a description rests on. */
struct code_source {
    struct loaded module; /* for CODE_MODULE; of a permanent one, only that flag may be set */
    uint64_t ticket;      /* if the FDE is a JIT's; else 0 */
    bool is_provisional;  /* a later call may find the FDE that this one could not */
};

/* As the walk_ops' `describe`: the caller releases the FDE. */
enum unspool_end usp_code_describe(uint64_t address, struct code_info *info,
                                   struct code_source *source);

/* As struct arch's `usual_shape`, in a permanent module. */
shape_t usp_code_usual_shape(struct walk *walk, uint64_t pc, bool is_exact);

/* Starts the loads that descriptions in the same module would wait for. */
void usp_code_prefetch(uint64_t address);

/* Whether neither a module nor a JIT claims the address. */
bool usp_code_is_unknown(uint64_t address);

/* The `read_code` of the local space. */
size_t usp_code_read(struct walk *walk, uint64_t address, void *buffer, size_t size);

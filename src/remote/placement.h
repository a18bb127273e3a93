/* From the whole list of a process's or a core's memory areas to mappings with modules. */
#pragma once
#include "remote/area.h"
#include "remote/space.h"

struct placement {
    const struct area *areas; /* in order, and apart */
    size_t count;
    struct memory memory;
    uint16_t machine;
    /* Gives the mapped file a module, or leaves an error in it. `seen` identifies the headers that
     * are in the target's memory, or is null. */
    void (*bind)(const struct placement *placement, const struct area *area,
                 const struct identity *seen, struct mapped_file *file);
};

/* Replaces the space's mappings and memory. Returns 0, or -ENOMEM with the space unchanged. */
int usp_placement_apply(const struct placement *placement, struct unspool_space *space);

/* A mapped file for the file behind one of the areas; null if there is no memory. */
struct mapped_file *usp_placement_bind(const struct placement *placement, const struct area *area);

/* Null if no area holds the address. */
const struct area *usp_placement_find(const struct placement *placement, uint64_t address);

/* The area just before those that show the same file as `area` and adjoin it in the list, or null.
 */
const struct area *usp_placement_before(const struct placement *placement, const struct area *area);

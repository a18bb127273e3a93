/* The mappings of an address space, in order. Copies of a space share them until one changes. */
#pragma once
#include "remote/mapped_file.h"

struct mapping {
    uint64_t start, end;
    uint64_t offset;         /* of `start`, in the file */
    uint64_t bias;           /* set along with `module` */
    struct module *module;   /* the binding's, if the mapping shows one of its segments */
    struct binding *binding; /* null for anonymous memory */
    /* What it is when it has no module. */
    enum { MAPPING_DATA, MAPPING_GENERATED, MAPPING_UNUSABLE } kind;
};

/* A zeroed one is empty. */
struct mappings {
    struct mapping *first;
    size_t count;
    struct mapping_block *block;
};

void usp_mappings_copy(struct mappings *to, const struct mappings *from);
void usp_mappings_free(struct mappings *mappings);

/* Empties [start, end), and puts `mapping` there unless that is null; its binding gains a user.
 * Returns 0, or -ENOMEM with nothing changed. */
int usp_mappings_replace(struct mappings *mappings, uint64_t start, uint64_t end,
                         const struct mapping *mapping);

/* The last mapping that starts at or below `address`; failing that the first, if there is one. */
static inline struct mapping *mappings_near(const struct mappings *mappings, uint64_t address)
{
    struct mapping *mapping = mappings->first;
    for (size_t count = mappings->count; count > 1;) {
        size_t half = count / 2;
        mapping = mapping[half].start <= address ? mapping + half : mapping;
        count -= half;
    }
    return mapping;
}

static inline const struct mapping *mappings_find(const struct mappings *mappings, uint64_t address)
{
    if (!mappings->count)
        return NULL;
    const struct mapping *mapping = mappings_near(mappings, address);
    return address - mapping->start < mapping->end - mapping->start ? mapping : NULL;
}

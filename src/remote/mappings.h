/* The mappings of an address space, in order. Copies of a space share all that neither changes. */
#pragma once
#include "remote/mapped_file.h"

struct mapping {
    uint64_t start, end;
    uint64_t offset;          /* of `start`, in the file */
    uint64_t bias;            /* set along with `module` */
    struct module *module;    /* the mapped file's, if the mapping shows one of its segments */
    struct mapped_file *file; /* null for anonymous memory */
    /* What it is when it has no module. */
    enum { MAPPING_DATA, MAPPING_GENERATED, MAPPING_UNUSABLE } kind;
};

/* A treap: a search tree by address, and a heap by a random rank, which keeps it shallow. */
struct mapping_node {
    struct mapping_node *children[2]; /* below and above */
    struct mapping mapping;
    uint32_t rank;
    atomic_uint users; /* its parents, in all the copies */
};

/* A zeroed one is empty. */
struct mappings {
    struct mapping_node *root;
    uint64_t ceiling; /* the last address that was ever mapped */
};

void usp_mappings_copy(struct mappings *to, const struct mappings *from);
void usp_mappings_free(struct mappings *mappings);

/* Empties [start, end), and puts `mapping` there unless that is null; its mapped file gains a user.
 * Returns 0, or -ENOMEM with nothing changed. */
int usp_mappings_replace(struct mappings *mappings, uint64_t start, uint64_t end,
                         const struct mapping *mapping);

static inline const struct mapping *mappings_find(const struct mappings *mappings, uint64_t address)
{
    const struct mapping_node *node = mappings->root;
    while (node && address - node->mapping.start >= node->mapping.end - node->mapping.start)
        node = node->children[address > node->mapping.start];
    return node ? &node->mapping : NULL;
}

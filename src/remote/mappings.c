#include "remote/mappings.h"

#include <errno.h>
#include <stdlib.h>

#include "common/hash.h"

enum { BELOW, ABOVE };

static void retain(struct mapping_node *node)
{
    if (node)
        node->users++;
}

static void release(struct mapping_node *node)
{
    while (node && !--node->users) {
        struct mapping_node *above = node->children[ABOVE];
        release(node->children[BELOW]);
        usp_mapped_file_release(node->mapping.file);
        free(node);
        node = above;
    }
}

void usp_mappings_copy(struct mappings *to, const struct mappings *from)
{
    *to = *from;
    retain(to->root);
}

void usp_mappings_free(struct mappings *mappings)
{
    release(mappings->root);
    mappings->root = NULL;
}

static struct mapping_node *new_node(const struct mapping *mapping)
{
    struct mapping_node *node = malloc(sizeof *node);
    if (node) {
        /* The target chooses its addresses, but not ours. */
        uint64_t rank = hash_word(hash_word(0, (uintptr_t)node), mapping->start);
        *node = (struct mapping_node){.mapping = *mapping, .rank = (uint32_t)rank, .users = 1};
        mapped_file_retain(mapping->file);
    }
    return node;
}

/* Gives the tree its own copy of each node that a split at `address` touches. `last` gets the last
 * mapping that starts below it, or null. The tree means the same afterwards, also on failure. */
static bool unshare_path(struct mapping_node **link, uint64_t address, struct mapping **last)
{
    *last = NULL;
    /* NOLINTBEGIN(clang-analyzer-unix.Malloc): it does not follow the counts of users */
    for (struct mapping_node *node; (node = *link);) {
        if (node->users > 1) {
            struct mapping_node *copy = new_node(&node->mapping);
            if (!copy)
                return false;
            copy->rank = node->rank;
            retain(copy->children[BELOW] = node->children[BELOW]);
            retain(copy->children[ABOVE] = node->children[ABOVE]);
            release(node);
            node = *link = copy;
        }
        if (node->mapping.start < address)
            *last = &node->mapping;
        link = &node->children[node->mapping.start < address];
    }
    /* NOLINTEND(clang-analyzer-unix.Malloc) */
    return true;
}

/* Into the mappings that start below `address`, and the rest. */
static void split(struct mapping_node *node, uint64_t address, struct mapping_node **below,
                  struct mapping_node **rest)
{
    while (node) {
        if (node->mapping.start < address) {
            *below = node;
            node = *(below = &node->children[ABOVE]);
        } else {
            *rest = node;
            node = *(rest = &node->children[BELOW]);
        }
    }
    *below = *rest = NULL;
}

/* It touches only the edges that face each other, which are what a split has touched. */
static struct mapping_node *join(struct mapping_node *below, struct mapping_node *above)
{
    struct mapping_node *root, **link = &root;
    while (below && above) {
        if (below->rank > above->rank) {
            *link = below;
            below = *(link = &below->children[ABOVE]);
        } else {
            *link = above;
            above = *(link = &above->children[BELOW]);
        }
    }
    *link = below ? below : above;
    return root;
}

int usp_mappings_replace(struct mappings *mappings, uint64_t start, uint64_t end,
                         const struct mapping *mapping)
{
    struct mapping *at_start, *at_end;
    if (!unshare_path(&mappings->root, start, &at_start) ||
        !unshare_path(&mappings->root, end, &at_end))
        return -ENOMEM;

    bool has_tail = at_end && at_end->end > end;
    struct mapping_node *added = mapping ? new_node(mapping) : NULL;
    struct mapping_node *tail = has_tail ? new_node(at_end) : NULL;
    if ((mapping && !added) || (has_tail && !tail)) {
        release(added);
        release(tail);
        return -ENOMEM;
    }
    if (tail) {
        tail->mapping.offset += end - tail->mapping.start;
        tail->mapping.start = end;
    }
    if (at_start && at_start->end > start)
        at_start->end = start;

    struct mapping_node *below, *within, *above;
    split(mappings->root, start, &below, &above);
    split(above, end, &within, &above);
    release(within);
    mappings->root = join(join(below, added), join(tail, above));
    if (mapping)
        mappings->ceiling = MAX(mappings->ceiling, end - 1);
    return 0;
}

/* A profile's stacks merged by name, as the tree, folded and svg formats show them. */
#pragma once
#include "cli/profile/profile.h"

enum order {
    ORDER_CALLER, /* roots first */
    ORDER_CALLEE  /* leaves first */
};

enum sibling_order { SIBLINGS_BY_NAME, SIBLINGS_BY_SAMPLES };

struct call_node {
    uint32_t name;  /* string */
    uint32_t depth; /* 0 at the top */
    uint64_t total; /* samples that pass through this node */
    uint64_t self;  /* samples that end at this node */
};

/* In preorder: each node is followed by its descendants. */
struct call_tree {
    struct call_node *nodes; /* the caller frees it */
    size_t count;
    size_t levels; /* the greatest depth, plus one */
};

struct call_tree call_tree_build(const struct profile *profile, enum order order,
                                 enum sibling_order siblings);

/* The nodes' names after escape_text, indexed by string. */
char **call_tree_names(const struct call_tree *tree, const struct profile *profile,
                       const char *also);
void call_tree_free_names(char **names, const struct profile *profile);

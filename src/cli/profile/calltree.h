/* A profile's stacks merged by name, as the tree, folded and svg formats show them. */
#pragma once
#include "cli/profile/callnames.h"

enum order {
    ORDER_CALLER, /* roots first */
    ORDER_CALLEE  /* leaves first */
};

struct tree_shape {
    uint32_t event; /* NO_ID for all */
    bool is_weighted;
    enum order order;      /* either way, programs and threads come first */
    bool is_hottest_first; /* or else siblings are sorted by name */
    bool keeps_overloads;  /* functions stay apart though their short names are the same */
};

/* Amounts are weights, or else counts of samples. */
struct call_node {
    uint32_t name;
    uint32_t place; /* the one that has most of `total` */
    uint32_t depth; /* 0 at the top */
    uint64_t total; /* of the stacks that pass through this node */
    uint64_t self;  /* of those that end at this node */
};

/* In preorder: each node is followed by its descendants. */
struct call_tree {
    struct call_names names;
    struct call_node *nodes;
    size_t count;
    size_t levels; /* the greatest depth, plus one */
    uint64_t total;
};

/* For one event, weighted where that differs from a count of samples. */
struct tree_shape tree_shape_of(const struct profile *profile, uint32_t event, enum order order);

const char *tree_unit(const struct profile *profile, struct tree_shape shape);

/* Names are escaped, and so are the bytes of `also` in them. */
struct call_tree call_tree_build(const struct profile *profile, struct tree_shape shape,
                                 const char *also);
void call_tree_free(struct call_tree *tree);

#include "cli/calltree.h"
#include "cli/alloc.h"

#include <stdlib.h>
#include <string.h>

/* Some stacks that have the same names as far as some node. */
struct group {
    struct call_node node;
    const char *text;
    size_t first, count; /* in `members` */
};

struct member {
    uint32_t name; /* at the depth being split; NO_ID if the stack has ended */
    uint32_t stack;
};

struct builder {
    const struct profile *profile;
    enum order order;
    enum sibling_order siblings;
    struct member *members;
    struct group *pending; /* a stack, so that depth costs no recursion */
    size_t pending_count, pending_capacity;
};

static int by_name_id(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    return (a->name > b->name) - (a->name < b->name);
}

/* Both orders are reversed, since the last group is taken first. */
static int by_name(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    return strcmp(b->text, a->text);
}

static int by_samples(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    if (a->node.total != b->node.total)
        return a->node.total < b->node.total ? -1 : 1;
    return by_name(left, right);
}

static void sort_members(struct builder *builder, struct member *members, size_t count,
                         uint32_t depth)
{
    size_t same = 0;
    for (size_t i = 0; i < count; i++) {
        const struct profile_stack *stack = &builder->profile->stacks[members[i].stack];
        members[i].name = NO_ID;
        if (depth < stack->depth) {
            size_t level = builder->order == ORDER_CALLEE ? depth : stack->depth - 1 - depth;
            members[i].name = builder->profile->frames[stack->frames[level]].name;
        }
        same += members[i].name == members[0].name;
    }
    if (same != count)
        qsort(members, count, sizeof *members, by_name_id);
}

/* Divides stacks by their names at `depth`, and queues a group for each name. */
static void split(struct builder *builder, size_t first, size_t count, uint32_t depth)
{
    const struct member *members = builder->members;
    sort_members(builder, builder->members + first, count, depth);

    size_t base = builder->pending_count, end = first + count;
    for (size_t i = first; i < end && members[i].name != NO_ID;) {
        uint32_t name = members[i].name;
        struct group group = {{name, depth, 0, 0}, profile_string(builder->profile, name), i, 0};
        for (; i < end && members[i].name == name; i++, group.count++) {
            const struct profile_stack *stack = &builder->profile->stacks[members[i].stack];
            group.node.total += stack->samples;
            if (stack->depth == depth + 1)
                group.node.self += stack->samples;
        }
        builder->pending = xreserve(builder->pending, &builder->pending_capacity,
                                    builder->pending_count + 1, sizeof group);
        builder->pending[builder->pending_count++] = group;
    }
    if (builder->pending_count - base > 1)
        qsort(builder->pending + base, builder->pending_count - base, sizeof *builder->pending,
              builder->siblings == SIBLINGS_BY_NAME ? by_name : by_samples);
}

struct call_tree call_tree_build(const struct profile *profile, enum order order,
                                 enum sibling_order siblings)
{
    struct builder builder = {.profile = profile, .order = order, .siblings = siblings};
    builder.members = xcalloc(profile->stack_count, sizeof *builder.members);
    for (size_t i = 0; i < profile->stack_count; i++)
        builder.members[i].stack = i;

    struct call_tree tree = {0};
    size_t capacity = 0;
    split(&builder, 0, profile->stack_count, 0);
    while (builder.pending_count) {
        struct group group = builder.pending[--builder.pending_count];
        tree.nodes = xreserve(tree.nodes, &capacity, tree.count + 1, sizeof *tree.nodes);
        tree.nodes[tree.count++] = group.node;
        if (group.node.depth == tree.levels)
            tree.levels++;
        split(&builder, group.first, group.count, group.node.depth + 1);
    }
    free(builder.members);
    free(builder.pending);
    return tree;
}

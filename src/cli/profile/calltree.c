#include "cli/profile/calltree.h"
#include "cli/alloc.h"
#include "cli/escape.h"

#include <stdlib.h>
#include <string.h>

/* What is left of a stack below the nodes made so far. */
struct member {
    const uint32_t *frame;
    uint64_t samples;
    uint32_t frames_left;
    uint32_t group; /* the member's new group, during `split` */
};

/* Stacks that have the same names as far as some node. */
struct group {
    struct call_node node;
    const char *text;
    size_t first, count; /* in `members`, without those that end at the node */
};

struct builder {
    const struct profile *profile;
    int step; /* from one frame of a stack to the next */
    enum sibling_order siblings;
    struct member *members, *spare;
    uint32_t *group_of_name; /* only a hint, which the group's own name confirms */
    struct group *pending;   /* a stack, so that depth costs no recursion */
    size_t pending_count, pending_capacity;
};

/* Siblings are sorted in reverse, since the last group is taken first. */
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

/* The group for a name, among those queued since `base`. */
static uint32_t group_for(struct builder *builder, size_t base, uint32_t name, uint32_t depth)
{
    uint32_t index = builder->group_of_name[name];
    if (index >= base && index < builder->pending_count &&
        builder->pending[index].node.name == name)
        return index;
    index = builder->group_of_name[name] = builder->pending_count++;
    builder->pending = xreserve(builder->pending, &builder->pending_capacity,
                                builder->pending_count, sizeof *builder->pending);
    builder->pending[index] =
        (struct group){{name, depth, 0, 0}, profile_string(builder->profile, name), 0, 0};
    return index;
}

/* Divides stacks by the name of their next frame, and queues a group for each name. */
static void split(struct builder *builder, size_t first, size_t count, uint32_t depth)
{
    size_t base = builder->pending_count, going_on = 0;
    for (size_t i = first; i < first + count; i++) {
        struct member member = builder->members[i];
        member.group =
            group_for(builder, base, builder->profile->frames[*member.frame].name, depth);
        struct group *group = &builder->pending[member.group];
        group->node.total += member.samples;
        if (--member.frames_left == 0) {
            group->node.self += member.samples;
        } else {
            member.frame += builder->step;
            builder->spare[going_on++] = member;
            group->count++;
        }
    }
    /* Each group's share of the range is filled from its end. */
    for (size_t i = base; i < builder->pending_count; i++)
        builder->pending[i].first = first += builder->pending[i].count;
    for (size_t i = 0; i < going_on; i++)
        builder->members[--builder->pending[builder->spare[i].group].first] = builder->spare[i];

    if (builder->pending_count - base > 1)
        qsort(builder->pending + base, builder->pending_count - base, sizeof *builder->pending,
              builder->siblings == SIBLINGS_BY_NAME ? by_name : by_samples);
}

struct call_tree call_tree_build(const struct profile *profile, enum order order,
                                 enum sibling_order siblings)
{
    struct builder builder = {
        .profile = profile,
        .step = order == ORDER_CALLEE ? 1 : -1,
        .siblings = siblings,
        .members = xcalloc(profile->stack_count, sizeof *builder.members),
        .spare = xcalloc(profile->stack_count, sizeof *builder.spare),
        .group_of_name = xcalloc(profile->strings.count, sizeof *builder.group_of_name),
    };
    for (size_t i = 0; i < profile->stack_count; i++) {
        const struct profile_stack *stack = &profile->stacks[i];
        const uint32_t *top = stack->frames + (order == ORDER_CALLEE ? 0 : stack->depth - 1);
        builder.members[i] = (struct member){top, stack->samples, stack->depth, 0};
    }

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
    free(builder.spare);
    free(builder.group_of_name);
    free(builder.pending);
    return tree;
}

char **call_tree_names(const struct call_tree *tree, const struct profile *profile,
                       const char *also)
{
    char **names = xcalloc(profile->strings.count, sizeof *names);
    for (size_t i = 0; i < tree->count; i++)
        if (!names[tree->nodes[i].name])
            names[tree->nodes[i].name] =
                escape_text(profile_string(profile, tree->nodes[i].name), also);
    return names;
}

void call_tree_free_names(char **names, const struct profile *profile)
{
    for (uint32_t i = 0; i < profile->strings.count; i++)
        free(names[i]);
    free(names);
}

#include "cli/profile/calltree.h"
#include "cli/alloc.h"

#include <stdlib.h>
#include <string.h>

/* Part of the builder's `places`. */
struct run {
    uint32_t first, count;
};

/* What is left of a stack below the nodes made so far. */
struct member {
    struct run run; /* never empty */
    const uint32_t *frames;
    uint64_t amount;
    uint32_t frames_left; /* after those of `run` */
    uint32_t group;       /* the member's new group, during `split` */
};

/* Stacks that have the same names as far as some node. */
struct group {
    struct call_node node;
    const struct call_name *name;
    size_t first, count; /* in `members`, without those that end at the node */
};

struct builder {
    struct tree_shape shape;
    struct call_names *names;
    uint32_t *places; /* in the order of the tree */
    size_t place_count, place_capacity;
    struct run *runs; /* by frame */
    struct member *members, *spare;
    uint32_t *group_of_name; /* only a hint, which the group's own name confirms */
    uint64_t *amounts;       /* by place, during `split` */
    struct group *pending;   /* a stack, so that depth costs no recursion */
    size_t pending_count, pending_capacity;
};

/* ---- From frames to places ---- */

static void add_place(struct builder *builder, struct run *run, uint32_t place)
{
    builder->places = xreserve(builder->places, &builder->place_capacity, builder->place_count + 1,
                               sizeof *builder->places);
    if (!run->count++)
        run->first = builder->place_count;
    builder->places[builder->place_count++] = place;
}

static void place_frame(struct builder *builder, const struct profile *profile, uint32_t frame)
{
    size_t count = profile_function_count(&profile->frames[frame], profile->details);
    for (size_t i = 0; i < count; i++) {
        size_t index = builder->shape.order == ORDER_CALLEE ? i : count - 1 - i;
        struct profile_source source =
            profile_function(&profile->frames[frame], profile->details, index);
        add_place(builder, &builder->runs[frame],
                  call_names_function(builder->names, &source, index < count - 1));
    }
}

static void take_frame(const struct builder *builder, struct member *member)
{
    member->frames_left--;
    member->run =
        builder->runs[builder->shape.order == ORDER_CALLEE ? *member->frames++
                                                           : member->frames[member->frames_left]];
}

static struct member member_of(struct builder *builder, const struct profile *profile,
                               const struct profile_stack *stack)
{
    for (size_t i = 0; i < stack->depth; i++)
        if (!builder->runs[stack->frames[i]].count)
            place_frame(builder, profile, stack->frames[i]);
    struct member member = {.frames = stack->frames,
                            .amount = builder->shape.is_weighted ? stack->weight : stack->samples,
                            .frames_left = stack->depth};
    if (profile->details & DETAIL_PROGRAMS && stack->program)
        add_place(builder, &member.run, call_names_task(builder->names, stack->program, 0));
    if (profile->details & DETAIL_THREADS && (stack->thread || stack->tid))
        add_place(builder, &member.run, call_names_task(builder->names, stack->thread, stack->tid));
    if (!member.run.count)
        take_frame(builder, &member);
    return member;
}

/* ---- Merging ---- */

/* Siblings are sorted in reverse, since the last group is taken first. */
static int by_name(const void *left, const void *right)
{
    const struct call_name *a = ((const struct group *)left)->name;
    const struct call_name *b = ((const struct group *)right)->name;
    int order = strcmp(b->text, a->text);
    return order ? order : (b > a) - (b < a);
}

static int by_amount(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    if (a->node.total != b->node.total)
        return a->node.total < b->node.total ? -1 : 1;
    return by_name(left, right);
}

/* The group for a place's name, among those queued since `base`. */
static uint32_t group_for(struct builder *builder, size_t base, uint32_t place, uint32_t depth)
{
    uint32_t name = call_place(builder->names, place)->name, index = builder->group_of_name[name];
    if (index >= base && index < builder->pending_count &&
        builder->pending[index].node.name == name)
        return index;
    index = builder->group_of_name[name] = builder->pending_count++;
    builder->pending = xreserve(builder->pending, &builder->pending_capacity,
                                builder->pending_count, sizeof *builder->pending);
    builder->pending[index] =
        (struct group){{name, place, depth, 0, 0}, &builder->names->list[name], 0, 0};
    return index;
}

/* Divides stacks by their next name, and queues a group for each. */
static void split(struct builder *builder, size_t first, size_t count, uint32_t depth)
{
    size_t base = builder->pending_count, going_on = 0;
    for (size_t i = first; i < first + count; i++) {
        struct member member = builder->members[i];
        uint32_t place = builder->places[member.run.first++];
        member.group = group_for(builder, base, place, depth);
        struct group *group = &builder->pending[member.group];
        group->node.total += member.amount;
        builder->amounts[place] += member.amount;
        if (builder->amounts[place] > builder->amounts[group->node.place])
            group->node.place = place;
        if (!--member.run.count && member.frames_left)
            take_frame(builder, &member);
        if (member.run.count) {
            builder->spare[going_on++] = member;
            group->count++;
        } else {
            group->node.self += member.amount;
        }
    }
    for (size_t i = first; i < first + count; i++)
        builder->amounts[builder->places[builder->members[i].run.first]] = 0;
    /* Each group's share of the range is filled from its end. */
    for (size_t i = base; i < builder->pending_count; i++)
        builder->pending[i].first = first += builder->pending[i].count;
    for (size_t i = 0; i < going_on; i++)
        builder->members[--builder->pending[builder->spare[i].group].first] = builder->spare[i];

    if (builder->pending_count - base > 1)
        qsort(builder->pending + base, builder->pending_count - base, sizeof *builder->pending,
              builder->shape.is_hottest_first ? by_amount : by_name);
}

struct tree_shape tree_shape_of(const struct profile *profile, uint32_t event, enum order order)
{
    bool is_weighted = profile->details & DETAIL_WEIGHTS && profile->events[event].periods_vary;
    return (struct tree_shape){.event = event, .is_weighted = is_weighted, .order = order};
}

const char *tree_unit(const struct profile *profile, struct tree_shape shape)
{
    return !shape.is_weighted ? "samples" : profile->events[shape.event].is_time ? "ns" : "events";
}

struct call_tree call_tree_build(const struct profile *profile, struct tree_shape shape,
                                 const char *also)
{
    struct call_tree tree = {
        .names = {.profile = profile, .also = also, .keeps_overloads = shape.keeps_overloads}};
    struct builder builder = {
        .shape = shape,
        .names = &tree.names,
        .places = xcalloc(profile->frame_count, sizeof *builder.places),
        .place_capacity = profile->frame_count,
        .runs = xcalloc(profile->frame_count, sizeof *builder.runs),
        .members = xcalloc(profile->stack_count, sizeof *builder.members),
        .spare = xcalloc(profile->stack_count, sizeof *builder.spare),
    };
    size_t count = 0, capacity = 0;
    for (size_t i = 0; i < profile->stack_count; i++) {
        if (shape.event != NO_ID && shape.event != profile->stacks[i].event)
            continue;
        builder.members[count] = member_of(&builder, profile, &profile->stacks[i]);
        tree.total += builder.members[count++].amount;
    }
    builder.group_of_name = xcalloc(tree.names.keys.count, sizeof *builder.group_of_name);
    builder.amounts = xcalloc(tree.names.places.count, sizeof *builder.amounts);

    split(&builder, 0, count, 0);
    while (builder.pending_count) {
        struct group group = builder.pending[--builder.pending_count];
        tree.nodes = xreserve(tree.nodes, &capacity, tree.count + 1, sizeof *tree.nodes);
        tree.nodes[tree.count++] = group.node;
        if (group.node.depth == tree.levels)
            tree.levels++;
        split(&builder, group.first, group.count, group.node.depth + 1);
    }
    free(builder.places);
    free(builder.runs);
    free(builder.members);
    free(builder.spare);
    free(builder.group_of_name);
    free(builder.amounts);
    free(builder.pending);
    return tree;
}

void call_tree_free(struct call_tree *tree)
{
    call_names_free(&tree->names);
    free(tree->nodes);
}

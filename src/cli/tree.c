/* The call tree as indented text, hottest branch first. */
#include "cli/alloc.h"
#include "cli/text.h"
#include "cli/writer.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdlib.h>

struct level {
    uint64_t unseen; /* samples of the node's children that are still to be printed */
    int indent;      /* of those children, in branches */
    bool forks;      /* there is more than one child, or some samples end at the node */
};

static void put_guides(FILE *file, const bool *open, int count)
{
    for (int i = 0; i < count; i++)
        fputs(open[i] ? "|  " : "   ", file);
}

/* A run of calls with no fork stays in one column, or deep stacks would leave the screen. */
void write_tree(FILE *file, const struct profile *profile, enum order order)
{
    struct call_tree tree = call_tree_build(profile, order, SIBLINGS_BY_SAMPLES);
    struct level *levels = xcalloc(tree.levels + 1, sizeof *levels);
    bool *open = xcalloc(tree.levels + 1, sizeof *open); /* this branch has more to come */
    levels[0] = (struct level){profile->samples, 0, true};

    fprintf(file, "%7s %9s %9s  %s\n", "share", "samples", "self",
            order == ORDER_CALLER ? "function, then what it calls" : "function, then its callers");
    for (size_t i = 0; i < tree.count; i++) {
        const struct call_node *node = &tree.nodes[i];
        struct level *parent = &levels[node->depth];
        int indent = parent->indent;
        parent->unseen -= node->total;
        uint64_t self = node->self;
        if (order == ORDER_CALLEE)
            self = node->depth == 0 ? node->total : 0;

        fprintf(file, "%6.2f%% %9" PRIu64 " %9" PRIu64 "  ",
                100.0 * (double)node->total / (double)profile->samples, node->total, self);
        put_guides(file, open, indent);
        if (parent->forks) {
            fputs("+- ", file);
            open[indent++] = parent->unseen != 0;
        }
        put_text(file, profile_string(profile, node->name));
        fputc('\n', file);

        bool forks = i + 1 < tree.count && node[1].total != node->total;
        parent[1] = (struct level){node->total - node->self, indent, forks};
    }
    free(open);
    free(levels);
    free(tree.nodes);
}

/* The call tree as indented text, hottest branch first. */
#include "cli/alloc.h"
#include "cli/profile/writer.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { GUIDE_WIDTH = 3 };

struct level {
    uint64_t unseen; /* samples of the node's children that are still to be printed */
    size_t indent;   /* of the node's children, in columns */
    bool forks;      /* there is more than one child, or some samples end at the node */
};

/* Most lines of a large tree repeat the figures of the line before, so those are kept. */
struct figures {
    uint64_t total, self;
    char text[64];
};

static void put_figures(FILE *file, struct figures *last, uint64_t total, uint64_t self,
                        uint64_t samples)
{
    if (!last->text[0] || last->total != total || last->self != self) {
        unsigned share = (unsigned)(10000.0 * (double)total / (double)samples);
        *last = (struct figures){total, self, ""};
        snprintf(last->text, sizeof last->text, "%3u.%02u%% %9" PRIu64 " %9" PRIu64 "  ",
                 share / 100, share % 100, total, self);
    }
    fputs(last->text, file);
}

/* A run of calls with no fork stays in one column, or deep stacks would leave the screen. */
void write_tree(FILE *file, const struct profile *profile, enum order order)
{
    struct call_tree tree = call_tree_build(profile, order, SIBLINGS_BY_SAMPLES);
    char **names = call_tree_names(&tree, profile, "");
    struct level *levels = xcalloc(tree.levels + 1, sizeof *levels);
    char *guides = memset(xcalloc(tree.levels, GUIDE_WIDTH), ' ', tree.levels * GUIDE_WIDTH);
    struct figures figures[2] = {{0}}; /* without and with samples of their own */
    levels[0] = (struct level){profile->samples, 0, true};

    fprintf(file, "%7s %9s %9s  function, then %s\n", "share", "samples", "self",
            order == ORDER_CALLER ? "what it calls" : "its callers");
    for (size_t i = 0; i < tree.count; i++) {
        const struct call_node *node = &tree.nodes[i];
        struct level *parent = &levels[node->depth];
        size_t indent = parent->indent;
        parent->unseen -= node->total;
        uint64_t self = node->self;
        if (order == ORDER_CALLEE)
            self = node->depth == 0 ? node->total : 0;

        put_figures(file, &figures[self != 0], node->total, self, profile->samples);
        fwrite(guides, 1, indent, file);
        if (parent->forks) {
            fputs("+- ", file);
            guides[indent] = parent->unseen ? '|' : ' ';
            indent += GUIDE_WIDTH;
        }
        fputs(names[node->name], file);
        fputc('\n', file);

        bool forks = i + 1 < tree.count && node[1].total != node->total;
        parent[1] = (struct level){node->total - node->self, indent, forks};
    }
    call_tree_free_names(names, profile);
    free(guides);
    free(levels);
    free(tree.nodes);
}

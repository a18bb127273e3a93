/* The call tree as indented text, hottest branch first. */
#include "cli/alloc.h"
#include "cli/profile/writer.h"
#include "cli/text.h"
#include "common/compiler.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { GUIDE_WIDTH = 3, COLUMN_WIDTH = 9 };

struct level {
    uint64_t unseen; /* of the node's children that are still to be printed */
    size_t indent;   /* of the node's children, in columns */
    bool forks;      /* there is more than one child, or some samples end at the node */
    bool is_task;    /* no function lies above the node's children */
};

/* Most lines of a large tree repeat the figures of the line before, so those are kept. */
struct figures {
    uint64_t total, self;
    char text[64];
};

static void put_figures(FILE *file, struct figures *last, uint64_t total, uint64_t self,
                        uint64_t all, int width)
{
    if (!last->text[0] || last->total != total || last->self != self) {
        unsigned share = total == all ? 10000 : (unsigned)(10000.0 * (double)total / (double)all);
        *last = (struct figures){total, self, ""};
        snprintf(last->text, sizeof last->text, "%3u.%02u%% %*" PRIu64 " %*" PRIu64 "  ",
                 share / 100, share % 100, width, total, width, self);
    }
    fputs(last->text, file);
}

/* A run of calls with no fork stays in one column, or deep stacks would leave the screen. */
static void put_tree(FILE *file, const struct profile *profile, struct tree_shape shape)
{
    struct call_tree tree = call_tree_build(profile, shape, "");
    struct level *levels = xcalloc(tree.levels + 1, sizeof *levels);
    char *guides = memset(xcalloc(tree.levels, GUIDE_WIDTH), ' ', tree.levels * GUIDE_WIDTH);
    struct figures figures[2] = {{0}}; /* without and with samples of their own */
    levels[0] = (struct level){tree.total, 0, true, true};

    int width = MAX(COLUMN_WIDTH, snprintf(NULL, 0, "%" PRIu64, tree.total));
    fprintf(file, "%7s %*s %*s  function, then %s\n", "share", width, tree_unit(profile, shape),
            width, "self", shape.order == ORDER_CALLER ? "what it calls" : "its callers");
    for (size_t i = 0; i < tree.count; i++) {
        const struct call_node *node = &tree.nodes[i];
        const struct call_name *name = &tree.names.list[node->name];
        struct level *parent = &levels[node->depth];
        size_t indent = parent->indent;
        parent->unseen -= node->total;
        uint64_t self = node->self;
        if (shape.order == ORDER_CALLEE)
            self = parent->is_task && name->kind != CALL_TASK ? node->total : 0;

        put_figures(file, &figures[self != 0], node->total, self, tree.total, width);
        fwrite(guides, 1, indent, file);
        if (parent->forks) {
            fputs("+- ", file);
            guides[indent] = parent->unseen ? '|' : ' ';
            indent += GUIDE_WIDTH;
        }
        fputs(name->text, file);
        fputs(name->kind == CALL_INLINED ? INLINED_MARK "\n" : "\n", file);

        bool forks = i + 1 < tree.count && node[1].total != node->total;
        parent[1] =
            (struct level){node->total - node->self, indent, forks, name->kind == CALL_TASK};
    }
    free(guides);
    free(levels);
    call_tree_free(&tree);
}

/* Each event has a tree of its own. */
void write_tree(FILE *file, const struct profile *profile, enum order order)
{
    uint32_t first = profile_main_event(profile);
    bool are_several = profile_sampled_events(profile) > 1;
    for (uint32_t event = first; event < profile->event_count; event++) {
        if (event != first && !profile->events[event].samples)
            continue;
        if (are_several) {
            fputs(event == first ? "" : "\n", file);
            put_text(file, profile->events[event].name);
            fputs(":\n", file);
        }
        struct tree_shape shape = tree_shape_of(profile, event, order);
        shape.is_hottest_first = true;
        put_tree(file, profile, shape);
    }
}

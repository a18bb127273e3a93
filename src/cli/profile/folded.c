/* One line for each distinct stack: "root;...;leaf COUNT". */
#include "cli/alloc.h"
#include "cli/profile/writer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void write_folded(FILE *file, const struct profile *profile, enum order order)
{
    bool is_weighted = profile->details & DETAIL_WEIGHTS;
    struct tree_shape shape = {.event = is_weighted ? profile_main_event(profile) : NO_ID,
                               .is_weighted = is_weighted,
                               .order = order};
    struct call_tree tree = call_tree_build(profile, shape, ";");
    size_t *starts = xcalloc(tree.levels + 1, sizeof *starts); /* of each level's name in `line` */
    char *line = NULL;
    size_t capacity = 0;

    for (size_t i = 0; i < tree.count; i++) {
        const struct call_node *node = &tree.nodes[i];
        const struct call_name *name = &tree.names.list[node->name];
        /* Flame graph tools know this mark. */
        const char *mark = name->kind == CALL_INLINED ? "_[i]" : "";
        size_t start = starts[node->depth], end = start + strlen(name->text) + strlen(mark);
        line = xreserve(line, &capacity, end + 1, 1);
        stpcpy(stpcpy(line + start, name->text), mark);
        line[end] = ';';
        starts[node->depth + 1] = end + 1;
        if (node->self) {
            fwrite(line, 1, end, file);
            fprintf(file, " %" PRIu64 "\n", node->self);
        }
    }

    free(starts);
    free(line);
    call_tree_free(&tree);
}

/* One line for each distinct stack: "root;...;leaf COUNT". */
#include "cli/alloc.h"
#include "cli/profile/writer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void write_folded(FILE *file, const struct profile *profile, enum order order)
{
    struct call_tree tree = call_tree_build(profile, order, SIBLINGS_BY_NAME);
    char **escaped = call_tree_names(&tree, profile, ";");
    size_t *starts = xcalloc(tree.levels + 1, sizeof *starts); /* of each level's name in `line` */
    char *line = NULL;
    size_t capacity = 0;

    for (size_t i = 0; i < tree.count; i++) {
        const struct call_node *node = &tree.nodes[i];
        size_t start = starts[node->depth], end = start + strlen(escaped[node->name]);
        line = xreserve(line, &capacity, end + 1, 1);
        memcpy(line + start, escaped[node->name], end - start);
        line[end] = ';';
        starts[node->depth + 1] = end + 1;
        if (node->self) {
            fwrite(line, 1, end, file);
            fprintf(file, " %" PRIu64 "\n", node->self);
        }
    }

    call_tree_free_names(escaped, profile);
    free(starts);
    free(line);
    free(tree.nodes);
}

/* Demangles each line of its input, as the command would. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/profile/demangle.h"

int main(void)
{
    char *line = NULL;
    for (size_t size; getline(&line, &size, stdin) > 0;) {
        line[strcspn(line, "\n")] = '\0';
        char *name = demangle(line);
        puts(name);
        free(name);
    }
    free(line);
    return 0;
}

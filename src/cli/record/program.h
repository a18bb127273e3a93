/* What the kernel and the loader will make of a command. */
#pragma once
#include <limits.h>
#include <stdbool.h>

struct program {
    char path[PATH_MAX];   /* of the ELF file: for a script, its interpreter */
    char loader[PATH_MAX]; /* empty if the program has none */
    /* Why no library can be loaded into the program, as in "is statically linked". Null if one
     * can, or if the file cannot be examined. */
    const char *obstacle;
    bool foreign; /* the program's loader would try to load our library, and fail */
};

/* A name without a slash is looked for in PATH. */
void program_examine(const char *name, struct program *program);

/* Says why a command could not be run, and exits as a shell would. */
_Noreturn void program_failed(const char *name, int error);

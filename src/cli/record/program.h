/* What the kernel and the loader will make of a command. */
#pragma once
#include <limits.h>
#include <stdbool.h>

#define USE_OUTSIDE "use --sampler outside"
#define USE_PERF_ALONE "use 'perf record' and 'perf report'"

struct program {
    char path[PATH_MAX];   /* of the ELF file: for a script, its interpreter */
    char loader[PATH_MAX]; /* empty if the program has none */
    /* Why no library can be loaded into the program, as in "is statically linked". Null if one
     * can, or if the file cannot be examined. */
    const char *obstacle;
    bool foreign; /* the program's loader would try to load our library, and fail */
    /* Only a sampler outside the program can take its stacks, or take them fairly. */
    bool is_for_outside;
    bool is_go;
    const char *remedy; /* if no sampler of ours can */
};

/* A name without a slash is looked for in PATH. */
void program_examine(const char *name, struct program *program);

bool program_is_for_outside(const char *path);
bool process_is_for_outside(int pid);

/* A new string, for a program that has a remedy. */
char *program_explain(const struct program *program);

/* Says why a command could not be run, and exits as a shell would. */
_Noreturn void program_failed(const char *name, int error);

/* Finds, on this machine, the files that a recording's mappings name. */
#pragma once
#include "cli/perf/header.h"
#include "cli/profile/symbolize.h"

/* Set the first three fields, and zero the rest. */
struct files {
    const struct recording *recording;
    struct symbolizer *symbolizer;
    const char *symfs; /* the recorded machine's root, or null */

    struct intern keys; /* a build-id and a path */
    struct found_file {
        char *path; /* null stands for this process's own vDSO */
        struct build_id id;
    } * found; /* numbered as `keys` */
    size_t capacity;
};

/* Adds executable code to a space, from a file that has the recorded build-id if there is one. */
void files_map(struct files *files, unspool_space *space, const struct mapping_record *mapping);

/* A new string: where perf's build-id cache keeps `name` ("elf", "vdso", "kallsyms"). */
char *files_cache_path(const struct files *files, const struct build_id *id, const char *name);

void files_free(struct files *files);

/* A file that some space maps. Its tables are read only when a walk needs them, and again if the
 * cap has dropped them, so the file is held until then, though without a descriptor. */
#pragma once
#include "remote/modules.h"

struct held_file {
    struct keyed keyed;
    struct file_stamp stamp;
    struct module *module;
    void *pin;    /* a mapping, untouched while the path still leads to the file; may be null */
    size_t users; /* under the registry's lock */
};

/* `stamp` is what usp_source_stamp has just given for `path`. A file that is held already costs no
 * system call. Returns 0, or an error of usp_source_open. */
int usp_held_acquire(const char *path, const struct file_stamp *stamp, struct held_file **file);
void usp_held_release(struct held_file *file);

/* Opens the file by `path`, or else by its pin. Returns -ESTALE if it has been rewritten. */
int usp_held_open(const struct held_file *file, const char *path, struct source *source);

/* False if the file changed while it was open. */
bool usp_held_close(const struct held_file *file, struct source *source);

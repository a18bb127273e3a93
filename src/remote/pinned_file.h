/* A file that some space maps. Its tables are read only when a walk needs them, and again if the
 * cap has dropped them, so the file is pinned until then, though without a descriptor. */
#pragma once
#include "remote/modules.h"

struct pinned_file {
    struct hash_node node;
    struct file_stamp stamp;
    uint64_t base; /* of the image in the file */
    struct module *module;
    uint64_t names; /* a hash of its symbols, if it has no build-id */
    void *pin;      /* a mapping, untouched while the path still leads to the file; may be null */
    size_t users;   /* under LOCK_FILES */
};

/* A file that is pinned already costs one stat. Returns 0, or an error of usp_image_file_open.
 * A file of another machine is not read; it may have been pinned for another space, though. */
int usp_pinned_file_acquire(const char *path, uint64_t base, uint16_t machine,
                            struct pinned_file **file);
void usp_pinned_file_release(struct pinned_file *file);

/* Opens the file by `path`, or else by its pin. Returns -ESTALE if it has been rewritten. */
int usp_pinned_file_open(const struct pinned_file *file, const char *path,
                         struct image_file *opened);

/* Whether the open file has the symbols that it had when it was pinned. */
bool usp_pinned_file_has_same_names(const struct pinned_file *file, const struct elf_file *image);

/* False if the file changed while it was open. */
bool usp_pinned_file_close(const struct pinned_file *file, struct image_file *opened);

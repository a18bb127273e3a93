/* What a mapping shows: a name, and behind it a module with a way to read it, or the reason why
 * there is none. Mappings share a file, which does not change once they do. */
#pragma once
#include "remote/pinned_file.h"

struct mapped_file {
    struct module *module;      /* null if `error` is not 0 */
    struct pinned_file *pinned; /* null if the module is read from its bytes, or from the target */
    char *path;                 /* by which we open the file; null if that is `name` */
    uint64_t base;              /* of the image in the file; set before the module */
    int pid;                    /* in /proc; under whose root debug files are sought first, or 0 */
    uint16_t machine;           /* of the space; a module of any other is refused */
    int error;
    atomic_uint users;
    struct build_id build_id; /* what the target says it is; only used without a module */
    char name[];
};

/* With no module yet, and one user; null if there is no memory. */
struct mapped_file *usp_mapped_file_new(const char *name, uint16_t machine);

/* Both accept null. */
void usp_mapped_file_release(struct mapped_file *file);

static inline void mapped_file_retain(struct mapped_file *file)
{
    if (file)
        file->users++;
}

/* Each of these gives a module to a mapped file that has none, or returns an error. */
int usp_mapped_file_set_file(struct mapped_file *file, const char *path);
int usp_mapped_file_set_bytes(struct mapped_file *file, const void *image, size_t size);
/* An image that only the target's memory holds. `distinction` tells it from others like it. */
int usp_mapped_file_set_loaded(struct mapped_file *file, const struct identity *identity,
                               uint64_t distinction);

/* Takes the module away again. */
void usp_mapped_file_refuse(struct mapped_file *file, int error);

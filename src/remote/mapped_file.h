/* What a mapping shows: a name, and behind it a module with a way to read it, or the reason why
 * there is none. Mappings share a binding, which does not change once they do. */
#pragma once
#include "remote/pinned_file.h"

struct binding {
    struct module *module;  /* null if `error` is not 0 */
    struct held_file *file; /* null if the module is read from its bytes, or from the target */
    char *path;             /* by which we open the file; null if that is `name` */
    int pid;                /* under whose root debug files are sought first, or 0 */
    int error;
    atomic_uint users;
    struct build_id build_id; /* what the target says it is; only used without a module */
    char name[];
};

/* With no module yet, and one user; null if there is no memory. */
struct binding *usp_binding_new(const char *name);

/* Both accept null. */
void usp_binding_release(struct binding *binding);

static inline void binding_retain(struct binding *binding)
{
    if (binding)
        binding->users++;
}

/* Each of these gives a module to a binding that has none, or returns an error. */
int usp_binding_set_file(struct binding *binding, const char *path, const struct file_stamp *stamp);
int usp_binding_set_bytes(struct binding *binding, const void *image, size_t size);
/* An image that only the target's memory holds. `identity` tells it from others like it. */
int usp_binding_set_loaded(struct binding *binding, const struct summary *summary,
                           uint64_t identity);

/* Takes the module away again. */
void usp_binding_refuse(struct binding *binding, int error);

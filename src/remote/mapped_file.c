#include "remote/mapped_file.h"

#include <errno.h>
#include <stdlib.h>

#include "common/hash.h"

struct binding *usp_binding_new(const char *name)
{
    size_t size = strlen(name) + 1;
    struct binding *binding = malloc(sizeof *binding + size);
    if (binding) {
        *binding = (struct binding){.error = -UNSPOOL_ENOTELF, .users = 1};
        memcpy(binding->name, name, size);
    }
    return binding;
}

void usp_binding_refuse(struct binding *binding, int error)
{
    if (binding->file)
        usp_held_release(binding->file);
    else if (binding->module)
        usp_registry_release(binding->module);
    free(binding->path);
    binding->module = NULL;
    binding->file = NULL;
    binding->path = NULL;
    binding->error = error;
}

void usp_binding_release(struct binding *binding)
{
    if (binding && !--binding->users) {
        usp_binding_refuse(binding, 0);
        free(binding);
    }
}

static int set_module(struct binding *binding, struct module *module)
{
    binding->module = module;
    return binding->error = module ? 0 : -ENOMEM;
}

int usp_binding_set_file(struct binding *binding, const char *path, const struct file_stamp *stamp)
{
    binding->error = usp_held_acquire(path, stamp, &binding->file);
    if (binding->error)
        return binding->error;
    set_module(binding, binding->file->module);
    if (strcmp(path, binding->name) != 0) {
        binding->path = strdup(path);
        if (!binding->path)
            usp_binding_refuse(binding, -ENOMEM);
    }
    return binding->error;
}

int usp_binding_set_bytes(struct binding *binding, const void *image, size_t size)
{
    struct elf_file file;
    struct summary summary;
    binding->error = usp_elf_open_bytes(&file, image, size);
    if (!binding->error)
        binding->error = usp_summary_of_file(&summary, &file);
    if (binding->error)
        return binding->error;
    return set_module(binding, usp_registry_acquire(hash_bytes(0, image, size), &summary,
                                                    (struct span){image, size, 0}));
}

int usp_binding_set_loaded(struct binding *binding, const struct summary *summary,
                           uint64_t identity)
{
    uint64_t key = hash_bytes(hash_word(summary->headers, identity), summary->build_id.bytes,
                              summary->build_id.size);
    return set_module(binding, usp_registry_acquire(key, summary, (struct span){0}));
}

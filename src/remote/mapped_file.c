#include "remote/mapped_file.h"

#include <errno.h>
#include <stdlib.h>

#include "common/hash.h"

struct mapped_file *usp_mapped_file_new(const char *name, uint16_t machine)
{
    size_t size = strlen(name) + 1;
    struct mapped_file *file = malloc(sizeof *file + size);
    if (file) {
        *file = (struct mapped_file){.machine = machine, .error = -UNSPOOL_ENOTELF, .users = 1};
        memcpy(file->name, name, size);
    }
    return file;
}

void usp_mapped_file_refuse(struct mapped_file *file, int error)
{
    if (file->pinned)
        usp_pinned_file_release(file->pinned);
    else if (file->module)
        usp_modules_release(file->module);
    free(file->path);
    file->module = NULL;
    file->pinned = NULL;
    file->path = NULL;
    file->error = error;
}

void usp_mapped_file_release(struct mapped_file *file)
{
    if (file && !--file->users) {
        usp_mapped_file_refuse(file, 0);
        free(file);
    }
}

static int set_module(struct mapped_file *file, struct module *module)
{
    file->module = module;
    file->error = module ? 0 : -ENOMEM;
    if (module && module->identity.machine != file->machine)
        usp_mapped_file_refuse(file, -UNSPOOL_EFOREIGN);
    return file->error;
}

int usp_mapped_file_set_file(struct mapped_file *file, const char *path)
{
    file->error = usp_pinned_file_acquire(path, file->base, file->machine, &file->pinned);
    if (file->error)
        return file->error;
    if (!set_module(file, file->pinned->module) && strcmp(path, file->name) != 0) {
        file->path = strdup(path);
        if (!file->path)
            usp_mapped_file_refuse(file, -ENOMEM);
    }
    return file->error;
}

int usp_mapped_file_set_bytes(struct mapped_file *file, const void *image, size_t size)
{
    struct elf_file elf;
    struct identity identity;
    file->error = usp_elf_open_bytes(&elf, image, size);
    if (!file->error)
        file->error = elf.machine == file->machine ? usp_identity_of_file(&identity, &elf)
                                                   : -UNSPOOL_EFOREIGN;
    if (file->error)
        return file->error;
    return set_module(file, usp_modules_acquire(hash_bytes(0, image, size), &identity,
                                                (struct span){image, size, 0}));
}

int usp_mapped_file_set_loaded(struct mapped_file *file, const struct identity *identity,
                               uint64_t distinction)
{
    uint64_t key = hash_bytes(hash_word(identity->headers, distinction), identity->build_id.bytes,
                              identity->build_id.size);
    return set_module(file, usp_modules_acquire(key, identity, (struct span){0}));
}

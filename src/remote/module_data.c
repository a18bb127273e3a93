#include "remote/module_data.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/hash.h"
#include "image/decompressors.h"

/* The process may have unmapped the image since we listed it, or may be gone. */
static int open_loaded(const struct mapped_image *image, struct elf_file *file)
{
    const struct identity *expected = &image->mapping->module->identity;
    const struct elf_load *first = expected->layout.segments;
    const struct memory *target = &image->space->target;
    uint64_t header = image->mapping->bias + first->address - first->offset;
    struct identity now;
    if (usp_elf_open_loaded(file, target->read, target->arg, header) ||
        usp_identity_of_loaded(&now, target->read, target->arg, header) ||
        !usp_identity_agrees(&now, expected))
        return -ESTALE;
    return 0;
}

const struct elf_file *usp_mapped_image_open(struct mapped_image *image)
{
    const struct mapped_file *file = image->mapping->file;
    const struct module *module = file->module;
    struct image_file *opened = &image->opened;
    if (!image->is_open && !image->error) {
        if (file->pinned)
            image->error =
                usp_pinned_file_open(file->pinned, file->path ? file->path : file->name, opened);
        else if (module->image_size)
            image->error = usp_elf_open_bytes(&opened->elf, module->image, module->image_size);
        else
            image->error = open_loaded(image, &opened->elf);
        image->is_open = !image->error;
        if (image->is_open)
            usp_read_ahead_start(&image->ahead, &opened->elf);
    }
    return image->is_open ? &image->ahead.elf : NULL;
}

int usp_mapped_image_close(struct mapped_image *image)
{
    const struct pinned_file *file = image->mapping->file->pinned;
    if (!image->is_open)
        return image->error;
    if (file && !usp_pinned_file_close(file, &image->opened))
        return -ESTALE;
    if (image->opened.elf.is_loaded && open_loaded(image, &image->opened.elf))
        return -ESTALE;
    return image->error;
}

size_t usp_mapped_image_read(struct mapped_image *image, uint64_t address, void *buffer,
                             size_t size)
{
    uint64_t elf_address = address - image->mapping->bias;
    const struct elf_load *load = identity_segment(&image->mapping->module->identity, elf_address);
    if (!load || (load->flags & (PF_W | PF_X)) == PF_W)
        return 0;
    const struct elf_file *file = usp_mapped_image_open(image);
    if (!file)
        return 0;
    uint64_t skipped = elf_address - load->address;
    size = MIN(size, load->file_size - skipped);
    if (usp_elf_read(file, file->is_loaded ? address : load->offset + skipped, buffer, size))
        return size;
    image->error = -EIO;
    return 0;
}

struct origin usp_mapped_origin(const struct mapping *mapping, char root[ROOT_PATH_MAX])
{
    const struct mapped_file *file = mapping->file;
    snprintf(root, ROOT_PATH_MAX, "/proc/%d/root", file->pid);
    /* A core's file may have moved, and its debug files with it. */
    const char *path = !file->pid && file->path ? file->path : file->name;
    return (struct origin){file->pid ? root : NULL, file->module->image_size ? NULL : path};
}

static int fill(struct module_data *data, enum data_kind kind, struct mapped_image *image)
{
    if (kind == DATA_SHAPES)
        return 0;
    if (kind == DATA_LINES)
        return (data->lines = usp_lines_new()) ? 0 : -ENOMEM;
    const struct mapped_file *file = image->mapping->file;
    char root[ROOT_PATH_MAX];
    struct origin origin = usp_mapped_origin(image->mapping, root);

    const struct elf_file *elf = usp_mapped_image_open(image);
    if (!elf)
        return image->error;
    int error;
    if (kind == DATA_EH_FRAME)
        error = usp_frames_load_eh(&data->frames, elf);
    else if (kind == DATA_DEBUG_FRAME)
        error = usp_frames_load_debug(&data->frames, elf, &origin);
    else
        error = usp_symbols_load(&data->symbols, elf, &origin, &image->space->arch->plt);
    if (kind == DATA_SYMBOLS && file->pinned && !usp_pinned_file_has_same_names(file->pinned, elf))
        image->error = -ESTALE;
    int closing = usp_mapped_image_close(image);
    if (!error && closing) {
        usp_frames_free(&data->frames);
        usp_symbols_free(&data->symbols);
    }
    return error ? error : closing;
}

static struct module_data *load(const struct unspool_space *space, const struct mapping *mapping,
                                enum data_kind kind, int *error)
{
    struct module *module = mapping->module;
    usp_lock(module_lock(module));
    struct module_data *data = module->data[kind];
    if (!data) {
        struct mapped_image image;
        mapped_image_init(&image, space, mapping);
        data = calloc(1, sizeof *data);
        int failure = data ? fill(data, kind, &image) : -ENOMEM;
        if (failure) {
            free(data);
            data = NULL;
            if (error)
                *error = failure;
        } else {
            usp_modules_charge_data(data);
            module->data[kind] = data;
            /* Again, in case the cap was enforced before it could see the data. */
            usp_modules_charge(module, 0);
        }
    }
    usp_unlock(module_lock(module));
    return data;
}

struct module_data *usp_module_data_load(const struct unspool_space *space,
                                         const struct mapping *mapping, enum data_kind kind,
                                         int *error)
{
    for (;;) {
        struct module_data *data = load(space, mapping, kind, error);
        int lack = !data ? 0 : data->frames.lack ? data->frames.lack : data->symbols.lack;
        if (!lack || !usp_decompressor_load(lack))
            return data;
        usp_modules_drop_data(mapping->module, kind);
    }
}

struct given_name {
    struct hash_node node;
    char text[];
};

/* The cap may drop the index at any time, so callers get a copy of each name that they ask for. */
static const char *give_name(struct module *module, const char *name)
{
    size_t size = strlen(name) + 1;
    uint64_t key = hash_bytes(0, name, size);
    usp_lock(module_lock(module));
    struct given_name *given;
    while ((given = (struct given_name *)usp_hashtable_find(&module->given_names, key)) &&
           strcmp(given->text, name) != 0)
        key++;
    if (!given && (given = malloc(sizeof *given + size))) {
        given->node.key = key;
        memcpy(given->text, name, size);
        if (usp_hashtable_add(&module->given_names, &given->node)) {
            /* With its share of the buckets, and malloc's own word. */
            usp_modules_charge(module, sizeof *given + size + 3 * sizeof(void *));
        } else {
            free(given);
            given = NULL;
        }
    }
    usp_unlock(module_lock(module));
    return given ? given->text : NULL;
}

int usp_module_data_symbol(const struct unspool_space *space, const struct mapping *mapping,
                           uint64_t address, struct symbol *symbol)
{
    int error = 0;
    unsigned epoch = modules_enter();
    const struct module_data *data = module_data_get(space, mapping, DATA_SYMBOLS, &error);
    if (data && usp_symbols_find(&data->symbols, address, symbol)) {
        symbol->name = give_name(mapping->module, symbol->name);
        error = symbol->name ? 0 : -ENOMEM;
    } else {
        symbol->name = NULL;
    }
    modules_leave(epoch);
    return error;
}

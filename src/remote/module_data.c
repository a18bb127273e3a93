#include "remote/module_data.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/hash.h"
#include "remote/grace.h"

/* The process may have unmapped the image since we listed it, or may be gone. */
static int open_loaded(const struct image *image, struct elf_file *file)
{
    const struct summary *expected = &image->mapping->module->summary;
    const struct elf_load *first = expected->layout.segments;
    const struct memory *target = &image->space->target;
    uint64_t header = image->mapping->bias + first->address - first->offset;
    struct summary now;
    if (usp_elf_open_loaded(file, target->read, target->arg, header) ||
        usp_summary_of_loaded(&now, target->read, target->arg, header) ||
        !usp_summary_agrees(&now, expected))
        return -ESTALE;
    return 0;
}

static const struct elf_file *open_image(struct image *image)
{
    const struct binding *binding = image->mapping->binding;
    const struct module *module = binding->module;
    struct source *source = &image->source;
    if (!image->is_open && !image->error) {
        if (binding->file)
            image->error =
                usp_held_open(binding->file, binding->path ? binding->path : binding->name, source);
        else if (module->image_size)
            image->error = usp_elf_open_bytes(&source->elf, module->image, module->image_size);
        else
            image->error = open_loaded(image, &source->elf);
        image->is_open = !image->error;
    }
    return image->is_open ? &source->elf : NULL;
}

int usp_image_close(struct image *image)
{
    const struct held_file *file = image->mapping->binding->file;
    if (!image->is_open)
        return image->error;
    if (file && !usp_held_close(file, &image->source))
        return -ESTALE;
    if (image->source.elf.is_loaded && open_loaded(image, &image->source.elf))
        return -ESTALE;
    return image->error;
}

size_t usp_image_read(struct image *image, uint64_t address, void *buffer, size_t size)
{
    uint64_t elf_address = address - image->mapping->bias;
    const struct elf_load *load = summary_segment(&image->mapping->module->summary, elf_address);
    if (!load || (load->flags & (PF_W | PF_X)) == PF_W)
        return 0;
    const struct elf_file *file = open_image(image);
    if (!file)
        return 0;
    uint64_t skipped = elf_address - load->address;
    size = MIN(size, load->file_size - skipped);
    if (usp_elf_read(file, file->is_loaded ? address : load->offset + skipped, buffer, size))
        return size;
    image->error = -EIO;
    return 0;
}

static int fill(struct part *part, enum part_kind kind, struct image *image)
{
    const struct binding *binding = image->mapping->binding;
    char root[32];
    snprintf(root, sizeof root, "/proc/%d/root", binding->pid);
    struct origin origin = {binding->pid ? root : NULL,
                            binding->module->image_size ? NULL : binding->name};

    const struct elf_file *file = open_image(image);
    if (!file)
        return image->error;
    int error = kind == PART_CODE ? usp_tables_load(&part->tables, file, &origin)
                                  : usp_names_load(&part->names, file, &origin);
    int closing = usp_image_close(image);
    if (!error && closing) {
        usp_tables_free(&part->tables);
        usp_names_free(&part->names);
    }
    return error ? error : closing;
}

struct part *usp_parts_load(const struct unspool_space *space, const struct mapping *mapping,
                            enum part_kind kind, int *error)
{
    struct module *module = mapping->module;
    usp_registry_lock_module(module);
    struct part *part = module->parts[kind];
    if (!part) {
        struct image image = {.space = space, .mapping = mapping};
        part = calloc(1, sizeof *part);
        int failure = part ? fill(part, kind, &image) : -ENOMEM;
        if (failure) {
            free(part);
            part = NULL;
            if (error)
                *error = failure;
        } else {
            usp_registry_charge_part(part);
            module->parts[kind] = part;
            /* Again, in case the cap was enforced before it could see the part. */
            usp_registry_charge_module(module, 0);
        }
    }
    usp_registry_unlock_module(module);
    return part;
}

struct given_name {
    struct keyed keyed;
    char text[];
};

/* The cap may drop the index at any time, so callers get a copy of each name that they ask for. */
static const char *give_name(struct module *module, const char *name)
{
    size_t size = strlen(name) + 1;
    uint64_t key = hash_bytes(0, name, size);
    usp_registry_lock_module(module);
    struct given_name *given;
    while ((given = (struct given_name *)usp_keyed_find(&module->given_names, key)) &&
           strcmp(given->text, name) != 0)
        key++;
    if (!given && (given = malloc(sizeof *given + size))) {
        given->keyed.key = key;
        memcpy(given->text, name, size);
        if (usp_keyed_add(&module->given_names, &given->keyed)) {
            /* With its share of the buckets, and malloc's own word. */
            usp_registry_charge_module(module, sizeof *given + size + 3 * sizeof(void *));
        } else {
            free(given);
            given = NULL;
        }
    }
    usp_registry_unlock_module(module);
    return given ? given->text : NULL;
}

int usp_parts_symbol(const struct unspool_space *space, const struct mapping *mapping,
                     uint64_t address, struct symbol *symbol)
{
    int error = 0;
    unsigned ticket = usp_grace_enter();
    const struct part *part = parts_get(space, mapping, PART_NAMES, &error);
    if (part && usp_names_find(&part->names, address, symbol)) {
        symbol->name = give_name(mapping->module, symbol->name);
        error = symbol->name ? 0 : -ENOMEM;
    } else {
        symbol->name = NULL;
    }
    usp_grace_leave(ticket);
    return error;
}

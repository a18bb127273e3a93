#include "remote/lookup.h"

#include <errno.h>

#include "remote/jit_list.h"
#include "remote/module_data.h"

static size_t read_module(const struct unspool_space *space, uint64_t address, void *buffer,
                          size_t size)
{
    const struct mapping *mapping = mappings_find(&space->mappings, address);
    if (!mapping || !mapping->module)
        return 0;
    struct mapped_image image;
    mapped_image_init(&image, space, mapping);
    size = usp_mapped_image_read(&image, address, buffer, MIN(size, mapping->end - address));
    return usp_mapped_image_close(&image) ? 0 : size;
}

size_t usp_remote_read(const struct unspool_space *space, uint64_t address, void *buffer,
                       size_t size)
{
    size_t done = 0;
    for (size = MIN(size, UINT64_MAX - address); done < size;) {
        uint8_t *rest = (uint8_t *)buffer + done;
        size_t count = memory_read(&space->reader, address + done, rest, size - done);
        if (!count)
            count = read_module(space, address + done, rest, size - done);
        if (!count)
            break;
        done += count;
    }
    return done;
}

bool usp_remote_extent(const struct unspool_space *space, uint64_t address,
                       struct remote_extent *extent)
{
    const struct mapping *mapping = mappings_find(&space->mappings, address);
    if (!mapping)
        return false;
    *extent =
        (struct remote_extent){.start = mapping->start, .size = mapping->end - mapping->start};
    const struct identity *identity = mapping->module ? &mapping->module->identity : NULL;
    if (identity && identity->build_id_address)
        extent->build_id = (struct span){identity->build_id.bytes, identity->build_id.size,
                                         identity->build_id_address + mapping->bias};
    if (identity && identity->got)
        extent->got = identity->got + mapping->bias;
    return true;
}

int usp_remote_place(const struct unspool_space *space, uint64_t address,
                     struct unspool_location *location, const struct mapping **found)
{
    *location = (struct unspool_location){0};
    const struct mapping *mapping = mappings_find(&space->mappings, address);
    if (!mapping)
        return -ENOENT;
    location->map_start = mapping->start;
    location->map_size = mapping->end - mapping->start;
    location->elf_address = location->file_offset = address - mapping->start + mapping->offset;
    /* Announced code gains names, and is still shown as generated code. */
    *found = space_find_code(space, address);
    if ((*found)->module)
        location->elf_address = address - (*found)->bias;

    const struct mapped_file *file = mapping->file;
    if (!file)
        return 0;
    const struct build_id *id = file->module ? &file->module->identity.build_id : &file->build_id;
    location->module = file->name;
    location->build_id = id->size ? id->bytes : NULL;
    location->build_id_size = id->size;
    if (!mapping->module && mapping->kind == MAPPING_UNUSABLE)
        location->error = file->module ? -ERANGE : file->error;
    return 0;
}

int usp_remote_locate(const struct unspool_space *space, uint64_t address,
                      struct unspool_location *location)
{
    const struct mapping *mapping;
    int error = usp_remote_place(space, address, location, &mapping);
    if (error || !mapping->module)
        return error;

    struct symbol symbol;
    location->error = usp_module_data_symbol(space, mapping, location->elf_address, &symbol);
    if (symbol.name) {
        location->symbol = symbol.name;
        location->symbol_offset = location->elf_address - symbol.start;
    }
    return 0;
}

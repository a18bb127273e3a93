#include "remote/source.h"

#include "image/decompressors.h"
#include "remote/lookup.h"
#include "remote/module_data.h"

struct mapped_access {
    struct image_access access;
    const struct unspool_space *space;
    const struct mapping *mapping;
    struct mapped_image image;
    char root[ROOT_PATH_MAX];
};

static int open_image(struct image_access *access, const struct elf_file **image,
                      struct origin *origin)
{
    struct mapped_access *mapped = (struct mapped_access *)access;
    mapped_image_init(&mapped->image, mapped->space, mapped->mapping);
    *origin = usp_mapped_origin(mapped->mapping, mapped->root);
    *image = usp_mapped_image_open(&mapped->image);
    return mapped->image.error;
}

static bool close_image(struct image_access *access)
{
    return !usp_mapped_image_close(&((struct mapped_access *)access)->image);
}

static NOINLINE void read_more(const struct unspool_space *space, const struct mapping *mapping,
                               struct module_data *data, uint64_t address, struct place *place)
{
    struct mapped_access mapped = {{open_image, close_image}, .space = space, .mapping = mapping};
    /* Only so that threads do not each inflate the same sections. */
    usp_lock(module_lock(mapping->module));
    usp_lines_find(data->lines, address, &mapped.access, place);
    usp_unlock(module_lock(mapping->module));
    usp_modules_charge_data(data);
}

static struct place find_place(const struct unspool_space *space, const struct mapping *mapping,
                               uint64_t address)
{
    struct place place = {0};
    struct module_data *data = module_data_get(space, mapping, DATA_LINES, &place.error);
    if (!data)
        return place;
    do {
        if (!usp_lines_recall(data->lines, address, &place))
            read_more(space, mapping, data, address, &place);
    } while (usp_error_is_lack(place.error) && usp_decompressor_load(place.error));
    return place;
}

int usp_remote_source(const struct unspool_space *space, uint64_t address, unspool_source_fn *visit,
                      void *arg)
{
    struct unspool_location location;
    const struct mapping *mapping;
    int error = usp_remote_place(space, address, &location, &mapping);
    if (error)
        return error;
    struct unspool_source source = {.module = location.module,
                                    .elf_address = location.elf_address,
                                    .build_id = location.build_id,
                                    .build_id_size = location.build_id_size};
    if (!mapping->module) {
        struct place nowhere = {.error = location.error ? location.error : -UNSPOOL_ENOLINES};
        return usp_lines_report(nowhere, NULL, &source, visit, arg);
    }

    unsigned epoch = modules_enter();
    const struct module_data *names = module_data_get(space, mapping, DATA_SYMBOLS, &error);
    struct place place = find_place(space, mapping, source.elf_address);
    place.error = error ? error : place.error;
    int count = usp_lines_report(place, names ? &names->symbols : NULL, &source, visit, arg);
    modules_leave(epoch);
    return count;
}

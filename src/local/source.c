#include "local/source.h"

#include <errno.h>

#include "common/signals.h"
#include "lines/lines.h"
#include "local/backing.h"
#include "local/loader.h"
#include "local/symbols.h"

/* Beyond this, a module's sections are given back as soon as a unit has been read from them. */
enum { KEPT_BYTES_MAX = 64 << 20 };

struct loaded_access {
    struct image_access access;
    const struct loaded *module;
    struct backing backing;
};

static int open_image(struct image_access *access, const struct elf_file **image,
                      struct origin *origin)
{
    struct loaded_access *loaded = (struct loaded_access *)access;
    int error = usp_backing_open(&loaded->backing, loaded->module);
    *image = &loaded->backing.file.elf;
    *origin = loaded->backing.origin;
    if (error)
        usp_backing_close(&loaded->backing);
    return error;
}

static bool close_image(struct image_access *access)
{
    return usp_backing_close(&((struct loaded_access *)access)->backing);
}

static int start_lines(const struct loaded *module, struct slot_data *data)
{
    struct backing backing;
    int error = usp_backing_open(&backing, module);
    if (!error)
        error = usp_pages_new(&data->path, strlen(backing.origin.path) + 1);
    if (!error)
        memcpy(data->path.data, backing.origin.path, data->path.size);
    usp_backing_close(&backing);
    data->lines = error ? NULL : usp_lines_new();
    return data->lines ? 0 : -ENOMEM;
}

static NOINLINE void read_more(const struct loaded *module, struct lines *lines, uint64_t address,
                               struct place *place)
{
    struct loaded_access loaded = {{open_image, close_image}, .module = module};
    usp_signals_hold();
    usp_lines_find(lines, address, &loaded.access, place);
    usp_lines_shed(lines, KEPT_BYTES_MAX);
    usp_signals_release();
}

/* A process may crash because it is out of memory or descriptors. */
static NOINLINE int report_symbol_alone(uint64_t address, struct unspool_source *source,
                                        unspool_source_fn *visit, void *arg)
{
    char name[1024];
    uint64_t start, size;
    if (usp_local_symbol(address, name, sizeof name, &start, &size) <= NAME_CUT) {
        source->symbol = name;
        source->symbol_offset = address - start;
    }
    int count = usp_lines_report((struct place){.error = -EAGAIN}, NULL, source, visit, arg);
    source->symbol = NULL;
    return count;
}

int usp_local_source(uint64_t address, unspool_source_fn *visit, void *arg)
{
    struct loaded module;
    if (!usp_loader_find(address, &module))
        return -ENOENT;
    struct span id = usp_loaded_build_id(&module);
    struct unspool_source source = {.module = usp_backing_name(&module),
                                    .elf_address = address - module.bias,
                                    .build_id = id.size ? id.data : NULL,
                                    .build_id_size = id.size};
    struct module_slot *slot;
    const struct symbol_index *symbols = usp_local_pin_symbols(&module, &slot);
    if (!symbols)
        return report_symbol_alone(address, &source, visit, arg);

    struct place place = {.error = -EAGAIN};
    const struct slot_data *data = usp_module_slots_data(slot, SLOT_LINES, &module, start_lines);
    if (data) {
        source.module = data->path.data;
        if (!usp_lines_recall(data->lines, source.elf_address, &place))
            read_more(&module, data->lines, source.elf_address, &place);
    }
    int count = usp_lines_report(place, symbols, &source, visit, arg);
    usp_module_slots_unpin(slot);
    return count;
}

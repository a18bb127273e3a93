#include "remote/shapes.h"

#include "remote/jit_list.h"
#include "remote/lookup.h"
#include "remote/module_data.h"
#include "walk/resolve.h"

/* Fills in all but the FDE, and returns whether the address is in code. */
static bool place_in_module(const struct mapping *mapping, uint64_t address, struct code_info *info)
{
    const struct identity *identity = &mapping->module->identity;
    const struct elf_load *load = identity_segment(identity, address - mapping->bias);
    info->bias = mapping->bias;
    info->text = load ? load->address + mapping->bias : 0;
    info->entry = identity->entry ? identity->entry + mapping->bias : 0;
    info->place = identity_is_code(identity, address - mapping->bias) ? CODE_MODULE : CODE_NONE;
    return info->place == CODE_MODULE;
}

/* Searches the tables from `first` on. Few walks need .debug_frame, which is slow to look for. */
static enum unspool_end search_tables(const struct unspool_space *space,
                                      const struct mapping *mapping, enum data_kind first,
                                      uint64_t address, struct dwarf_fde *fde)
{
    enum unspool_end end = UNSPOOL_END_NO_INFO;
    for (int kind = first; kind <= DATA_DEBUG_FRAME && end == UNSPOOL_END_NO_INFO; kind++) {
        const struct module_data *data = module_data_get(space, mapping, kind, NULL);
        end = data ? usp_dwarf_index_find(&data->frames.index, address - mapping->bias, fde)
                   : UNSPOOL_END_NO_FILE;
    }
    return end;
}

enum unspool_end usp_remote_describe(const struct unspool_space *space, uint64_t address,
                                     struct code_info *info)
{
    const struct mapping *mapping = space_find_code(space, address);
    if (mapping && mapping->module)
        return place_in_module(mapping, address, info)
                   ? search_tables(space, mapping, DATA_EH_FRAME, address, &info->fde)
                   : UNSPOOL_END_NO_INFO;
    info->bias = info->entry = info->text = 0;
    if (mapping && mapping->kind == MAPPING_UNUSABLE) {
        info->place = CODE_MODULE;
        return UNSPOOL_END_NO_FILE;
    }
    if (mapping)
        info->place = mapping->kind == MAPPING_GENERATED ? CODE_GENERATED : CODE_NONE;
    else /* Only a process or a core is known to have listed all its mappings. */
        info->place = space->target.read ? CODE_NONE : CODE_UNKNOWN;
    return UNSPOOL_END_NO_INFO;
}

/* A shape that is cached serves every space, so it is resolved by a walk that sees the module and
 * nothing else. */
struct module_view {
    struct mapped_image image;
    struct module_data *code;
    bool has_fetched, lacks_tables;
    struct frame_records records;
};

static size_t view_read_code(struct walk *walk, uint64_t address, void *buffer, size_t size)
{
    struct module_view *view = walk->arg;
    return usp_mapped_image_read(&view->image, address, buffer, size);
}

/* One stack needs a few FDEs of a module, and a profile needs thousands. So they are read one by
 * one, until that has cost about half as much as a copy of them all. */
static bool is_worth_fetching(const struct module_view *view)
{
    enum { INDEX_BYTES_A_FETCH = 4096 };
    const struct mapping *mapping = view->image.mapping;
    return mapping->file->pinned && !mapping->module->data[DATA_EH_FRAME] &&
           view->code->fetches++ < mapping->module->identity.index_size / INDEX_BYTES_A_FETCH;
}

static enum unspool_end view_describe(struct walk *walk, uint64_t address, struct code_info *info)
{
    struct module_view *view = walk->arg;
    const struct mapping *mapping = view->image.mapping;
    if (!place_in_module(mapping, address, info))
        return UNSPOOL_END_NO_INFO;
    enum data_kind first = DATA_EH_FRAME;
    uint64_t elf_address = address - mapping->bias;
    const struct elf_file *image =
        is_worth_fetching(view) ? usp_mapped_image_open(&view->image) : NULL;
    if (image && usp_frames_fetch(image, elf_address, &view->records, &info->fde)) {
        view->has_fetched = true;
        if (elf_address >= info->fde.start && elf_address < info->fde.end)
            return END_NONE;
        first = DATA_DEBUG_FRAME;
    }
    enum unspool_end end = search_tables(view->image.space, mapping, first, address, &info->fde);
    view->lacks_tables |= end == UNSPOOL_END_NO_FILE;
    return end;
}

static NOINLINE shape_t resolve_in_module(const struct unspool_space *space,
                                          const struct mapping *mapping, struct module_data *code,
                                          uint64_t pc, bool is_exact)
{
    static const struct walk_ops ops = {.read_code = view_read_code, .describe = view_describe};
    struct module_view view;
    mapped_image_init(&view.image, space, mapping);
    view.code = code;
    view.has_fetched = view.lacks_tables = false;
    struct walk walk;
    usp_walk_start(&walk, space->arch, &ops, pc, 0, is_exact);
    walk.arg = &view;
    shape_t shape = usp_resolve(&walk, pc, is_exact);
    int error = usp_mapped_image_close(&view.image);
    if (view.lacks_tables || (error && view.has_fetched))
        return shape_end(UNSPOOL_END_NO_FILE);
    /* A remote stride checks no generation, so this cache must never clear itself. */
    if (!error && cache_admits(pc - mapping->bias) && wordmap_has_room(&code->shapes)) {
        usp_wordmap_put(&code->shapes, 0, cache_key(pc - mapping->bias, is_exact), shape);
        usp_modules_charge_data(code);
    }
    return shape;
}

size_t usp_remote_walk_read_code(struct walk *walk, uint64_t address, void *buffer, size_t size)
{
    return usp_remote_read(walk->space, address, buffer, size);
}

enum unspool_end usp_remote_walk_describe(struct walk *walk, uint64_t address,
                                          struct code_info *info)
{
    return usp_remote_describe(walk->space, address, info);
}

static NOINLINE shape_t resolve_in_space(const struct unspool_space *space, uint64_t pc,
                                         bool is_exact)
{
    static const struct walk_ops ops = {.read_code = usp_remote_walk_read_code,
                                        .describe = usp_remote_walk_describe};
    struct walk walk;
    usp_walk_start(&walk, space->arch, &ops, pc, 0, is_exact);
    walk.space = (void *)space;
    return usp_resolve(&walk, pc, is_exact);
}

shape_t usp_remote_shape(const struct unspool_space *space, uint64_t pc, bool is_exact)
{
    const struct mapping *mapping = space_find_code(space, pc - !is_exact);
    if (!mapping || !mapping->module)
        return resolve_in_space(space, pc, is_exact);
    struct module_data *code = module_data_get(space, mapping, DATA_SHAPES, NULL);
    if (!code)
        return shape_end(UNSPOOL_END_NO_FILE);
    shape_t shape;
    if (cache_admits(pc - mapping->bias) &&
        usp_wordmap_find(&code->shapes, cache_key(pc - mapping->bias, is_exact), &shape))
        return shape;
    return resolve_in_module(space, mapping, code, pc, is_exact);
}

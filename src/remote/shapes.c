#include "remote/shapes.h"

#include "remote/lookup.h"
#include "remote/module_data.h"
#include "walk/resolve.h"

static enum unspool_end describe_in_module(const struct mapping *mapping,
                                           const struct module_data *code, uint64_t address,
                                           struct code_info *info)
{
    const struct identity *identity = &mapping->module->identity;
    const struct elf_load *load = identity_segment(identity, address - mapping->bias);
    info->bias = mapping->bias;
    info->entry = identity->entry ? identity->entry + mapping->bias : 0;
    info->place = load && load->flags & PF_X ? CODE_MODULE : CODE_NONE;
    if (info->place == CODE_NONE)
        return UNSPOOL_END_NO_INFO;
    return code ? usp_tables_find(&code->tables, address - mapping->bias, &info->fde)
                : UNSPOOL_END_NO_FILE;
}

enum unspool_end usp_remote_describe(const struct unspool_space *space, uint64_t address,
                                     struct code_info *info)
{
    const struct mapping *mapping = mappings_find(&space->mappings, address);
    if (mapping && mapping->module)
        return describe_in_module(mapping, module_data_get(space, mapping, DATA_TABLES, NULL),
                                  address, info);
    info->bias = info->entry = 0;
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
    const struct module_data *code;
};

static size_t view_read_code(struct walk *walk, uint64_t address, void *buffer, size_t size)
{
    struct module_view *view = walk->arg;
    return usp_mapped_image_read(&view->image, address, buffer, size);
}

static enum unspool_end view_describe(struct walk *walk, uint64_t address, struct code_info *info)
{
    const struct module_view *view = walk->arg;
    return describe_in_module(view->image.mapping, view->code, address, info);
}

static NOINLINE shape_t resolve_in_module(const struct unspool_space *space,
                                          const struct mapping *mapping, struct module_data *code,
                                          uint64_t pc, bool is_exact)
{
    static const struct walk_ops ops = {.read_code = view_read_code, .describe = view_describe};
    struct module_view view = {{.space = space, .mapping = mapping}, code};
    struct walk walk;
    usp_walk_start(&walk, space->arch, &ops, pc, 0, is_exact);
    walk.arg = &view;
    shape_t shape = usp_resolve(&walk, pc, is_exact);
    /* A remote stride checks no generation, so this cache must never clear itself. */
    if (!usp_mapped_image_close(&view.image) && cache_admits(pc - mapping->bias) &&
        wordmap_has_room(&code->shapes)) {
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
    const struct mapping *mapping = mappings_find(&space->mappings, pc - !is_exact);
    if (!mapping || !mapping->module)
        return resolve_in_space(space, pc, is_exact);
    struct module_data *code = module_data_get(space, mapping, DATA_TABLES, NULL);
    if (!code)
        return shape_end(UNSPOOL_END_NO_FILE);
    shape_t shape;
    if (cache_admits(pc - mapping->bias) &&
        usp_wordmap_find(&code->shapes, cache_key(pc - mapping->bias, is_exact), &shape))
        return shape;
    return resolve_in_module(space, mapping, code, pc, is_exact);
}

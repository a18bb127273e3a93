#include "compat/target.h"

#include <errno.h>
#include <unspool/libunwind-coredump.h>
#include <unspool/libunwind-ptrace.h>

#include "compat/client/accessors.h"
#include "compat/shelf.h"
#include "local/host.h"
#include "remote/jit_list.h"
#include "remote/lookup.h"
#include "remote/process.h"
#include "remote/recheck.h"
#include "remote/shapes.h"

size_t usp_target_read(const struct target *target, uint64_t address, void *buffer, size_t size)
{
    return target->pid ? usp_process_read(target->pid, address, buffer, size)
                       : usp_remote_read(target->modules, address, buffer, size);
}

/* ---- Keeping the list of modules true ---- */

static NOINLINE void borrow_list(struct target *target, struct unw_addr_space *space)
{
    target->shelf = usp_shelf_acquire(space);
    struct unspool_space *modules =
        target->shelf ? usp_shelf_take(target->shelf, target->pid, target->flushes) : NULL;
    if (modules) {
        usp_space_free(target->modules);
        target->modules = modules;
        target->list = LIST_KEPT;
        target->is_borrowed = true;
    }
}

void usp_target_visit(struct target *target, struct unw_addr_space *space)
{
    uint32_t flushes = space ? space->flushes : 0;
    if (space != target->space || flushes != target->flushes)
        target->list = LIST_STALE;
    else if (target->list == LIST_FRESH)
        target->list = LIST_KEPT;
    target->space = space;
    target->flushes = flushes;
    target->is_caching = space && space->is_caching;
    target->checked_count = 0;
    target->are_strays_checked = false;
    target->stack.size = 0;
    if (!target->shelf && space && target->pid > 0)
        borrow_list(target, space);
}

/* A caching client has promised to flush when code changes under a target. A build-id is cheap
 * enough to check all the same. */
static bool is_promised(const struct target *target, const struct mapping *mapping,
                        uint64_t address)
{
    if (!target->is_caching || target->is_borrowed || !mapping)
        return false;
    if (!mapping->module)
        return mapping->kind != MAPPING_DATA;
    const struct identity *identity = &mapping->module->identity;
    return !identity->build_id_address && identity_is_code(identity, address - mapping->bias);
}

static bool is_unchanged(struct target *target, uint64_t address)
{
    const struct mapping *mapping = mappings_find(&target->modules->mappings, address);
    bool is_stray = usp_recheck_is_stray(mapping, address);
    if (!(is_stray && target->are_strays_checked) && !is_promised(target, mapping, address)) {
        if (!usp_recheck(target->modules, target->pid, address))
            return false;
        target->are_strays_checked |= is_stray;
    }
    /* A stray in a module says nothing of the code beside it. */
    if (!mapping || (is_stray && mapping->module))
        return true;
    uint64_t start = mapping->start, end = mapping->end;
    if (!mapping->module && mapping->kind == MAPPING_GENERATED)
        usp_jit_list_recheck(target->modules, address, &start, &end);
    if (target->checked_count == COUNT_OF(target->checked))
        target->checked_count = 0;
    target->checked[target->checked_count].start = start;
    target->checked[target->checked_count++].size = end - start;
    return true;
}

static void read_list(struct target *target)
{
    /* If this fails the process is gone or out of reach, and so is its stack. A list of our own
     * still names the frames that were found before. */
    if (usp_process_load(target->modules, target->pid) && target->is_borrowed)
        usp_mappings_free(&target->modules->mappings);
    target->list = LIST_FRESH;
    target->is_borrowed = false;
    if (target->shelf)
        usp_shelf_sweep(target->shelf);
}

static NOINLINE void check_anew(struct target *target, uint64_t address)
{
    int saved = errno;
    if (target->list != LIST_KEPT || !is_unchanged(target, address))
        read_list(target);
    errno = saved;
}

/* The modules, with the one at `address` as it is now. */
static const struct unspool_space *modules_at(struct target *target, uint64_t address)
{
    if (!target->pid || target->list == LIST_FRESH)
        return target->modules;
    for (unsigned i = 0; i < target->checked_count; i++)
        if (address - target->checked[i].start < target->checked[i].size)
            return target->modules;
    check_anew(target, address);
    return target->modules;
}

/* ---- The finder ---- */

static enum unspool_end describe(struct finder *finder, struct client *client, uint64_t address,
                                 struct code_info *info)
{
    const struct unspool_space *modules = modules_at((struct target *)finder, address);
    unsigned epoch = modules_enter();
    enum unspool_end end = usp_remote_describe(modules, address, info);
    if (!end && client)
        end = usp_client_keep_fde(client, &info->fde);
    modules_leave(epoch);
    return end;
}

static struct remote_extent extent_at(struct finder *finder, uint64_t address)
{
    struct remote_extent extent;
    return usp_remote_extent(modules_at((struct target *)finder, address), address, &extent)
               ? extent
               : (struct remote_extent){0};
}

static uint64_t witness(struct finder *finder, uint64_t address)
{
    struct span id = extent_at(finder, address).build_id;
    return id.size ? id.address + id.size / 2 : 0;
}

static uint64_t global_offset_table(struct finder *finder, uint64_t address)
{
    return extent_at(finder, address).got;
}

static uint64_t pointer(struct finder *finder, uint64_t address)
{
    uint64_t value;
    size_t count = usp_target_read((struct target *)finder, address, &value, sizeof value);
    return count == sizeof value ? value : 0;
}

bool usp_target_init(struct target *target, int pid)
{
    memset(target, 0, offsetof(struct target, stack_bytes));
    target->finder = (struct finder){describe, witness, global_offset_table, pointer};
    target->pid = pid;
    target->modules = usp_space_new(HOST);
    return target->modules;
}

void usp_target_release(struct target *target)
{
    if (target->shelf && target->list != LIST_STALE && target->modules->mappings.root)
        usp_shelf_put(target->shelf, target->pid, target->flushes, target->modules);
    else
        usp_space_free(target->modules);
    usp_shelf_release(target->shelf);
}

/* ---- Walking ---- */

static struct target *target_of(const struct walk *walk)
{
    return ((struct client *)walk->space)->arg;
}

/* The copy is no window of the walk's: a copied cursor would not know when it moves. */
static enum unspool_end read_stack(struct walk *walk, uint64_t address, uint64_t *word)
{
    struct target *target = target_of(walk);
    if (!target->owns_memory)
        return usp_accessors_read(walk, address, word);
    struct span *stack = &target->stack;
    if (unlikely(!span_holds(*stack, address, sizeof *word))) {
        uint64_t start = page_down(address);
        size_t size =
            usp_target_read(target, start, target->stack_bytes, sizeof target->stack_bytes);
        *stack = (struct span){target->stack_bytes, size, start};
        if (!span_holds(*stack, address, sizeof *word))
            return usp_accessors_read(walk, address, word);
    }
    memcpy(word, stack->data + (address - stack->address), sizeof *word);
    return END_NONE;
}

static size_t read_code(struct walk *walk, uint64_t address, void *buffer, size_t size)
{
    return usp_remote_read(modules_at(target_of(walk), address), address, buffer, size);
}

static enum unspool_end describe_for_walk(struct walk *walk, uint64_t address,
                                          struct code_info *info)
{
    return describe(&target_of(walk)->finder, walk->space, address, info);
}

static shape_t find_shape(struct walk *walk, uint64_t pc, bool is_exact)
{
    const struct unspool_space *modules = modules_at(target_of(walk), pc - !is_exact);
    unsigned epoch = modules_enter();
    shape_t shape = usp_remote_shape(modules, pc, is_exact);
    modules_leave(epoch);
    return shape;
}

const struct walk_ops usp_target_ops = {
    .read = read_stack,
    .read_origin = usp_accessors_read_origin,
    .read_code = read_code,
    .describe = describe_for_walk,
    .shape = find_shape,
};

/* ---- The accessors that are the same for both kinds of target ---- */

#define EXPORT_SHARED(name)                 \
    EXPORT_FORWARDED(_UPT_##name);          \
    EXPORT_ALIAS(_UCD_##name, _UPT_##name); \
    EXPORT_ALIAS(__unspool_UCD_##name, _UPT_##name)

int _UPT_find_proc_info(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *info,
                        int need_unwind_info, void *target)
{
    usp_target_visit(target, space);
    return usp_finder_search(target, ip, info, need_unwind_info);
}
EXPORT_SHARED(find_proc_info);

void _UPT_put_unwind_info(unw_addr_space_t space, unw_proc_info_t *info, void *target)
{
    (void)space, (void)target;
    info->unwind_info = NULL;
}
EXPORT_SHARED(put_unwind_info);

int _UPT_get_dyn_info_list_addr(unw_addr_space_t space, unw_word_t *address, void *target)
{
    (void)space, (void)address, (void)target;
    return -UNW_ENOINFO;
}
EXPORT_SHARED(get_dyn_info_list_addr);

int _UPT_access_fpreg(unw_addr_space_t space, unw_regnum_t reg, unw_fpreg_t *value, int write,
                      void *target)
{
    (void)space, (void)reg, (void)value, (void)write, (void)target;
    return -UNW_EBADREG;
}
EXPORT_SHARED(access_fpreg);

static int copy_text(const char *text, char *buffer, size_t size)
{
    size_t length = strlen(text), kept = MIN(length, size - !!size);
    if (size) {
        memcpy(buffer, text, kept);
        buffer[kept] = '\0';
    }
    return length < size ? 0 : -UNW_ENOMEM;
}

static int locate(struct target *target, uint64_t ip, bool is_file, char *text, size_t size,
                  unw_word_t *offset)
{
    struct unspool_location location;
    copy_text("", text, size);
    if (usp_remote_locate(modules_at(target, ip), ip, &location) ||
        !(location.module || (location.symbol && !is_file)))
        return -UNW_EUNSPEC;
    if (!is_file && !location.symbol)
        return -UNW_ENOINFO;
    if (offset)
        *offset = is_file ? location.file_offset : location.symbol_offset;
    return copy_text(is_file ? location.module : location.symbol, text, size);
}

int usp_target_name(unw_addr_space_t space, unw_word_t ip, char *name, size_t size,
                    unw_word_t *offset, void *target)
{
    (void)space;
    return locate(target, ip, false, name, size, offset);
}

int _UPT_get_proc_name(unw_addr_space_t space, unw_word_t ip, char *name, size_t size,
                       unw_word_t *offset, void *target)
{
    usp_target_visit(target, space);
    return locate(target, ip, false, name, size, offset);
}
EXPORT_SHARED(get_proc_name);

int _UPT_get_elf_filename(unw_addr_space_t space, unw_word_t ip, char *path, size_t size,
                          unw_word_t *offset, void *arg)
{
    struct target *target = arg;
    usp_target_visit(target, space);
    /* A recheck vouches for code, but not for the path that it was loaded by, nor for data. */
    const struct mapping *mapping = mappings_find(&target->modules->mappings, ip);
    if (target->is_borrowed || !mapping || !mapping->module)
        target->list = LIST_STALE;
    return locate(target, ip, true, path, size, offset);
}
EXPORT_SHARED(get_elf_filename);

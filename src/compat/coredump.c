/* The accessors of a core file. target.c has the rest. */
#include <errno.h>
#include <stdlib.h>
#include <unspool/libunwind-coredump.h>

#include "compat/target.h"
#include "local/host.h"
#include "remote/core.h"

struct UCD_info {
    struct target target; /* first, as the shared accessors take it for their argument */
    const struct core_thread *thread;
};

void _UCD_destroy(struct UCD_info *core)
{
    if (core)
        usp_target_release(&core->target);
    free(core);
}
EXPORT_FORWARDED(_UCD_destroy);

struct UCD_info *_UCD_create(const char *path)
{
    struct UCD_info *core = malloc(sizeof *core);
    if (!core || !usp_target_init(&core->target, 0)) {
        free(core);
        return NULL;
    }
    int error = path ? usp_core_load(core->target.modules, path) : -EINVAL;
    if (!error && core->target.modules->arch->machine != HOST->machine)
        error = -UNSPOOL_EFOREIGN;
    if (error) {
        usp_target_release(&core->target);
        free(core);
        errno = -error >= UNSPOOL_ENOTELF ? ENOEXEC : -error;
        return NULL;
    }
    core->thread = usp_core_info(core->target.modules)->threads;
    return core;
}
EXPORT_FORWARDED(_UCD_create);

int _UCD_get_num_threads(struct UCD_info *core)
{
    return (int)usp_core_info(core->target.modules)->thread_count;
}
EXPORT_FORWARDED(_UCD_get_num_threads);

void _UCD_select_thread(struct UCD_info *core, int number)
{
    const struct core_info *info = usp_core_info(core->target.modules);
    if ((size_t)number < info->thread_count)
        core->thread = &info->threads[number];
}
EXPORT_FORWARDED(_UCD_select_thread);

pid_t _UCD_get_pid(struct UCD_info *core)
{
    return core->thread->tid;
}
EXPORT_FORWARDED(_UCD_get_pid);

int _UCD_get_cursig(struct UCD_info *core)
{
    return core->thread->signal;
}
EXPORT_FORWARDED(_UCD_get_cursig);

static int add_file(struct UCD_info *core, uint64_t address, const char *path)
{
    return path && !usp_core_add_file(core->target.modules, address, path) ? 0 : -1;
}

int _UCD_add_backing_file_at_segment(struct UCD_info *core, int segment, const char *path)
{
    uint64_t address;
    return usp_core_segment_address(core->target.modules, segment, &address)
               ? add_file(core, address, path)
               : -1;
}
EXPORT_FORWARDED(_UCD_add_backing_file_at_segment);

int _UCD_add_backing_file_at_vaddr(struct UCD_info *core, unsigned long address, const char *path)
{
    return add_file(core, address, path);
}
EXPORT_FORWARDED(_UCD_add_backing_file_at_vaddr);

/* libunwind exports, but does not declare, these two parts of _UCD_create. _UCD_create has
 * done their work. */
EXPORT int _UCD_get_mapinfo(void);
int _UCD_get_mapinfo(void)
{
    return 0;
}
EXPORT_FORWARDED(_UCD_get_mapinfo);
EXPORT_ALIAS(_UCD_get_threadinfo, _UCD_get_mapinfo);
EXPORT_ALIAS(__unspool_UCD_get_threadinfo, _UCD_get_mapinfo);

int _UCD_access_mem(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                    void *core)
{
    (void)space;
    return !write && usp_target_read(core, address, value, sizeof *value) == sizeof *value
               ? 0
               : -UNW_EINVAL;
}
EXPORT_FORWARDED(_UCD_access_mem);

int _UCD_access_reg(unw_addr_space_t space, unw_regnum_t reg, unw_word_t *value, int write,
                    void *arg)
{
    (void)space;
    const struct UCD_info *core = arg;
    if (write)
        return -UNW_EINVAL;
    unsigned column = dwarf_column((unsigned)reg);
    if (!(core->thread->known >> column & 1))
        return -UNW_EBADREG;
    *value = core->thread->regs[column];
    return 0;
}
EXPORT_FORWARDED(_UCD_access_reg);

int _UCD_resume(unw_addr_space_t space, unw_cursor_t *cursor, void *core)
{
    (void)space, (void)cursor, (void)core;
    return -UNW_EINVAL;
}
EXPORT_FORWARDED(_UCD_resume);

/* Names of procedures and files. */
#include "common/checkers.h"
#include "compat/client/dyn_info.h"
#include "compat/self.h"

/* -UNW_ENOINFO unless the target's list of generated code names the address. */
static NOINLINE int name_listed(unw_addr_space_t space, uint64_t ip, char *name, size_t size,
                                unw_word_t *offset, void *arg)
{
    struct client client;
    struct dyn_info dynamic;
    client_begin(&client, space, arg);
    if (usp_dyn_info_find(&client, ip, &dynamic) || dynamic.format != UNW_INFO_FORMAT_DYNAMIC)
        return -UNW_ENOINFO;
    return usp_dyn_info_name(&client, &dynamic, ip, name, size, offset);
}

/* Asks `accessor` about `site`, and counts the offset from `ip`. */
static int look_up(unw_addr_space_t space, cursor_name_fn *accessor, uint64_t site, uint64_t ip,
                   char *text, size_t size, unw_word_t *offset, void *arg)
{
    MUTE_SANITIZERS();
    unw_word_t found = 0;
    int result = -UNW_ENOINFO;
    if (size)
        text[0] = '\0';
    if (accessor == space->accessors.get_proc_name && space != &usp_self_space)
        result = name_listed(space, site, text, size, &found, arg);
    if (result == -UNW_ENOINFO)
        result = accessor ? accessor(space, site, text, size, &found, arg) : -UNW_EINVAL;
    if (offset && (result >= 0 || result == -UNW_ENOMEM))
        *offset = found + (ip - site);
    note_result(offset, sizeof *offset);
    note_text(size ? text : NULL);
    return result;
}

static int look_up_frame(struct cursor *cursor, cursor_name_fn *accessor, char *text, size_t size,
                         unw_word_t *offset)
{
    return look_up(cursor->space, accessor, walk_site(&cursor->walk), cursor->walk.pc, text, size,
                   offset, cursor->arg);
}

int unw_get_proc_name(unw_cursor_t *opaque, char *name, size_t size, unw_word_t *offset)
{
    struct cursor *cursor = cursor_of(opaque);
    cursor_name_fn *accessor = cursor->name ? cursor->name : cursor->space->accessors.get_proc_name;
    return look_up_frame(cursor, accessor, name, size, offset);
}
EXPORT_BOTH(get_proc_name);

int unw_get_proc_name_by_ip(unw_addr_space_t space, unw_word_t ip, char *name, size_t size,
                            unw_word_t *offset, void *arg)
{
    return look_up(space, space->accessors.get_proc_name, ip, ip, name, size, offset, arg);
}
EXPORT_BOTH(get_proc_name_by_ip);

int unw_get_elf_filename(unw_cursor_t *opaque, char *path, size_t size, unw_word_t *offset)
{
    struct cursor *cursor = cursor_of(opaque);
    return look_up_frame(cursor, cursor->space->accessors.get_elf_filename, path, size, offset);
}
EXPORT_BOTH(get_elf_filename);

int unw_get_elf_filename_by_ip(unw_addr_space_t space, unw_word_t ip, char *path, size_t size,
                               unw_word_t *offset, void *arg)
{
    return look_up(space, space->accessors.get_elf_filename, ip, ip, path, size, offset, arg);
}
EXPORT_BOTH(get_elf_filename_by_ip);

/* Address spaces that a client makes, and cursors in them. */
#include <endian.h>
#include <stdlib.h>

#include "compat/cursor.h"
#include "compat/self.h"
#include "space/accessors.h"

/* Up to 1.6 a table ends after get_proc_name, perhaps at the end of a page. What follows may be
 * anything, but then the client is too old to make the one call that uses it. */
static void copy_accessors(unw_accessors_t *to, const unw_accessors_t *from)
{
    memcpy(to, from, offsetof(unw_accessors_t, get_elf_filename));
    uint64_t later = (uint64_t)from + offsetof(unw_accessors_t, get_elf_filename);
    if (later % PAGE_BYTES || usp_checked_probe(later))
        to->get_elf_filename = (__typeof__(to->get_elf_filename))peek(later);
}

unw_addr_space_t unw_create_addr_space(unw_accessors_t *accessors, int byte_order)
{
    if (!accessors || (byte_order && byte_order != __LITTLE_ENDIAN))
        return NULL;
    struct unw_addr_space *space = calloc(1, sizeof *space);
    /* Not cleared, so that only the few entries in use take memory. */
    struct witness *witnesses = malloc(SHAPE_OWNERS * sizeof *witnesses);
    if (!space || !witnesses) {
        free(space);
        free(witnesses);
        return NULL;
    }
    space->witnesses = witnesses;
    copy_accessors(&space->accessors, accessors);
    return space;
}
EXPORT_BOTH(create_addr_space);

void unw_destroy_addr_space(unw_addr_space_t space)
{
    if (!space || space == &usp_self_space)
        return;
    usp_cache_release(&space->shapes);
    usp_cache_release(&space->words);
    free(space->witnesses);
    free(space);
}
EXPORT_BOTH(destroy_addr_space);

int unw_init_remote(unw_cursor_t *cursor, unw_addr_space_t space, void *arg)
{
    if (space == &usp_self_space)
        return usp_cursor_start_local(cursor_of(cursor), arg, true);
    if (!space || !space->accessors.access_reg || !space->accessors.access_mem)
        return -UNW_EINVAL;
    client_space_visit(space);
    unw_word_t pc, sp;
    int result = space->accessors.access_reg(space, UNW_REG_IP, &pc, 0, arg);
    if (result >= 0)
        result = space->accessors.access_reg(space, UNW_REG_SP, &sp, 0, arg);
    if (result < 0)
        return result;
    usp_cursor_start(cursor_of(cursor), space, arg, &usp_accessors_ops, pc, sp);
    return 0;
}
EXPORT_BOTH(init_remote);

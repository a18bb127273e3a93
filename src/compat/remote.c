/* Address spaces that a client makes, and cursors in them. */
#include <endian.h>
#include <stdlib.h>
#include <unspool/libunwind-coredump.h>
#include <unspool/libunwind-ptrace.h>

#include "compat/client/accessors.h"
#include "compat/cursor.h"
#include "compat/self.h"
#include "compat/shelf.h"
#include "compat/target.h"

/* Whether a member is ours. A program may hold the address of a forwarder, or of its own PLT entry,
 * but the loader then gives us the same one. */
#define IS_OWN(accessors, name) \
    ((accessors)->name == _UPT_##name || (accessors)->name == _UCD_##name)

/* Up to 1.6 a table ends after get_proc_name, perhaps at the end of a page. What follows may be
 * anything, but then the client is too old to make the one call that uses it. We
 * would call ptrauth_insn_mask unasked, so that is never taken. */
static void copy_accessors(unw_accessors_t *to, const unw_accessors_t *from)
{
    memcpy(to, from, offsetof(unw_accessors_t, get_elf_filename));
    uint64_t later = (uint64_t)from + offsetof(unw_accessors_t, get_elf_filename);
    /* A program's copy of our own table is always that short. */
    if (IS_OWN(to, get_proc_name))
        to->get_elf_filename = _UPT_get_elf_filename;
    else if (later % PAGE_BYTES || usp_checked_probe(later))
        to->get_elf_filename = (__typeof__(to->get_elf_filename))peek(later);
}

unw_addr_space_t unw_create_addr_space(unw_accessors_t *accessors, int byte_order)
{
    if (!accessors || (byte_order && byte_order != __LITTLE_ENDIAN))
        return NULL;
    struct unw_addr_space *space = calloc(1, sizeof *space);
    struct witness *witnesses = calloc(SHAPE_OWNERS, sizeof *witnesses);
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
    usp_wordmap_release(&space->shapes);
    usp_wordmap_release(&space->words);
    usp_shelf_release(space->shelf);
    free(space->witnesses);
    free(space);
}
EXPORT_BOTH(destroy_addr_space);

static void adopt_target(struct cursor *cursor, struct target *target)
{
    const unw_accessors_t *accessors = &cursor->space->accessors;
    if (HOST_IS_LINKED && !accessors->ptrauth_insn_mask)
        cursor->walk.code_mask =
            target->pid ? host_code_mask() : space_code_mask(target->modules, cursor->walk.sp);
    /* Generated code is known to the general path alone. */
    if (accessors->get_dyn_info_list_addr && !IS_OWN(accessors, get_dyn_info_list_addr))
        return;
    usp_target_visit(target, cursor->space);
    target->owns_memory = IS_OWN(accessors, access_mem);
    cursor->walk.ops = &usp_target_ops;
    if (IS_OWN(accessors, get_proc_name))
        cursor->name = usp_target_name;
}

int unw_init_remote(unw_cursor_t *cursor, unw_addr_space_t space, void *arg)
{
    if (space == &usp_self_space)
        return usp_self_start(cursor_unsettled(cursor), arg, true);
    if (!space || !space->accessors.access_reg || !space->accessors.access_mem)
        return -UNW_EINVAL;
    unw_word_t pc, sp;
    int result = space->accessors.access_reg(space, HOST->pc, &pc, 0, arg);
    if (result >= 0)
        result = space->accessors.access_reg(space, UNW_REG_SP, &sp, 0, arg);
    if (result < 0)
        return result;
    usp_cursor_start(cursor_unsettled(cursor), space, arg, &usp_accessors_ops, pc, sp);
    if (IS_OWN(&space->accessors, find_proc_info))
        adopt_target(cursor_of(cursor), arg);
    return 0;
}
EXPORT_BOTH(init_remote);

/* Starting a cursor, and moving it. */
#include "compat/cursor.h"

#include "compat/client/accessors.h"
#include "compat/self.h"
#include "local/loader.h"
#include "local/trace.h"

void usp_cursor_start(struct cursor *cursor, unw_addr_space_t space, void *arg,
                      const struct walk_ops *ops, uint64_t pc, uint64_t sp)
{
    usp_walk_start(&cursor->walk, ops, pc, sp, true);
    cursor->kind = CURSOR_CLIENT;
    cursor->space = space;
    cursor->arg = arg;
    cursor->name = NULL;
    cursor->diverted.site = 0;
}

static NOINLINE void start_customised(struct cursor *cursor, unw_context_t *context)
{
    if (usp_self_is_overridden()) {
        uint8_t flags = cursor->walk.flags;
        usp_cursor_start(cursor, &usp_self_space, context, &usp_accessors_ops, cursor->walk.pc,
                         cursor->walk.sp);
        cursor->walk.flags = flags;
    } else if (usp_self_settings.iterate) {
        cursor->kind = CURSOR_ITERATING;
    }
}

int usp_cursor_start_local(struct cursor *cursor, unw_context_t *context, bool is_exact)
{
    if (unlikely(!context))
        return -UNW_EINVAL;
    usp_local_start(&cursor->walk, context, is_exact);
    cursor->kind = CURSOR_LOCAL;
    cursor->space = &usp_self_space;
    cursor->arg = context;
    cursor->name = NULL;
    cursor->diverted.site = 0;
    if (unlikely(usp_self_settings.may_be_customised))
        start_customised(cursor, context);
    return 0;
}

int unw_init_local(unw_cursor_t *cursor, unw_context_t *context)
{
    return usp_cursor_start_local(cursor_of(cursor), context, false);
}
EXPORT_BOTH(init_local);

int unw_init_local2(unw_cursor_t *cursor, unw_context_t *context, int flag)
{
    if (flag != 0 && flag != UNW_INIT_SIGNAL_FRAME)
        return -UNW_EINVAL;
    return usp_cursor_start_local(cursor_of(cursor), context, flag);
}
EXPORT_BOTH(init_local2);

int usp_cursor_stepped(struct cursor *cursor, enum unspool_end end, int error)
{
    if (!end)
        return 1;
    if (end == UNSPOOL_END_ROOT) {
        cursor->kind |= CURSOR_SPENT;
        cursor->walk.pc = cursor->walk.flags = 0;
        return 0;
    }
    if (end == UNSPOOL_END_NO_INFO)
        return 0;
    if (error)
        return error;
    switch (end) {
    case UNSPOOL_END_BAD_ADDRESS: /* many runtimes end their stacks with a null */
        return 0;
    case UNSPOOL_END_LOOP:
        return -UNW_EBADFRAME;
    case UNSPOOL_END_BAD_INFO:
        return -UNW_EINVAL;
    case UNSPOOL_END_NO_REGISTER:
        return -UNW_EBADREG;
    case UNSPOOL_END_NO_FILE:
        return -UNW_ENOINFO;
    default:
        return -UNW_EUNSPEC;
    }
}

enum unspool_end usp_cursor_describe(struct cursor *cursor, struct client *client, uint64_t address,
                                     struct code_info *info)
{
    if (cursor->kind & CURSOR_CLIENT)
        return cursor->walk.ops->describe(&cursor->walk, address, info);
    return usp_self_finder.describe(&usp_self_finder, client, address, info);
}

static NOINLINE int step_client(struct cursor *cursor)
{
    struct client client;
    enum unspool_end end = usp_walk_step(cursor_enter(cursor, &client));
    client_end(&client);
    return likely(!end) ? 1 : usp_cursor_stepped(cursor, end, client.error);
}

/* Not inlined, so that the FDE and the row are off the stack when the usual step runs. */
static NOINLINE bool step_listed(struct walk *walk, enum unspool_end *end)
{
    struct loaded module;
    struct dwarf_fde fde;
    struct dwarf_row row;
    if (usp_loader_find(walk_site(walk), &module) || !usp_self_iterate(walk_site(walk), &fde))
        return false;
    *end = usp_dwarf_row(&fde, walk_site(walk), &row) ? usp_walk_step_row(walk, &row, 0)
                                                      : UNSPOOL_END_BAD_INFO;
    return true;
}

static NOINLINE int step_iterating(struct cursor *cursor)
{
    enum unspool_end end;
    if (!step_listed(&cursor->walk, &end))
        end = usp_local_step(&cursor->walk);
    return usp_cursor_stepped(cursor, end, 0);
}

int unw_step(unw_cursor_t *opaque)
{
    struct cursor *cursor = cursor_of(opaque);
    if (likely(cursor->kind == CURSOR_LOCAL)) {
        enum unspool_end end = usp_local_step(&cursor->walk);
        return likely(!end) ? 1 : usp_cursor_stepped(cursor, end, 0);
    }
    if (cursor->kind == CURSOR_CLIENT)
        return step_client(cursor);
    return cursor->kind == CURSOR_ITERATING ? step_iterating(cursor) : 0;
}
EXPORT_BOTH(step);

int unw_is_signal_frame(unw_cursor_t *cursor)
{
    return cursor_is_interrupted(cursor_of(cursor));
}
EXPORT_BOTH(is_signal_frame);

/* Starting a cursor, and moving it. */
#include "compat/cursor.h"

#include "compat/local_finder.h"
#include "local/host.h"
#include "local/loader.h"
#include "local/trace.h"

/* The target may have run elsewhere. Unless the client says, its addresses are taken to be as wide
 * as ours, up to the usual 48 bits, or else as its stack shows. The pc may be wild. */
static uint64_t find_code_mask(unw_addr_space_t space, void *arg, uint64_t sp)
{
    if (space->accessors.ptrauth_insn_mask)
        return code_mask_under(space->accessors.ptrauth_insn_mask(space, arg));
    uint64_t own = host_code_mask(), usual = code_mask_for(1ULL << 47 | sp);
    return host_untagged(sp) > own ? usual : usual & own;
}

void usp_cursor_start(struct cursor *cursor, unw_addr_space_t space, void *arg,
                      const struct walk_ops *ops, uint64_t pc, uint64_t sp)
{
    usp_walk_start(&cursor->walk, HOST, ops, pc, sp, true);
    if (HOST_IS_LINKED)
        cursor->walk.code_mask = find_code_mask(space, arg, sp);
    cursor->kind = CURSOR_CLIENT;
    cursor->space = space;
    cursor->arg = arg;
    cursor->name = NULL;
    cursor->diverted.site = cursor->deferred.count = 0;
}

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
    deferred_settle(&cursor->walk, &cursor->deferred);
    if (!step_listed(&cursor->walk, &end))
        end = usp_local_step(&cursor->walk, &cursor->deferred);
    return usp_cursor_stepped(cursor, end, 0);
}

static NOINLINE int step(struct cursor *cursor)
{
    if (likely(cursor->kind == CURSOR_LOCAL)) {
        enum unspool_end end = usp_local_step(&cursor->walk, &cursor->deferred);
        return likely(!end) ? 1 : usp_cursor_stepped(cursor, end, 0);
    }
    if (cursor->kind == CURSOR_CLIENT)
        return step_client(cursor);
    return cursor->kind == CURSOR_ITERATING ? step_iterating(cursor) : 0;
}

int unw_step(unw_cursor_t *opaque)
{
    struct cursor *cursor = cursor_unsettled(opaque);
    if (likely(cursor->kind == CURSOR_LOCAL &&
               local_step_quickly(&cursor->walk, &cursor->deferred)))
        return 1;
    return step(cursor);
}
EXPORT_BOTH(step);

int unw_is_signal_frame(unw_cursor_t *cursor)
{
    return cursor_is_interrupted(cursor_unsettled(cursor));
}
EXPORT_BOTH(is_signal_frame);

static NOINLINE int read_through_client(struct cursor *cursor, unsigned reg, uint64_t *value)
{
    struct client client;
    enum unspool_end end = usp_walk_reg(cursor_enter(cursor, &client), reg, value);
    if (!end)
        return 0;
    return client.error                     ? client.error
           : end == UNSPOOL_END_NO_REGISTER ? -UNW_EBADREG
                                            : -UNW_EUNSPEC;
}

int usp_cursor_reg(struct cursor *cursor, unsigned reg, uint64_t *value)
{
    /* Clients read every register of every frame, and give up at the first failure. */
    if (cursor->walk.homes[reg] == HOME_LOST) {
        *value = 0;
        return 0;
    }
    if (cursor->kind & CURSOR_CLIENT)
        return read_through_client(cursor, reg, value);
    return usp_walk_reg(&cursor->walk, reg, value) ? -UNW_EUNSPEC : 0;
}

/* A landing pad expects the arguments that were pushed for the call to be gone. */
static NOINLINE uint64_t pushed_arguments(struct cursor *cursor)
{
    uint64_t site = cursor->diverted.site;
    if (!site || cursor->diverted.sp != cursor->walk.sp)
        return 0;
    struct client client;
    struct code_info info;
    struct dwarf_row row;
    cursor_enter(cursor, &client);
    bool is_known = !usp_cursor_describe(cursor, &client, site, &info) &&
                    usp_dwarf_row(&info.fde, site - info.bias, &row);
    client_end(&client);
    return is_known ? row.args_size : 0;
}

int usp_cursor_resumed_regs(struct cursor *cursor, uint64_t values[REGISTERS_MAX])
{
    for (unsigned reg = 0; reg < HOST->register_count; reg++) {
        values[reg] = 0;
        int error = usp_cursor_reg(cursor, reg, &values[reg]);
        if (error && reg < HOST->pc)
            return error;
    }
    values[HOST->pc] = cursor->walk.pc;
    values[UNW_REG_SP] = cursor->walk.sp + pushed_arguments(cursor);
    return 0;
}

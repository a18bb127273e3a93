/* What the unwind tables say of a procedure: its range, its handler and its rows. */
#include "common/checkers.h"
#include "compat/client/dyn_info.h"
#include "compat/self.h"

static NOINLINE int find_listed(unw_addr_space_t space, uint64_t ip, unw_proc_info_t *info,
                                void *arg)
{
    struct client client;
    struct dyn_info dynamic;
    client_begin(&client, space, arg);
    int result = usp_dyn_info_find(&client, ip, &dynamic);
    if (!result)
        result = usp_dyn_info_search(&client, &dynamic, ip, info, false);
    client_end(&client);
    return result;
}

static int find(unw_addr_space_t space, uint64_t ip, unw_proc_info_t *info, void *arg)
{
    MUTE_SANITIZERS();
    int result = space == &usp_self_space ? -UNW_ENOINFO : find_listed(space, ip, info, arg);
    if (result == -UNW_ENOINFO && space->accessors.find_proc_info)
        result = space->accessors.find_proc_info(space, ip, info, 0, arg);
    note_result(info, sizeof *info);
    return result;
}

/* It never fails: clients stop their walk at an error, although a step may well succeed. */
int unw_get_proc_info(unw_cursor_t *opaque, unw_proc_info_t *info)
{
    struct cursor *cursor = cursor_of(opaque);
    *info = (unw_proc_info_t){.format = UNW_INFO_FORMAT_TABLE};
    if (find(cursor->space, walk_site(&cursor->walk), info, cursor->arg) < 0)
        *info = (unw_proc_info_t){.start_ip = cursor->walk.pc, .end_ip = cursor->walk.pc + 1};
    return 0;
}
EXPORT_BOTH(get_proc_info);

int unw_get_proc_info_by_ip(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *info, void *arg)
{
    return find(space, ip, info, arg);
}
EXPORT_BOTH(get_proc_info_by_ip);

int unw_get_proc_info_in_range(unw_word_t start_ip, unw_word_t end_ip, unw_word_t eh_frame_hdr,
                               unw_word_t eh_frame_hdr_size, unw_word_t exidx,
                               unw_word_t exidx_size, unw_addr_space_t space, unw_word_t ip,
                               unw_proc_info_t *info, int need_unwind_info, void *arg)
{
    (void)eh_frame_hdr_size, (void)exidx, (void)exidx_size;
    if (!eh_frame_hdr || ip < start_ip || ip >= end_ip)
        return -UNW_ENOINFO;
    struct client client;
    struct dyn_info dynamic = {.start = start_ip, .end = end_ip};
    client_begin(&client, space, arg);
    int result =
        usp_dyn_info_search_hdr(&client, &dynamic, eh_frame_hdr, ip, info, need_unwind_info);
    client_end(&client);
    return result;
}
EXPORT_BOTH(get_proc_info_in_range);

/* perf declares this itself, so a declaration in our header could only conflict. */
EXPORT int UNW_ARCH_OBJ(dwarf_search_unwind_table)(unw_addr_space_t space, unw_word_t ip,
                                                   unw_dyn_info_t *table, unw_proc_info_t *info,
                                                   int need_unwind_info, void *arg);
int UNW_ARCH_OBJ(dwarf_search_unwind_table)(unw_addr_space_t space, unw_word_t ip,
                                            unw_dyn_info_t *table, unw_proc_info_t *info,
                                            int need_unwind_info, void *arg)
{
    struct client client;
    struct dyn_info dynamic = usp_dyn_info_decode(table);
    client_begin(&client, space, arg);
    int result = usp_dyn_info_search(&client, &dynamic, ip, info, need_unwind_info);
    client_end(&client);
    return result;
}
EXPORT_BOTH(dwarf_search_unwind_table);

/* ---- Rows ---- */

/* It holds no pointer, so it lasts for as long as the code does. */
union state {
    struct {
        shape_t shapes[2]; /* at a return address, and at an exact one */
        uint64_t address;  /* in the row, for one that fits no shape */
    };
    uint8_t size_in_libunwind[184];
};

static shape_t shape_of_row(const struct arch *arch, const struct dwarf_row *row, bool is_exact)
{
    /* An expression may depend on the pc, which varies within the row. */
    return row->cfa.kind == RULE_VAL_EXPRESSION ? shape_make(SHAPE_GENERAL, 0)
                                                : arch->reduce(row, row->start, is_exact);
}

static int iterate_rows(const struct arch *arch, const struct code_info *info,
                        unw_reg_states_callback callback, void *token)
{
    struct dwarf_row row;
    for (uint64_t address = info->fde.start; address < info->fde.end; address = row.end) {
        if (!usp_dwarf_row(&info->fde, address, &row) || row.end <= address)
            return -UNW_EINVAL;
        union state state = {.size_in_libunwind = {0}};
        state.shapes[false] = shape_of_row(arch, &row, false);
        state.shapes[true] = shape_of_row(arch, &row, true);
        state.address = address + info->bias;
        int result = callback(token, &state, sizeof state, state.address,
                              MIN(row.end, info->fde.end) + info->bias);
        if (result < 0)
            return result;
    }
    return 0;
}

int unw_reg_states_iterate(unw_cursor_t *opaque, unw_reg_states_callback callback, void *token)
{
    struct cursor *cursor = cursor_of(opaque);
    struct client client;
    struct code_info info;
    struct walk *walk = cursor_enter(cursor, &client);
    enum unspool_end end = usp_cursor_describe(cursor, &client, walk_site(walk), &info);
    int result = !end ? iterate_rows(walk->arch, &info, callback, token) : client.error;
    client_end(&client);
    return end && !result ? -UNW_ENOINFO : result;
}
EXPORT_BOTH(reg_states_iterate);

static NOINLINE enum unspool_end step_by_row(struct cursor *cursor, struct client *client,
                                             uint64_t address)
{
    struct code_info info;
    struct dwarf_row row;
    enum unspool_end end = usp_cursor_describe(cursor, client, address, &info);
    if (end)
        return end;
    return usp_dwarf_row(&info.fde, address - info.bias, &row)
               ? usp_walk_step_row(&cursor->walk, &row, info.bias)
               : UNSPOOL_END_BAD_INFO;
}

int unw_apply_reg_state(unw_cursor_t *opaque, void *copy)
{
    struct cursor *cursor = cursor_of(opaque);
    if (cursor->kind & CURSOR_SPENT)
        return 0;
    union state state;
    memcpy(&state, copy, sizeof state);
    struct client client;
    struct walk *walk = cursor_enter(cursor, &client);
    shape_t shape = state.shapes[!!(walk->flags & UNSPOOL_FRAME_EXACT)];
    enum unspool_end end = shape_kind(shape) == SHAPE_GENERAL
                               ? step_by_row(cursor, &client, state.address)
                               : usp_walk_step_shape(walk, shape);
    client_end(&client);
    return usp_cursor_stepped(cursor, end, client.error);
}
EXPORT_BOTH(apply_reg_state);

int unw_is_plt_entry(unw_cursor_t *opaque)
{
    struct cursor *cursor = cursor_of(opaque);
    struct client client;
    uint8_t bytes[16];
    struct walk *walk = cursor_enter(cursor, &client);
    struct span code = {bytes, walk->ops->read_code(walk, walk->pc, bytes, sizeof bytes), walk->pc};
    return walk->arch->plt.starts(code);
}
EXPORT_BOTH(is_plt_entry);

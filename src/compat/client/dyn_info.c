#include "compat/client/dyn_info.h"

#include "dwarf/hdr.h"

/* Before 1.6 and after 1.8 there is no load_offset, so the union comes a word earlier. Our segbase
 * and table_len are then a length and an address, and a length is the smaller, and never 0. */
static bool is_short_table(const unw_dyn_info_t *info)
{
    return info->u.rti.segbase && info->u.rti.segbase < info->u.rti.table_len;
}

struct dyn_info usp_dyn_info_decode(const unw_dyn_info_t *info)
{
    struct dyn_info dynamic = {
        .start = info->start_ip, .end = info->end_ip, .gp = info->gp, .format = info->format};
    if (dyn_info_is_table(info->format)) {
        const char *rest = (const char *)&info->u + (is_short_table(info) ? 0 : sizeof(uint64_t));
        memcpy(&dynamic.table, rest, sizeof dynamic.table);
    } else if (info->format == UNW_INFO_FORMAT_DYNAMIC) {
        dynamic.procedure.name = info->u.pi.name_ptr;
        dynamic.procedure.handler = info->u.pi.handler;
    }
    return dynamic;
}

static int read_error(const struct client *client)
{
    return client->error ? client->error : -UNW_EUNSPEC;
}

static bool copy_all(struct client *client, uint64_t address, void *buffer, size_t size)
{
    return usp_client_copy(client, address, buffer, size) == size;
}

int usp_dyn_info_find(struct client *client, uint64_t ip, struct dyn_info *dynamic)
{
    struct unw_addr_space *space = client->space;
    unw_word_t list = 0;
    if (!space->accessors.get_dyn_info_list_addr ||
        space->accessors.get_dyn_info_list_addr(space, &list, client->arg) < 0 || !list)
        return -UNW_ENOINFO;
    /* Its first word holds the generation, which each change moves on. */
    usp_client_choose_owner(client, list);

    uint64_t link = list + offsetof(unw_dyn_info_list_t, first), node, passed = 0;
    for (uint64_t i = 1; copy_all(client, link, &node, sizeof node) && node && node != passed;
         i++) {
        if (!(i & (i - 1))) /* a damaged list may be a ring, which Brent's method finds */
            passed = node;
        uint64_t range[2];
        if (!copy_all(client, node + offsetof(unw_dyn_info_t, start_ip), range, sizeof range))
            break;
        if (range[0] <= ip && ip < range[1]) {
            unw_dyn_info_t info = {0};
            if (usp_client_copy(client, node, &info, sizeof info) < DYN_INFO_BYTES_MIN)
                break;
            *dynamic = usp_dyn_info_decode(&info);
            return 0;
        }
        link = node + offsetof(unw_dyn_info_t, next);
    }
    client->owner = OWNER_NONE;
    client->error = 0;
    return -UNW_ENOINFO;
}

int usp_dyn_info_name(struct client *client, const struct dyn_info *dynamic, uint64_t ip,
                      char *name, size_t size, unw_word_t *offset)
{
    if (!dynamic->procedure.name)
        return -UNW_ENOINFO;
    if (offset)
        *offset = ip - dynamic->start;
    for (size_t i = 0; i < size; i++) {
        if (!usp_client_copy(client, dynamic->procedure.name + i, &name[i], 1)) {
            name[0] = '\0';
            return -UNW_ENOINFO;
        }
        if (!name[i])
            return 0;
    }
    if (size)
        name[size - 1] = '\0';
    return -UNW_ENOMEM;
}

/* ---- Tables ---- */

static size_t read_table(void *client, uint64_t address, void *buffer, size_t size)
{
    return usp_client_copy(client, address, buffer, size);
}

static int fetch_fde(struct client *client, uint64_t address, uint64_t gp, struct dwarf_fde *fde)
{
    enum unspool_end end = usp_client_fetch_fde(client, address, gp, fde);
    return !end ? 0 : end == UNSPOOL_END_BAD_INFO ? -UNW_EINVAL : read_error(client);
}

static int table_find(const struct dwarf_hdr *table, uint64_t gp, uint64_t ip,
                      struct dwarf_fde *fde)
{
    struct client *client = table->arg;
    size_t number;
    struct pair entry;
    if (!usp_dwarf_hdr_search(table, ip, &number, &entry))
        return read_error(client);
    int error = entry.key <= ip ? fetch_fde(client, entry.value, gp, fde) : -UNW_ENOINFO;
    return error || (fde->start <= ip && ip < fde->end) ? error : -UNW_ENOINFO;
}

/* After fork and exec, perf points to the table in the parent's copy of a library, with the range
 * of the child's. If the table's functions fill as many pages as that range has, only one distance
 * between the copies is possible, and the code must read the same in both. Returns it, or 0. */
static uint64_t table_displacement(const struct dwarf_hdr *table, const struct dyn_info *range,
                                   uint64_t ip)
{
    struct client *client = table->arg;
    struct pair lowest, highest;
    struct dwarf_fde last;
    uint64_t ends = range->start | range->end;
    if (ip < range->start || ip >= range->end || ends % PAGE_BYTES ||
        !usp_dwarf_hdr_entry(table, 0, &lowest) ||
        !usp_dwarf_hdr_entry(table, table->count - 1, &highest) ||
        fetch_fde(client, highest.value, range->gp, &last))
        return 0;
    uint64_t word = ip & -(uint64_t)sizeof word, here, there;
    for (uint64_t page = PAGE_BYTES; page <= PAGE_BYTES_MAX && !(ends % page); page *= 4) {
        uint64_t start = lowest.key & -page, distance = range->start - start;
        if (distance && round_up(last.end, page) - start == range->end - range->start &&
            client_word(client, word, &here) && client_word(client, word - distance, &there) &&
            here == there)
            return distance;
    }
    return 0;
}

static void mark_answer(unw_proc_info_t *info, int kind, void *unwind_info)
{
    info->flags = 0;
    info->format = UNW_INFO_FORMAT_TABLE;
    info->unwind_info_size = kind;
    info->unwind_info = unwind_info;
}

static void fill_answer(unw_proc_info_t *info, const struct dwarf_fde *fde, uint64_t bias)
{
    info->start_ip = fde->start + bias;
    info->end_ip = fde->end + bias;
    info->lsda = fde->lsda ? fde->lsda + bias : 0;
    info->handler = fde->personality ? fde->personality + bias : 0;
}

static void follow_pointer(struct client *client, bool is_indirect, unw_word_t *pointer)
{
    if (is_indirect && *pointer && !client_word(client, *pointer, pointer))
        *pointer = 0;
}

static int search_table(const struct dwarf_hdr *table, const struct dyn_info *dynamic, uint64_t ip,
                        unw_proc_info_t *info, bool is_for_step)
{
    struct client *client = table->arg;
    if (!table->count)
        return -UNW_ENOINFO;
    /* Where the last function starts differs between almost any two modules. */
    if (client->owner == OWNER_NONE)
        usp_client_choose_owner(client,
                                table->table.address +
                                    (table->count - 1) * usp_dwarf_hdr_entry_size(table->encoding));

    struct dwarf_fde fde;
    uint64_t bias = 0;
    int error = table_find(table, dynamic->gp, ip, &fde);
    if (error == -UNW_ENOINFO && (bias = table_displacement(table, dynamic, ip)))
        error = table_find(table, dynamic->gp, ip - bias, &fde);
    if (is_for_step)
        mark_answer(info, ANSWER_FDE + (int)client->owner,
                    error ? NULL : (void *)fde.fde_record.address);
    if (error)
        return error;
    fill_answer(info, &fde, bias);
    follow_pointer(client, fde.lsda_is_indirect, &info->lsda);
    follow_pointer(client, fde.personality_is_indirect, &info->handler);
    info->gp = dynamic->gp;
    return 0;
}

int usp_dyn_info_search(struct client *client, const struct dyn_info *dynamic, uint64_t ip,
                        unw_proc_info_t *info, bool is_for_step)
{
    if (dynamic->format == UNW_INFO_FORMAT_DYNAMIC) {
        *info = dyn_info_procedure(dynamic);
        return 0;
    }
    if (!dyn_info_is_table(dynamic->format))
        return -UNW_ENOINFO;
    bool is_wide = dynamic->format == UNW_INFO_FORMAT_REMOTE_TABLE_64;
    const struct dwarf_hdr table = {
        .code_base =
            dynamic->format == UNW_INFO_FORMAT_IP_OFFSET ? dynamic->start : dynamic->table.base,
        .fde_base = dynamic->table.base,
        .table.address = dynamic->table.address,
        .count = dynamic->table.words >> is_wide,
        .encoding = DW_EH_PE_datarel | (is_wide ? DW_EH_PE_sdata8 : DW_EH_PE_sdata4),
        .read = read_table,
        .arg = client,
    };
    return search_table(&table, dynamic, ip, info, is_for_step);
}

int usp_dyn_info_search_hdr(struct client *client, const struct dyn_info *range, uint64_t hdr,
                            uint64_t ip, unw_proc_info_t *info, bool is_for_step)
{
    struct dwarf_hdr table;
    enum unspool_end end = usp_dwarf_hdr_open(&table, read_table, client, hdr, UINT64_MAX);
    if (end)
        return end == UNSPOOL_END_BAD_INFO ? -UNW_EBADVERSION : read_error(client);
    return search_table(&table, range, ip, info, is_for_step);
}

int usp_finder_search(struct finder *finder, uint64_t ip, unw_proc_info_t *info, bool is_for_step)
{
    struct code_info code;
    enum unspool_end end = finder->describe(finder, NULL, ip, &code);
    if (is_for_step)
        mark_answer(info, ANSWER_FINDER, finder);
    if (end)
        return end == UNSPOOL_END_BAD_INFO ? -UNW_EINVAL : -UNW_ENOINFO;
    fill_answer(info, &code.fde, code.bias);
    if (code.fde.lsda_is_indirect && info->lsda)
        info->lsda = finder->pointer(finder, info->lsda);
    if (code.fde.personality_is_indirect && info->handler)
        info->handler = finder->pointer(finder, info->handler);
    info->gp = finder->gp(finder, ip);
    return 0;
}

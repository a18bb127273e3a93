#include "compat/client/accessors.h"

#include "compat/client/dyn_info.h"
#include "walk/resolve.h"

enum unspool_end usp_accessors_read(struct walk *walk, uint64_t address, uint64_t *word)
{
    return client_word(walk->space, address, word) ? END_NONE : UNSPOOL_END_UNREADABLE;
}

enum unspool_end usp_accessors_read_origin(struct walk *walk, unsigned reg, uint64_t *value)
{
    struct client *client = walk->space;
    /* No stack depends on the vector registers, and clients' accessors for them are often stubs. */
    if (reg >= COLUMN_VECTORS)
        return UNSPOOL_END_NO_REGISTER;
    int result = client->space->accessors.access_reg(client->space, (int)dwarf_number(reg), value,
                                                     0, client->arg);
    if (result >= 0)
        return END_NONE;
    client->error = result;
    return UNSPOOL_END_NO_REGISTER;
}

/* Code is not remembered: a guess is made once, and its shape is. */
static size_t read_code(struct walk *walk, uint64_t address, void *buffer, size_t size)
{
    struct client *client = walk->space;
    unsigned owner = client->owner;
    client->owner = OWNER_NONE;
    size = usp_client_copy(client, address, buffer, size);
    client->owner = owner;
    client->error = 0;
    return size;
}

/* The client's own find_proc_info may hand back a description in place of searching it. */
static int search_supplied(struct client *client, uint64_t address, unw_proc_info_t *answer)
{
    struct unw_addr_space *space = client->space;
    struct dyn_info dynamic = usp_dyn_info_decode(answer->unwind_info);
    if (space->accessors.put_unwind_info)
        space->accessors.put_unwind_info(space, answer, client->arg);
    return usp_dyn_info_search(client, &dynamic, address, answer, true);
}

static int ask_client(struct client *client, uint64_t address, unw_proc_info_t *answer)
{
    struct unw_addr_space *space = client->space;
    struct dyn_info dynamic;
    client->owner = OWNER_NONE;
    client->error = 0;
    if (!usp_dyn_info_find(client, address, &dynamic))
        return usp_dyn_info_search(client, &dynamic, address, answer, true);
    if (!space->accessors.find_proc_info)
        return -UNW_ENOINFO;
    int result = space->accessors.find_proc_info(space, address, answer, 1, client->arg);
    if (result >= 0 && answer->format == UNW_INFO_FORMAT_DYNAMIC && answer->unwind_info)
        return search_supplied(client, address, answer);
    return result;
}

static enum unspool_end ask_finder(struct client *client, struct finder *finder, uint64_t address,
                                   struct code_info *info)
{
    uint64_t witness = finder->witness(finder, address);
    if (witness)
        usp_client_choose_owner(client, witness);
    return finder->describe(finder, client, address, info);
}

/* *where is set if the FDE can be fetched from that address again, as it stands. */
static enum unspool_end find_code(struct client *client, uint64_t address, struct code_info *info,
                                  uint64_t *where)
{
    unw_proc_info_t answer = {0};
    info->place = CODE_GENERATED;
    info->bias = info->entry = info->text = 0;
    int result = ask_client(client, address, &answer);
    if (result < 0 && result != -UNW_ENOINFO) {
        client->error = result;
        return UNSPOOL_END_BAD_ADDRESS;
    }

    int kind = answer.unwind_info_size & ~ANSWER_OWNER_MASK;
    if (kind == ANSWER_FINDER)
        return ask_finder(client, answer.unwind_info, address, info);
    if (kind != ANSWER_FDE)
        return UNSPOOL_END_NO_INFO;
    info->place = CODE_MODULE;
    if (client->space->is_caching)
        client->owner = MIN(answer.unwind_info_size & ANSWER_OWNER_MASK, OWNER_NONE);
    if (result < 0 || !answer.unwind_info)
        return UNSPOOL_END_NO_INFO;

    enum unspool_end end =
        usp_client_fetch_fde(client, (uint64_t)answer.unwind_info, answer.gp, &info->fde);
    if (end) {
        client->owner = OWNER_NONE;
        return end;
    }
    info->bias = answer.start_ip - info->fde.start;
    if (!info->bias)
        *where = (uint64_t)answer.unwind_info;
    return answer.start_ip <= address && address - info->bias < info->fde.end
               ? END_NONE
               : UNSPOOL_END_BAD_INFO;
}

/* walk->confirmed lists the owners that this walk has checked, the latest used first. */
static void note_confirmed(struct walk *walk, uint16_t owner)
{
    uint16_t moving = owner;
    for (size_t i = 0; i < COUNT_OF(walk->confirmed); i++) {
        uint16_t next = walk->confirmed[i];
        walk->confirmed[i] = moving;
        moving = next;
        if (next == owner)
            break;
    }
}

static NOINLINE bool confirm(struct walk *walk, unsigned owner)
{
    bool is_known = !owner;
    for (size_t i = 0; i < COUNT_OF(walk->confirmed); i++)
        is_known |= walk->confirmed[i] == owner;
    if (!is_known && !usp_client_confirm_owner(walk->space, owner))
        return false;
    note_confirmed(walk, owner);
    return true;
}

/* A shape, or under CACHE_KEY_EXTRA an FDE's address. Returns its owner, or OWNER_NONE. */
static ALWAYS_INLINE unsigned recall(struct walk *walk, uint64_t address, uint64_t flags,
                                     uint64_t *value)
{
    struct client *client = walk->space;
    if (unlikely(!cache_admits(address) ||
                 !usp_wordmap_find(&client->space->shapes, address | flags, value)))
        return OWNER_NONE;
    unsigned owner = shape_owner(*value);
    *value &= (1ULL << SHAPE_OWNER_SHIFT) - 1;
    return likely(owner == walk->confirmed[0]) || confirm(walk, owner) ? owner : OWNER_NONE;
}

/* As find_code, from the FDE that was remembered under `key`. */
static bool recall_code(struct walk *walk, uint64_t key, uint64_t address, struct code_info *info,
                        uint64_t *where)
{
    struct client *client = walk->space;
    client->owner = recall(walk, key, CACHE_KEY_EXTRA, where);
    info->place = CODE_MODULE;
    info->bias = info->entry = info->text = 0;
    if (client->owner != OWNER_NONE && !usp_client_fetch_fde(client, *where, 0, &info->fde) &&
        info->fde.start <= address && address < info->fde.end)
        return true;
    *where = 0;
    return false;
}

/* Samples fall all over a hot function, so its FDE is remembered for the addresses around each. */
static uint64_t neighbourhood(uint64_t address)
{
    return address | 0x1ff;
}

static NOINLINE shape_t resolve(struct walk *walk, uint64_t pc, bool is_exact)
{
    struct client *client = walk->space;
    struct wordmap *shapes = &client->space->shapes;
    uint64_t generation = wordmap_generation(shapes), site = pc - !is_exact, where = 0;
    struct code_info info;
    client->error = 0;
    bool is_near = recall_code(walk, neighbourhood(site), site, &info, &where);
    enum unspool_end found = is_near ? END_NONE : find_code(client, site, &info, &where);
    uint64_t owner = client->owner;
    shape_t shape = usp_resolve_described(walk, pc, is_exact, found, &info);
    if (owner == OWNER_NONE || client->error || !cache_admits(pc))
        return shape;
    usp_wordmap_put(shapes, generation, cache_key(pc, is_exact),
                    shape | owner << SHAPE_OWNER_SHIFT);
    if (cache_admits(site) && cache_admits(where)) {
        where |= owner << SHAPE_OWNER_SHIFT;
        if (shape_kind(shape) == SHAPE_GENERAL)
            usp_wordmap_put(shapes, generation, site | CACHE_KEY_EXTRA, where);
        if (!is_near)
            usp_wordmap_put(shapes, generation, neighbourhood(site) | CACHE_KEY_EXTRA, where);
    }
    note_confirmed(walk, owner);
    return shape;
}

static shape_t find_shape(struct walk *walk, uint64_t pc, bool is_exact)
{
    shape_t shape;
    return recall(walk, pc, cache_key(0, is_exact), &shape) != OWNER_NONE
               ? shape
               : resolve(walk, pc, is_exact);
}

static enum unspool_end describe(struct walk *walk, uint64_t address, struct code_info *info)
{
    uint64_t where;
    return recall_code(walk, address, address, info, &where)
               ? END_NONE
               : find_code(walk->space, address, info, &where);
}

const struct walk_ops usp_accessors_ops = {
    .read = usp_accessors_read,
    .read_origin = usp_accessors_read_origin,
    .read_code = read_code,
    .describe = describe,
    .shape = find_shape,
};

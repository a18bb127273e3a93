/* One writer at a time changes a place, between two additions to its version. A reader believes
 * what it read only if the version was even and stayed so. Since a reader may still be in a table
 * that has been dropped, its memory is given back but stays mapped. */
#include "local/prepared.h"

#include <errno.h>
#include <link.h>

#include "common/checkers.h"
#include "common/cold.h"
#include "common/lock.h"
#include "local/host.h"
#include "local/loader.h"
#include "local/loader_counts.h"
#include "local/module_slots.h"
#include "local/shapes.h"
#include "local/unindexed.h"

/* Accesses are sequentially consistent. */
struct place {
    _Alignas(64) _Atomic uint64_t start, size; /* the size is 0 in a free place */
    const uint32_t *_Atomic index;
    _Atomic uint64_t flushes;      /* before the table was begun */
    _Atomic uint64_t loader_state; /* in which its module was last seen loaded */
    _Atomic uint32_t version;
    _Atomic uint16_t owner; /* 0 for a permanent module; OWNER_FDE if only the state can vouch */
    bool is_listed;         /* this and the next are the writer's alone */
    struct pages memory;
};

HOT_DATA _Atomic uint32_t usp_prepared_used;
static HOT_DATA _Atomic uint64_t flushes;
static _Atomic size_t bytes;
static struct place places[MODULE_SLOTS];
HOT_DATA const void *usp_prepared_places = places;

static NOINLINE bool is_still_loaded(const struct place *place, uint64_t address)
{
    unsigned owner = place->owner;
    return (loader_is_counted() && place->loader_state == loader_state()) ||
           (owner <= OWNER_MODULE_MAX &&
            usp_module_slots_is_owner(owner, usp_loader_base(address)));
}

/* `address` lies in the table's code, and in some module that is loaded. */
static ALWAYS_INLINE bool is_current(const struct place *place, uint64_t address)
{
    return place->flushes == flushes && (likely(!place->owner) || is_still_loaded(place, address));
}

static ALWAYS_INLINE struct place *find(uint64_t address, struct rule_table *table,
                                        uint32_t *version)
{
    for (struct place *place = places, *end = places + usp_prepared_used; place < end; place++) {
        *version = place->version;
        *table = (struct rule_table){place->start, place->size, place->index};
        if (address - table->start < table->size && !(*version % 2) && is_current(place, address) &&
            place->version == *version)
            return place;
    }
    return NULL;
}

SAMPLE_PATH bool usp_prepared_shape(uint64_t pc, bool is_exact, shape_t *shape)
{
    struct rule_table table;
    uint32_t version;
    const struct place *place = find(pc - !is_exact, &table, &version);
    if (!place)
        return false;
    rule_t rule = rule_table_find(table, pc, is_exact);
    *shape = shape_owned_by(rule_shape(rule), place->owner);
    /* Acquire: the table's loads come before the second look at the version. */
    atomic_thread_fence(memory_order_acquire);
    return rule && place->version == version;
}

SAMPLE_PATH void usp_prepared_prefetch(uint64_t pc, uint64_t sp, uint64_t end,
                                       _Atomic brief_t *near)
{
    enum { WANTED_MAX = 24 };
    struct rule_table table;
    uint32_t version, blocks[WANTED_MAX];
    if (!find(pc, &table, &version))
        return;
    size_t count = 1;
    blocks[0] = (pc - table.start) / RULE_BLOCK_BYTES;
    __builtin_prefetch(&table.index[blocks[0]]);
    for (uint64_t at = sp | 8; at < end && count < WANTED_MAX; at += 16) {
        uint64_t word = peek(at) & host_code_mask(), offset = word - 1 - table.start;
        brief_t brief = atomic_load_explicit(near_place(near, word), memory_order_relaxed);
        blocks[count] = offset / RULE_BLOCK_BYTES;
        count += (offset < table.size) & !brief_is_for(brief, word);
    }
#pragma GCC unroll 1
    for (size_t i = 0; i < count; i++)
        /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.ArraySubscript): `count` rose by ones */
        __builtin_prefetch(&rule_table_rows(table)[table.index[blocks[i]]]);
}

void usp_prepared_forget(void)
{
    flushes++;
}

size_t usp_prepared_bytes(void)
{
    return bytes;
}

/* The kernel has the version's stores seen before any thread can read the zeroed pages. */
static void drop(struct place *place)
{
    place->version++;
    place->size = 0;
    place->version++;
    sys_call(SYS_madvise, (long)place->memory.data, (long)place->memory.size, MADV_DONTNEED, 0, 0,
             0);
    bytes -= pages_bytes(&place->memory);
}

static int add(const struct loaded *module, const struct dwarf_index *index)
{
    struct place *place = places;
    while (place < places + usp_prepared_used && place->size)
        place++;
    if (place == places + COUNT_OF(places))
        return -ENOSPC;
    uint64_t flushes_before = flushes;
    struct rule_table table;
    int error = usp_rule_table_build(&table, &place->memory, HOST, index);
    /* A look-up takes the module at an address for the one that the table came from. */
    if (!error && (table.start < module->start || table.start + table.size > module->end)) {
        pages_free(&place->memory);
        error = -EINVAL;
    }
    if (error)
        return error == -EINVAL ? 0 : error;
    unsigned owner = module->is_permanent ? 0 : usp_module_slots_owner(module, OWNER_MODULE_MAX);
    place->version++;
    place->start = table.start;
    place->size = table.size;
    place->index = table.index;
    place->flushes = flushes_before;
    place->loader_state = loader_state();
    place->owner = owner || module->is_permanent ? owner : OWNER_FDE;
    place->version++;
    place->is_listed = true;
    bytes += pages_bytes(&place->memory);
    usp_prepared_used += place == places + usp_prepared_used;
    return 0;
}

/* Whether the module has a table that still holds. Any other table of its addresses goes. */
static bool keep(const struct loaded *module)
{
    bool is_kept = false;
    for (struct place *place = places; place < places + usp_prepared_used; place++) {
        if (!place->size || place->start >= module->end ||
            place->start + place->size <= module->start)
            continue;
        if (place->start >= module->start && is_current(place, place->start)) {
            place->loader_state = loader_state();
            is_kept = place->is_listed = true;
        } else {
            drop(place);
        }
    }
    return is_kept;
}

/* The loader's lock is held, so the module stays. */
static int visit(struct dl_phdr_info *info, size_t size, void *first_error)
{
    (void)size;
    struct loaded module = {
        .bias = info->dlpi_addr, .phdrs = info->dlpi_phdr, .phdr_count = info->dlpi_phnum};
    struct dwarf_index index;
    usp_loaded_measure(&module);
    if (!usp_loader_find(module.start, &module) || keep(&module))
        return 0;
    int error = 0;
    if (usp_loaded_index(&module, &index) && index.hdr.count) {
        error = add(&module, &index);
    } else {
        struct module_slot *slot = usp_module_slots_pin(&module);
        const struct dwarf_index *sorted = usp_local_index_without_hdr(slot, &module);
        error = sorted ? add(&module, sorted) : -ENOMEM;
        if (slot)
            usp_module_slots_unpin(slot);
    }
    if (!*(int *)first_error)
        *(int *)first_error = error;
    return 0;
}

int usp_prepared_build(void)
{
    MUTE_SANITIZERS();
    int error = 0;
    usp_lock(LOCK_PREPARED);
    dl_iterate_phdr(visit, &error);
    for (struct place *place = places; place < places + usp_prepared_used; place++) {
        if (place->size && !place->is_listed)
            drop(place);
        place->is_listed = false;
    }
    usp_unlock(LOCK_PREPARED);
    return error;
}

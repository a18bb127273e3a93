#include "local/module_slots.h"

#include "common/checked.h"
#include "common/cold.h"
#include "common/hash.h"
#include "common/keys.h"
#include "common/signals.h"
#include "lines/lines.h"

/* A slot's state counts its pins, and above them how often it was pinned or claimed: one who
 * decides to evict a slot fails if anybody has used it since. Only the one who has claimed a slot
 * writes its plain members. Accesses are sequentially consistent unless they say otherwise. */
#define PINS 0xffffffULL
#define READY (1ULL << 24)
#define CLAIMED (1ULL << 25)
#define PERMANENT (1ULL << 26)
#define USE (1ULL << 27)

/* Each new module has this many others checked, so that leftovers never outnumber the live. */
enum { SWEEP_STEP = 8 };

/* Searches read the dense ranges, and touch only the slots that those point out. */
static struct {
    _Atomic unsigned used;          /* slots past these have never been claimed */
    _Atomic unsigned permanent_end; /* no slot from this index on is permanent */
    _Atomic unsigned sweep;         /* the next to be asked whether its module is still there */
    struct {
        _Atomic uint64_t start, end;
    } ranges[MODULE_SLOTS];
} table;

static struct module_slot slots[MODULE_SLOTS];

enum { SAMPLE_BYTES = 4096 };

NOINLINE uint64_t usp_module_key(const struct loaded *module)
{
    uint64_t hash = hash_word(0, module->start);
    if (module->is_permanent)
        return hash;
    hash = hash_bytes(hash, module->path, strlen(module->path));
    hash = hash_bytes(hash, module->phdrs, module->phdr_count * sizeof(Elf64_Phdr));
    struct span id = usp_loaded_build_id(module);
    if (id.size)
        return hash_bytes(hash, id.data, id.size);

    /* Both ends of each constant segment, which is all of a small module. */
    uint64_t rights = keys_open();
    for (size_t i = 0; i < module->phdr_count; i++) {
        const Elf64_Phdr *phdr = &module->phdrs[i];
        if (phdr->p_type != PT_LOAD || (phdr->p_flags & (PF_R | PF_W)) != PF_R)
            continue;
        uint64_t start = module->bias + phdr->p_vaddr;
        uint64_t head = MIN(phdr->p_filesz, SAMPLE_BYTES);
        uint64_t tail = MIN(phdr->p_filesz - head + 7, head);
        hash = peek_hash(hash, start, head);
        hash = peek_hash(hash, start + phdr->p_filesz - tail, tail);
    }
    keys_close(rights);
    return hash;
}

ENTRY_PATH void usp_module_slots_prefetch(void)
{
    __builtin_prefetch(&table);
    __builtin_prefetch(&slots[0].state);
    prefetch_range((uintptr_t)&slots[0].index, (uintptr_t)(slots + 1));
}

SAMPLE_PATH struct module_slot *usp_module_slots_permanent(uint64_t address,
                                                           const struct module_slot *previous)
{
    for (size_t i = previous ? previous - slots + 1 : 0, end = table.permanent_end; i < end; i++)
        if (address >= table.ranges[i].start && address < table.ranges[i].end &&
            slots[i].state & PERMANENT)
            return &slots[i];
    return NULL;
}

static struct module_slot *pin_existing(const struct loaded *module, uint64_t key)
{
    for (unsigned i = 0, used = table.used; i < used; i++) {
        struct module_slot *slot = &slots[i];
        if (table.ranges[i].start != module->start)
            continue;
        /* The key is read after the state, so the exchange vouches for both. */
        for (uint64_t state = slot->state; state & READY && slot->key == key;)
            if (atomic_compare_exchange_weak(&slot->state, &state, state + USE + 1))
                return slot;
    }
    return NULL;
}

void usp_module_slots_unpin(struct module_slot *slot)
{
    if (slot->state & PERMANENT)
        return;
    slot->state--;
    usp_signals_release();
}

static void free_data(struct slot_data *data)
{
    if (!data)
        return;
    usp_frames_free(&data->frames);
    usp_symbols_free(&data->symbols);
    usp_lines_free(data->lines);
    pages_free(&data->path);
    pages_free(&(struct pages){data, sizeof *data});
}

/* `state` is what the slot had when it was found stale. */
static void evict(struct module_slot *slot, uint64_t state)
{
    if ((state & (READY | PINS | PERMANENT)) != READY ||
        !atomic_compare_exchange_strong(&slot->state, &state, state - READY + CLAIMED + USE))
        return;
    for (int kind = 0; kind < SLOT_DATA_KINDS; kind++)
        free_data(atomic_exchange(&slot->data[kind], NULL));
    slot->state += (slot->is_owner ? READY : 0) - CLAIMED;
}

void usp_module_slots_evict(struct module_slot *slot)
{
    usp_signals_hold();
    evict(slot, slot->state);
    usp_signals_release();
}

static bool has_left(const struct module_slot *slot)
{
    uint64_t words[2];
    return usp_checked_copy(words, slot->canary_address, sizeof words) != sizeof words ||
           words[0] != slot->canary[0] || words[1] != slot->canary[1];
}

static bool has_anything_to_give_back(const struct module_slot *slot)
{
    bool has_data = false;
    for (int kind = 0; kind < SLOT_DATA_KINDS; kind++)
        has_data |= slot->data[kind] != NULL;
    return has_data || !slot->is_owner;
}

/* `module` is loaded, so whatever else claims its addresses is not. */
static NOINLINE void sweep(const struct loaded *module, uint64_t key)
{
    unsigned used = table.used;
    unsigned first = used ? atomic_fetch_add(&table.sweep, SWEEP_STEP) % used : 0;
    for (unsigned step = 0, asked = 0; step < used; step++) {
        unsigned i = (first + step) % used;
        bool overlaps = table.ranges[i].start < module->end && module->start < table.ranges[i].end;
        if (!overlaps && asked == SWEEP_STEP)
            continue;
        struct module_slot *slot = &slots[i];
        uint64_t state = slot->state;
        if ((state & (READY | PINS | PERMANENT)) != READY || !has_anything_to_give_back(slot))
            continue;
        /* The range is read again after the state, so that the eviction vouches for it. */
        overlaps = table.ranges[i].start < module->end && module->start < table.ranges[i].end;
        asked += !overlaps && asked < SWEEP_STEP;
        if (overlaps ? slot->key != key : has_left(slot))
            evict(slot, state);
    }
}

static void raise_to(_Atomic unsigned *bound, unsigned value)
{
    for (unsigned now = *bound; now < value && !atomic_compare_exchange_weak(bound, &now, value);)
        continue;
}

/* A build-id that is shorter than the canary is followed by other constant bytes. */
static uint64_t build_id_canary(const struct loaded *module)
{
    struct span id = usp_loaded_build_id(module);
    bool is_usable = id.size >= 8 && id.address - page_down(module->start) <= PAGE_BYTES - 16;
    return is_usable ? id.address : 0;
}

static void fill(struct module_slot *slot, const struct loaded *module, uint64_t key)
{
    slot->key = key;
    slot->module = *module;
    table.ranges[slot - slots].start = module->start;
    table.ranges[slot - slots].end = module->end;
    if (module->is_permanent) {
        raise_to(&table.permanent_end, slot - slots + 1);
        return;
    }
    uint64_t address = build_id_canary(module);
    slot->canary_address = address = address ? address : (uint64_t)&module->phdrs->p_filesz;
    slot->canary[0] = peek(address);
    slot->canary[1] = peek(address + 8);
}

static struct module_slot *pin_new(const struct loaded *module, uint64_t key)
{
    sweep(module, key);
    for (struct module_slot *slot = slots; slot < slots + MODULE_SLOTS; slot++) {
        uint64_t state = slot->state;
        if (state & (READY | CLAIMED) ||
            !atomic_compare_exchange_strong(&slot->state, &state, state + CLAIMED + USE))
            continue;
        raise_to(&table.used, slot - slots + 1);
        fill(slot, module, key);
        slot->state += READY - CLAIMED + (module->is_permanent ? PERMANENT : 0) + 1;
        return slot;
    }
    return NULL;
}

struct module_slot *usp_module_slots_pin(const struct loaded *module)
{
    struct module_slot *slot = NULL;
    while (module->is_permanent && (slot = usp_module_slots_permanent(module->start, slot)))
        if (slot->module.start == module->start)
            return slot;

    uint64_t key = usp_module_key(module);
    usp_signals_hold();
    slot = pin_existing(module, key);
    if (!slot)
        slot = pin_new(module, key);
    if (!slot || module->is_permanent)
        usp_signals_release();
    return slot;
}

const struct slot_data *usp_module_slots_data(struct module_slot *slot, enum slot_data_kind kind,
                                              const struct loaded *module, slot_load_fn *load)
{
    struct slot_data *data = slot->data[kind];
    if (data)
        return data;
    usp_signals_hold();
    struct slot_data *fresh = sys_map(sizeof *fresh);
    if (fresh && !load(module, fresh) &&
        atomic_compare_exchange_strong(&slot->data[kind], &data, fresh))
        data = fresh;
    else
        free_data(fresh);
    usp_signals_release();
    return data;
}

unsigned usp_module_slots_owner(const struct loaded *module, unsigned max)
{
    if (!build_id_canary(module))
        return 0;
    /* An owner's slot never changes, so it needs no pin. */
    for (unsigned i = 0, used = MIN(table.used, max); i < used; i++)
        if (table.ranges[i].start == module->start && slots[i].is_owner &&
            usp_module_slots_is_owner(i + 1, page_down(module->start)))
            return i + 1;
    struct module_slot *slot = usp_module_slots_pin(module);
    if (!slot)
        return 0;
    unsigned owner = slot - slots < max ? slot - slots + 1 : 0;
    if (owner)
        slot->is_owner = true;
    usp_module_slots_unpin(slot);
    return owner;
}

bool usp_module_slots_is_owner(unsigned owner, uint64_t base)
{
    const struct module_slot *slot = &slots[owner - 1];
    uint64_t address = slot->canary_address;
    return base && page_down(address) == base && peek(address) == slot->canary[0] &&
           peek(address + 8) == slot->canary[1];
}

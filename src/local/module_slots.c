#include "local/module_slots.h"

#include "common/checked.h"
#include "common/hash.h"

/* A slot's state counts its pins, and above them how often it was pinned or claimed: one who
 * decides to drop a slot fails if anybody has used it since. All accesses are sequentially
 * consistent; none is on a warm trace's path. */
#define PINS 0xffffffULL
#define READY (1ULL << 24)
#define CLAIMED (1ULL << 25)
#define USE (1ULL << 26)

/* Each new module has this many others checked, so that leftovers never outnumber the live. */
enum { SWEEP_STEP = 8 };

enum { SAMPLE_BYTES = 4096 };

static uint64_t hash_memory(uint64_t hash, uint64_t address, uint64_t size)
{
    for (uint64_t at = 0; at + 8 <= size; at += 8)
        hash = hash_word(hash, peek(address + at));
    return size >= 8 ? hash_word(hash, peek(address + size - 8)) : hash;
}

uint64_t usp_module_key(const struct loaded *module)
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
    for (size_t i = 0; i < module->phdr_count; i++) {
        const Elf64_Phdr *phdr = &module->phdrs[i];
        if (phdr->p_type != PT_LOAD || (phdr->p_flags & (PF_R | PF_W)) != PF_R)
            continue;
        uint64_t start = module->bias + phdr->p_vaddr;
        uint64_t head = MIN(phdr->p_filesz, SAMPLE_BYTES);
        uint64_t tail = MIN(phdr->p_filesz - head + 7, head);
        hash = hash_memory(hash, start, head);
        hash = hash_memory(hash, start + phdr->p_filesz - tail, tail);
    }
    return hash;
}

int usp_module_slots_pin(struct module_slots *slots, uint64_t key)
{
    for (unsigned i = 0, used = slots->used; i < used; i++) {
        struct module_slot *slot = &slots->all[i];
        if (slot->key != key)
            continue;
        /* The key is read again after the state, so the exchange vouches for both. */
        for (uint64_t state = slot->state; state & READY && slot->key == key;)
            if (atomic_compare_exchange_weak(&slot->state, &state, state + USE + 1))
                return (int)i;
    }
    return NO_SLOT;
}

void usp_module_slots_unpin(struct module_slots *slots, int slot)
{
    slots->all[slot].state--;
}

void usp_module_slots_abandon(struct module_slots *slots, int slot)
{
    slots->all[slot].state -= CLAIMED;
}

static bool has_left(const struct module_slot *slot)
{
    uint64_t address = slot->canary_address, word;
    return address &&
           (usp_checked_copy(&word, address, sizeof word) != sizeof word || word != slot->canary);
}

/* `module` is loaded, so whatever else claims its addresses is not. */
static void sweep(struct module_slots *slots, const struct loaded *module, uint64_t key,
                  slot_drop_fn *drop)
{
    unsigned used = slots->used;
    unsigned first = used ? atomic_fetch_add(&slots->sweep, SWEEP_STEP) % used : 0;
    for (unsigned step = 0; step < used; step++) {
        int i = (int)((first + step) % used);
        struct module_slot *slot = &slots->all[i];
        uint64_t state = slot->state;
        if ((state & (READY | PINS)) != READY)
            continue;
        bool overlaps = slot->start < module->end && module->start < slot->end;
        bool is_stale = overlaps ? slot->key != key : step < SWEEP_STEP && has_left(slot);
        if (is_stale &&
            atomic_compare_exchange_strong(&slot->state, &state, state - READY + CLAIMED + USE)) {
            drop(i);
            usp_module_slots_abandon(slots, i);
        }
    }
}

static uint64_t canary_address(const struct loaded *module)
{
    if (module->is_permanent)
        return 0;
    struct span id = usp_loaded_build_id(module);
    return id.size >= 8 ? (uint64_t)id.data : (uint64_t)&module->phdrs->p_filesz;
}

int usp_module_slots_claim(struct module_slots *slots, const struct loaded *module, uint64_t key,
                           slot_drop_fn *drop)
{
    sweep(slots, module, key, drop);
    for (unsigned i = 0; i < MODULE_SLOTS; i++) {
        struct module_slot *slot = &slots->all[i];
        uint64_t state = slot->state;
        if (state & (READY | CLAIMED) ||
            !atomic_compare_exchange_strong(&slot->state, &state, state + CLAIMED + USE))
            continue;
        for (unsigned used = slots->used; used <= i;)
            atomic_compare_exchange_weak(&slots->used, &used, i + 1);

        uint64_t address = canary_address(module);
        slot->key = key;
        slot->start = module->start;
        slot->end = module->end;
        slot->canary_address = address;
        slot->canary = address ? peek(address) : 0;
        return (int)i;
    }
    return NO_SLOT;
}

int usp_module_slots_publish(struct module_slots *slots, int slot, slot_drop_fn *drop)
{
    int other = usp_module_slots_pin(slots, slots->all[slot].key);
    if (other == NO_SLOT) {
        slots->all[slot].state += READY - CLAIMED + 1;
        return slot;
    }
    drop(slot);
    usp_module_slots_abandon(slots, slot);
    return other;
}

/* Remembers something costly for each module of this process, and drops it once the module has been
 * unloaded. Safe anywhere: nobody waits, and two who want the same thing at once both build it.
 * The user keeps the things themselves, in an array of MODULE_SLOTS. */
#pragma once
#include <stdatomic.h>

#include "local/loader.h"

enum { MODULE_SLOTS = 1024, NO_SLOT = -1 };

/* A zeroed one is empty. */
struct module_slots {
    _Atomic unsigned used;  /* slots past these have never been claimed */
    _Atomic unsigned sweep; /* the next to be asked whether its module is still there */
    struct module_slot {
        _Atomic uint64_t state, key;
        _Atomic uint64_t start, end;
        _Atomic uint64_t canary_address, canary; /* a word that goes with the module; or 0 */
    } all[MODULE_SLOTS];
};

/* Frees the thing in a slot. */
typedef void slot_drop_fn(int slot);

/* Tells a module from any other that lay at its address, by what is loaded. */
uint64_t usp_module_key(const struct loaded *module);

/* The slot that has `key`, kept from being dropped until usp_module_slots_unpin; or NO_SLOT. */
int usp_module_slots_pin(struct module_slots *slots, uint64_t key);
void usp_module_slots_unpin(struct module_slots *slots, int slot);

/* An empty slot for the caller alone to fill, and then publish or abandon; or NO_SLOT. */
int usp_module_slots_claim(struct module_slots *slots, const struct loaded *module, uint64_t key,
                           slot_drop_fn *drop);

/* Returns a pinned slot: this one, or that of someone who was quicker. */
int usp_module_slots_publish(struct module_slots *slots, int slot, slot_drop_fn *drop);
void usp_module_slots_abandon(struct module_slots *slots, int slot);

/* The one table of this process's modules. A slot keeps what is costly to find out about a module,
 * and drops it once that has been unloaded. Safe anywhere: nobody waits, and two who want the same
 * thing at once both build it. */
#pragma once
#include <stdatomic.h>

#include "image/symbol_index.h"
#include "image/tables.h"
#include "local/phdrs.h"

enum { MODULE_SLOTS = 2048 };

enum slot_data_kind { SLOT_EH_FRAME, SLOT_DEBUG_FRAME, SLOT_SYMBOLS, SLOT_LINES, SLOT_DATA_KINDS };

/* Each kind fills the members that it needs. They never change once they are in a slot. */
struct slot_data {
    struct frames frames;
    struct symbol_index symbols;
    uint64_t stamp; /* a hash of the stamp of the file that the symbols came from, or 0 */
    struct lines *lines;
    struct pages path; /* of the module, beside the lines */
};

enum { INDEX_ABSENT, INDEX_CLAIMED, INDEX_READY };

struct module_slot {
    _Atomic uint64_t state, key;
    struct loaded module; /* its pointers may be followed only if it is permanent */
    /* Two words that go with a module that can be unloaded: of its build-id, if it has one. */
    _Atomic uint64_t canary_address, canary[2];
    struct slot_data *_Atomic data[SLOT_DATA_KINDS];

    /* A permanent module's .eh_frame_hdr, which spares a cold miss the module's headers. */
    struct dwarf_index index;
    atomic_uint index_state;

    atomic_bool is_owner; /* shapes name the slot, so it is never given to another module */
};

/* Tells a module from any other that lay at its address, by what is loaded. */
uint64_t usp_module_key(const struct loaded *module);

/* The module's slot, made if need be, and kept as it is until it is unpinned. Null if none is free.
 * Signals wait meanwhile, unless the module is permanent.
 */
struct module_slot *usp_module_slots_pin(const struct loaded *module);
void usp_module_slots_unpin(struct module_slot *slot);

/* Starts the loads that a look-up in the program would wait for. */
void usp_module_slots_prefetch(void);

/* The next slot, after `previous` or from the start, of a permanent module that spans `address`;
 * or null. It needs no pin. */
struct module_slot *usp_module_slots_permanent(uint64_t address,
                                               const struct module_slot *previous);

/* Fills in zeroed data. After an error, whatever it has put there is freed. */
typedef int slot_load_fn(const struct loaded *module, struct slot_data *data);

/* A pinned slot's data, loaded if it is absent; null if it cannot be just now. */
const struct slot_data *usp_module_slots_data(struct module_slot *slot, enum slot_data_kind kind,
                                              const struct loaded *module, slot_load_fn *load);

/* Drops the slot's data, unless somebody has it pinned. */
void usp_module_slots_evict(struct module_slot *slot);

/* A number from 1 to `max` that stands for the module from now on; 0 if it has no build-id in its
 * first page, or the numbers have run out. */
unsigned usp_module_slots_owner(const struct loaded *module, unsigned max);

/* Whether the module whose first page is at `base`, which is loaded, is that owner. */
bool usp_module_slots_is_owner(unsigned owner, uint64_t base);

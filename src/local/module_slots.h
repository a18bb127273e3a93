/* Remembers something costly for each module of this process, and drops it once the module has been
 * unloaded. Safe anywhere: nobody waits, and two who want the same thing at once both build it.
 * The user keeps the things themselves, in an array of MEMO_SLOTS. */
#pragma once
#include <stdatomic.h>

#include "local/loader.h"

enum { MEMO_SLOTS = 1024, MEMO_NONE = -1 };

/* A zeroed one is empty. */
struct memo {
    _Atomic unsigned used;  /* slots past these have never been claimed */
    _Atomic unsigned sweep; /* the next to be asked whether its module is still there */
    struct memo_slot {
        _Atomic uint64_t state, key;
        _Atomic uint64_t start, end;
        _Atomic uint64_t witness_address, witness; /* a word that goes with the module; or 0 */
    } slots[MEMO_SLOTS];
};

/* Frees the thing in a slot. */
typedef void memo_drop_fn(int slot);

/* Tells a module from any other that lay at its address, by what is loaded. */
uint64_t usp_memo_key(const struct loaded *module);

/* The slot that has `key`, kept from being dropped until usp_memo_unpin; or MEMO_NONE. */
int usp_memo_pin(struct memo *memo, uint64_t key);
void usp_memo_unpin(struct memo *memo, int slot);

/* An empty slot for the caller alone to fill, and then publish or abandon; or MEMO_NONE. */
int usp_memo_claim(struct memo *memo, const struct loaded *module, uint64_t key,
                   memo_drop_fn *drop);

/* Returns a pinned slot: this one, or that of someone who was quicker. */
int usp_memo_publish(struct memo *memo, int slot, memo_drop_fn *drop);
void usp_memo_abandon(struct memo *memo, int slot);

/* The modules that all other address spaces share, and the cap on their memory. */
#pragma once
#include "common/epoch.h"
#include "common/hashtable.h"
#include "common/lock.h"
#include "common/wordmap.h"
#include "image/identity.h"
#include "image/symbols.h"
#include "image/tables.h"
#include "lines/lines.h"

enum data_kind {
    DATA_SHAPES,
    DATA_EH_FRAME,
    DATA_DEBUG_FRAME,
    DATA_SYMBOLS,
    DATA_LINES,
    DATA_KINDS
};

/* What is loaded on demand, and dropped to meet the cap. Use it only between modules_enter and
 * modules_leave. */
struct module_data {
    struct wordmap shapes;       /* DATA_SHAPES; keyed by ELF address */
    atomic_uint fetches;         /* DATA_SHAPES; FDEs that were read one by one */
    struct frames frames;        /* DATA_EH_FRAME and DATA_DEBUG_FRAME */
    struct symbol_index symbols; /* DATA_SYMBOLS */
    struct lines *lines;         /* DATA_LINES */
    _Atomic size_t charged;
    struct module_data *next_retired;
};

/* One ELF image, however many files hold it and however many spaces map it. */
struct module {
    struct hash_node node;
    _Atomic(struct module_data *) data[DATA_KINDS];
    atomic_bool was_used; /* since the cap last looked */
    struct identity identity;
    _Atomic uint64_t jit_descriptor; /* for announced.c; 0 until it has been sought */
    struct hashtable given_names;    /* under the module's lock */
    /* Under LOCK_MODULES. A module without users stays until the cap wants its memory. */
    size_t users, charged;
    bool is_in_queue;
    struct module *next_in_turn;
    size_t image_size; /* not 0 if the image was given as bytes */
    uint8_t image[];
};

/* Held while a module's data loads, so that it loads once. */
static inline enum lock module_lock(const struct module *module)
{
    return LOCK_MODULE + module->node.key % MODULE_LOCKS;
}

/* The module with that key, made if need be, with one more user; null if there is no memory. */
struct module *usp_modules_acquire(uint64_t key, const struct identity *identity,
                                   struct span image);
void usp_modules_release(struct module *module);

/* Counts memory that lasts as long as the module, and has the cap look at its data again. */
void usp_modules_charge(struct module *module, size_t bytes);

/* Counts whatever data has gained since the last call. */
void usp_modules_charge_data(struct module_data *data);

/* These have data loaded afresh when it is next needed, as there may be more to find now. */
void usp_modules_drop_data(struct module *module, enum data_kind kind);
void usp_modules_drop_all_data(void);

/* Set while there is memory to give back, which usp_modules_tidy then tries to do. It never waits:
 * if another thread holds the lock, that one does the work. */
extern HIDDEN atomic_bool usp_modules_is_untidy;
void usp_modules_tidy(void);

/* A module's data stays from modules_enter to modules_leave, even if the cap drops it. */
static inline unsigned modules_enter(void)
{
    return usp_epoch_enter();
}

static inline void modules_leave(unsigned epoch)
{
    usp_epoch_leave(epoch);
    if (unlikely(usp_modules_is_untidy))
        usp_modules_tidy();
}

/* Returns the former cap. */
size_t usp_modules_set_limit(size_t bytes);

/* UNSPOOL_STAT_MODULES or UNSPOOL_STAT_MODULE_BYTES; otherwise -EINVAL. Safe anywhere. */
int64_t usp_modules_stat(enum unspool_stat which);

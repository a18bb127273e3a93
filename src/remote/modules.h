/* The modules that all other address spaces share, and the cap on their memory. */
#pragma once
#include "common/hashtable.h"
#include "common/wordmap.h"
#include "image/identity.h"
#include "image/symbols.h"
#include "image/tables.h"

enum part_kind { PART_CODE, PART_NAMES, PART_KINDS };

/* What is loaded on demand, and dropped to meet the cap. Use it only inside a grace period. */
struct part {
    struct shape_cache shapes; /* PART_CODE; keyed by ELF address */
    struct tables tables;      /* PART_CODE */
    struct names names;        /* PART_NAMES */
    _Atomic size_t charged;
    struct part *next_retired;
};

/* One ELF image, however many files hold it and however many spaces map it. */
struct module {
    struct keyed keyed;
    _Atomic(struct part *) parts[PART_KINDS];
    atomic_bool was_used; /* since the cap last looked */
    struct summary summary;
    struct keyed_table given_names; /* under the module's lock */
    /* Under the registry's lock. A module without users stays until the cap wants its memory. */
    size_t users, charged;
    struct module *next_in_turn;
    size_t image_size; /* not 0 if the image was given as bytes */
    uint8_t image[];
};

/* Guards the registry and the table of files. Like the modules' locks, it is safe across fork. */
void usp_registry_lock(void);
void usp_registry_unlock(void);

/* Held while a part loads, so that it loads once. Take it before the registry's, never after. */
void usp_registry_lock_module(const struct module *module);
void usp_registry_unlock_module(const struct module *module);

/* The module with that key, made if need be, with one more user; null if there is no memory. */
struct module *usp_registry_acquire(uint64_t key, const struct summary *summary, struct span image);
void usp_registry_release(struct module *module);

/* Counts memory that lasts as long as the module. */
void usp_registry_charge_module(struct module *module, size_t bytes);

/* Counts whatever a part has gained since the last call. */
void usp_registry_charge_part(struct part *part);

/* Set while there is memory to give back, which usp_registry_tidy then tries to do. */
extern HIDDEN atomic_bool usp_registry_is_untidy;
void usp_registry_tidy(void);

/* Returns the former cap. */
size_t usp_registry_set_limit(size_t bytes);

/* UNSPOOL_STAT_MODULES or UNSPOOL_STAT_MODULE_BYTES; otherwise -EINVAL. Safe anywhere. */
int64_t usp_registry_stat(enum unspool_stat which);

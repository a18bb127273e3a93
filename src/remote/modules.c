#include "remote/modules.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "remote/grace.h"

enum { MODULE_LOCKS = 16, DEFAULT_LIMIT = 256 << 20 };

static pthread_once_t locks_made = PTHREAD_ONCE_INIT;
static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t module_locks[MODULE_LOCKS];

static struct keyed_table modules;
/* Every module waits in this queue for the cap to look at it. */
static struct module *first_in_turn, **last_in_turn = &first_in_turn;
/* Parts that walks may still hold, by how often the grace period has advanced since. */
static struct part *retired[2];

static size_t limit = DEFAULT_LIMIT;
/* Written under the lock. */
static _Atomic size_t module_count, total_bytes;
atomic_bool usp_registry_is_untidy;

static void lock_all(void)
{
    for (int i = 0; i < MODULE_LOCKS; i++)
        pthread_mutex_lock(&module_locks[i]);
    pthread_mutex_lock(&registry_lock);
}

static void unlock_all(void)
{
    pthread_mutex_unlock(&registry_lock);
    for (int i = 0; i < MODULE_LOCKS; i++)
        pthread_mutex_unlock(&module_locks[i]);
}

static bool has_fork_handlers;

static void resume_in_child(void)
{
    has_fork_handlers = true;
    usp_grace_reset();
    unlock_all();
}

/* A child that was forked in the middle of this runs it again. */
static void make_locks(void)
{
    if (has_fork_handlers)
        return;
    for (int i = 0; i < MODULE_LOCKS; i++)
        pthread_mutex_init(&module_locks[i], NULL);
    pthread_atfork(lock_all, unlock_all, resume_in_child);
}

void usp_registry_lock(void)
{
    pthread_once(&locks_made, make_locks);
    pthread_mutex_lock(&registry_lock);
}

void usp_registry_unlock(void)
{
    pthread_mutex_unlock(&registry_lock);
}

void usp_registry_lock_module(const struct module *module)
{
    pthread_mutex_lock(&module_locks[module->keyed.key % MODULE_LOCKS]);
}

void usp_registry_unlock_module(const struct module *module)
{
    pthread_mutex_unlock(&module_locks[module->keyed.key % MODULE_LOCKS]);
}

static void charge(size_t bytes)
{
    total_bytes += bytes;
    if (total_bytes > limit)
        usp_registry_is_untidy = true;
}

void usp_registry_charge_module(struct module *module, size_t bytes)
{
    usp_registry_lock();
    module->charged += bytes;
    charge(bytes);
    usp_registry_unlock();
}

static size_t part_bytes(struct part *part)
{
    return sizeof *part + part->shapes.bytes + usp_tables_bytes(&part->tables) +
           usp_names_bytes(&part->names);
}

void usp_registry_charge_part(struct part *part)
{
    if (part_bytes(part) == part->charged)
        return;
    usp_registry_lock();
    size_t bytes = part_bytes(part);
    charge(bytes - atomic_exchange(&part->charged, bytes));
    usp_registry_unlock();
}

static void destroy_parts(struct part *part)
{
    for (struct part *next; part; part = next) {
        next = part->next_retired;
        total_bytes -= part->charged;
        usp_cache_release(&part->shapes);
        usp_tables_free(&part->tables);
        usp_names_free(&part->names);
        free(part);
    }
}

/* Whether nothing retired is left. */
static bool destroy_retired(void)
{
    while (retired[0] || retired[1]) {
        if (!usp_grace_advance())
            return false;
        destroy_parts(retired[1]);
        retired[1] = retired[0];
        retired[0] = NULL;
    }
    return true;
}

/* Returns the bytes that will come back. */
static size_t retire_parts(struct module *module)
{
    size_t bytes = 0;
    for (int kind = 0; kind < PART_KINDS; kind++) {
        struct part *part = atomic_exchange(&module->parts[kind], NULL);
        if (part) {
            bytes += part->charged;
            part->next_retired = retired[0];
            retired[0] = part;
        }
    }
    return bytes;
}

static void join_queue(struct module *module)
{
    module->next_in_turn = NULL;
    *last_in_turn = module;
    last_in_turn = &module->next_in_turn;
}

static struct module *leave_queue(void)
{
    struct module *module = first_in_turn;
    first_in_turn = module->next_in_turn;
    if (!first_in_turn)
        last_in_turn = &first_in_turn;
    return module;
}

static void destroy_module(struct module *module)
{
    usp_keyed_remove(&modules, &module->keyed);
    module_count--;
    total_bytes -= module->charged;
    usp_keyed_free(&module->given_names);
    free(module);
}

/* A module that was used since its last turn gets one more. */
static void evict(void)
{
    size_t coming_back = 0;
    for (size_t turns = 2 * module_count;
         turns && first_in_turn && total_bytes - coming_back > limit; turns--) {
        struct module *module = leave_queue();
        bool is_spared = atomic_exchange(&module->was_used, false);
        if (!is_spared)
            coming_back += retire_parts(module);
        if (is_spared || module->users)
            join_queue(module);
        else
            destroy_module(module);
    }
}

/* While a slow walk holds memory up, dropping more would only have it loaded a second time. */
static void tidy(void)
{
    if (!destroy_retired())
        return;
    evict();
    usp_registry_is_untidy = true; /* first, so that a walk that holds us up sees it as it leaves */
    if (destroy_retired())
        usp_registry_is_untidy = false;
}

void usp_registry_tidy(void)
{
    usp_registry_lock();
    tidy();
    usp_registry_unlock();
}

size_t usp_registry_set_limit(size_t bytes)
{
    usp_registry_lock();
    size_t former = limit;
    limit = bytes;
    tidy();
    usp_registry_unlock();
    return former;
}

static struct module *make_module(uint64_t key, const struct summary *summary, struct span image)
{
    struct module *module = calloc(1, sizeof *module + image.size);
    if (!module)
        return NULL;
    module->keyed.key = key;
    if (!usp_keyed_add(&modules, &module->keyed)) {
        free(module);
        return NULL;
    }
    module->summary = *summary;
    module->image_size = image.size;
    if (image.size)
        memcpy(module->image, image.data, image.size);
    module->charged = sizeof *module + image.size;
    charge(module->charged);
    module_count++;
    join_queue(module);
    return module;
}

struct module *usp_registry_acquire(uint64_t key, const struct summary *summary, struct span image)
{
    usp_registry_lock();
    struct module *module = (struct module *)usp_keyed_find(&modules, key);
    if (!module)
        module = make_module(key, summary, image);
    if (module)
        module->users++;
    if (usp_registry_is_untidy)
        tidy();
    usp_registry_unlock();
    return module;
}

void usp_registry_release(struct module *module)
{
    usp_registry_lock();
    if (!--module->users && total_bytes > limit)
        tidy();
    usp_registry_unlock();
}

int64_t usp_registry_stat(enum unspool_stat which)
{
    if (which == UNSPOOL_STAT_MODULES)
        return (int64_t)module_count;
    return which == UNSPOOL_STAT_MODULE_BYTES ? (int64_t)total_bytes : -EINVAL;
}

#include "remote/modules.h"

#include <errno.h>
#include <stdlib.h>

enum { DEFAULT_LIMIT = 256 << 20 };

static struct hashtable modules;
/* The modules that may have something to give back wait in this queue for the cap to look at them.
 * The others stay out of it, or a cap that cannot be met would have every call look at them all. */
static struct module *first_in_turn, **last_in_turn = &first_in_turn;
static size_t queue_length;
/* Data that walks may still hold, by how often the epoch has advanced since. */
static struct module_data *retired[2];

static size_t limit = DEFAULT_LIMIT;
/* Written under the lock. */
static _Atomic size_t module_count, total_bytes;
atomic_bool usp_modules_is_untidy;

/* Somebody wants a tidy, and did not wait for the lock. */
static atomic_bool is_tidy_wanted;

static void tidy(void);

/* Whoever holds the lock comes here afterwards, so no wish is lost. A wisher stores and then tries
 * the lock; a holder unlocks and then loads. A mutex orders neither pair, so the fences do. */
static void serve_wishes(void)
{
    atomic_thread_fence(memory_order_seq_cst);
    while (is_tidy_wanted && usp_try_lock(LOCK_MODULES)) {
        is_tidy_wanted = false;
        tidy();
        usp_unlock(LOCK_MODULES);
        atomic_thread_fence(memory_order_seq_cst);
    }
}

static void unlock(void)
{
    usp_unlock(LOCK_MODULES);
    serve_wishes();
}

static void join_queue(struct module *module)
{
    if (module->is_in_queue)
        return;
    module->is_in_queue = true;
    module->next_in_turn = NULL;
    *last_in_turn = module;
    last_in_turn = &module->next_in_turn;
    queue_length++;
}

static struct module *leave_queue(void)
{
    struct module *module = first_in_turn;
    first_in_turn = module->next_in_turn;
    if (!first_in_turn)
        last_in_turn = &first_in_turn;
    module->is_in_queue = false;
    queue_length--;
    return module;
}

static void charge(size_t bytes)
{
    total_bytes += bytes;
    if (total_bytes > limit)
        usp_modules_is_untidy = true;
}

void usp_modules_charge(struct module *module, size_t bytes)
{
    usp_lock(LOCK_MODULES);
    module->charged += bytes;
    charge(bytes);
    join_queue(module);
    unlock();
}

static size_t data_bytes(struct module_data *data)
{
    return sizeof *data + data->shapes.bytes + usp_frames_bytes(&data->frames) +
           usp_symbols_bytes(&data->symbols) + usp_lines_bytes(data->lines);
}

static void recharge(struct module_data *data)
{
    size_t bytes = data_bytes(data);
    charge(bytes - atomic_exchange(&data->charged, bytes));
}

void usp_modules_charge_data(struct module_data *data)
{
    if (data_bytes(data) == data->charged)
        return;
    usp_lock(LOCK_MODULES);
    recharge(data);
    unlock();
}

static void destroy_data(struct module_data *data)
{
    for (struct module_data *next; data; data = next) {
        next = data->next_retired;
        total_bytes -= data->charged;
        usp_wordmap_release(&data->shapes);
        usp_frames_free(&data->frames);
        usp_symbols_free(&data->symbols);
        usp_lines_free(data->lines);
        free(data);
    }
}

/* Whether nothing retired is left. */
static bool destroy_retired(void)
{
    while (retired[0] || retired[1]) {
        if (!usp_epoch_advance())
            return false;
        destroy_data(retired[1]);
        retired[1] = retired[0];
        retired[0] = NULL;
    }
    return true;
}

/* Both return the bytes that will come back. */
static size_t retire_kind(struct module *module, enum data_kind kind)
{
    struct module_data *data = atomic_exchange(&module->data[kind], NULL);
    if (!data)
        return 0;
    data->next_retired = retired[0];
    retired[0] = data;
    return data->charged;
}

static size_t retire_data(struct module *module)
{
    size_t bytes = 0;
    for (int kind = 0; kind < DATA_KINDS; kind++)
        bytes += retire_kind(module, kind);
    return bytes;
}

static void destroy_module(struct module *module)
{
    usp_hashtable_remove(&modules, &module->node);
    module_count--;
    total_bytes -= module->charged;
    usp_hashtable_free(&module->given_names);
    free(module);
}

/* Debug sections are the largest things that we hold, and what has been read of them stays. */
static void shed_sections(void)
{
    for (struct module *module = first_in_turn; module && total_bytes > limit;
         module = module->next_in_turn) {
        struct module_data *data = module->data[DATA_LINES];
        if (data) {
            usp_lines_shed(data->lines, 1 << 20);
            recharge(data);
        }
    }
}

/* A module that was used since its last turn gets one more. */
static void evict(void)
{
    size_t coming_back = 0;
    for (size_t turns = 2 * queue_length;
         turns && first_in_turn && total_bytes - coming_back > limit; turns--) {
        struct module *module = leave_queue();
        bool is_spared = atomic_exchange(&module->was_used, false);
        if (!is_spared)
            coming_back += retire_data(module);
        if (is_spared)
            join_queue(module);
        else if (!module->users)
            destroy_module(module);
    }
}

/* While a slow walk holds memory up, dropping more would only have it loaded a second time. */
static void tidy(void)
{
    if (!destroy_retired())
        return;
    shed_sections();
    evict();
    usp_modules_is_untidy = true; /* first, so that a walk that holds us up sees it as it leaves */
    if (destroy_retired())
        usp_modules_is_untidy = false;
}

void usp_modules_tidy(void)
{
    is_tidy_wanted = true;
    serve_wishes();
}

void usp_modules_drop_data(struct module *module, enum data_kind kind)
{
    usp_lock(LOCK_MODULES);
    retire_kind(module, kind);
    usp_modules_is_untidy = true;
    unlock();
}

void usp_modules_drop_all_data(void)
{
    usp_lock(LOCK_MODULES);
    for (struct module *module = first_in_turn; module; module = module->next_in_turn)
        retire_data(module);
    usp_modules_is_untidy = true;
    tidy();
    unlock();
}

size_t usp_modules_set_limit(size_t bytes)
{
    usp_lock(LOCK_MODULES);
    size_t former = limit;
    limit = bytes;
    tidy();
    unlock();
    return former;
}

static struct module *make_module(uint64_t key, const struct identity *identity, struct span image)
{
    struct module *module = calloc(1, sizeof *module + image.size);
    if (!module)
        return NULL;
    module->node.key = key;
    if (!usp_hashtable_add(&modules, &module->node)) {
        free(module);
        return NULL;
    }
    module->identity = *identity;
    module->image_size = image.size;
    if (image.size)
        memcpy(module->image, image.data, image.size);
    module->charged = sizeof *module + image.size;
    charge(module->charged);
    module_count++;
    return module;
}

struct module *usp_modules_acquire(uint64_t key, const struct identity *identity, struct span image)
{
    usp_lock(LOCK_MODULES);
    struct module *module = (struct module *)usp_hashtable_find(&modules, key);
    if (!module)
        module = make_module(key, identity, image);
    if (module)
        module->users++;
    if (usp_modules_is_untidy)
        tidy();
    unlock();
    return module;
}

void usp_modules_release(struct module *module)
{
    usp_lock(LOCK_MODULES);
    if (!--module->users) {
        join_queue(module);
        if (total_bytes > limit)
            tidy();
    }
    unlock();
}

int64_t usp_modules_stat(enum unspool_stat which)
{
    if (which == UNSPOOL_STAT_MODULES)
        return (int64_t)module_count;
    return which == UNSPOOL_STAT_MODULE_BYTES ? (int64_t)total_bytes : -EINVAL;
}

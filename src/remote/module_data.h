/* Reading a mapped module: its image, and the parts that are loaded from that on demand. Every call
 * needs a mapping that has a module. */
#pragma once
#include "image/read_ahead.h"
#include "remote/space.h"

/* A module's image, opened when it is first read. It points into itself. */
struct mapped_image {
    const struct unspool_space *space;
    const struct mapping *mapping;
    bool is_open;
    int error;
    struct image_file opened;
    struct read_ahead ahead; /* over `opened` */
};

static inline void mapped_image_init(struct mapped_image *image, const struct unspool_space *space,
                                     const struct mapping *mapping)
{
    image->space = space;
    image->mapping = mapping;
    image->is_open = false;
    image->error = 0;
}

/* Null if it cannot be opened. */
const struct elf_file *usp_mapped_image_open(struct mapped_image *image);

/* Copies leading bytes of a read-only segment at a run-time address, and returns how many. */
size_t usp_mapped_image_read(struct mapped_image *image, uint64_t address, void *buffer,
                             size_t size);

/* Returns 0 if every read had its answer from the module. Otherwise the answers held for this
 * space or this moment alone, and nothing that follows from them may be cached. */
int usp_mapped_image_close(struct mapped_image *image);

enum { ROOT_PATH_MAX = 32 };

/* Where a module's debug files are sought. It may point into `root`. */
struct origin usp_mapped_origin(const struct mapping *mapping, char root[ROOT_PATH_MAX]);

/* Loads data that is absent. Null on failure, with the reason in *error unless that is null. */
struct module_data *usp_module_data_load(const struct unspool_space *space,
                                         const struct mapping *mapping, enum data_kind kind,
                                         int *error);

/* Call this, and use the data, between modules_enter and modules_leave. */
static inline struct module_data *module_data_get(const struct unspool_space *space,
                                                  const struct mapping *mapping,
                                                  enum data_kind kind, int *error)
{
    struct module *module = mapping->module;
    /* Tested first, so that threads do not take the cache line from each other. Relaxed: it only
     * steers the choice of what to drop. */
    if (unlikely(!atomic_load_explicit(&module->was_used, memory_order_relaxed)))
        atomic_store_explicit(&module->was_used, true, memory_order_relaxed);
    struct module_data *data = module->data[kind];
    return likely(data) ? data : usp_module_data_load(space, mapping, kind, error);
}

/* Finds the symbol at an ELF address. Its name is null if there is none, and otherwise lasts as
 * long as the module. Returns 0 or an error. */
int usp_module_data_symbol(const struct unspool_space *space, const struct mapping *mapping,
                           uint64_t address, struct symbol *symbol);

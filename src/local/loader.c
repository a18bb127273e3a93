#include "local/loader.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>

#include "common/checked.h"
#include "common/cold.h"
#include "common/hash.h"
#include "common/signals.h"
#include "common/sys.h"
#include "local/linkmap_cache.h"
#include "local/loader_counts.h"
#include "local/module_slots.h"
#include "local/selfmaps.h"

/* Built against an older C library, we may still run on one that has glibc 2.35's call. */
#ifndef DLFO_STRUCT_HAS_EH_DBASE
struct dl_find_object {
    uint64_t dlfo_flags;
    void *dlfo_map_start, *dlfo_map_end;
    struct link_map *dlfo_link_map;
    uint64_t dlfo_rest[8];
};
int _dl_find_object(void *address, struct dl_find_object *found);
#endif
#pragma weak _dl_find_object

#ifdef UNSPOOL_NO_FIND_OBJECT
#define HAS_FIND_OBJECT false
#else
/* dlclose unmaps a module before that call forgets it, and other code may be there already. */
#define HAS_FIND_OBJECT (_dl_find_object != NULL && !loader_is_unloading())
#endif

/* Any further ones are treated as if they could be unloaded. */
enum { PERMANENT_MAX = 512 };

/* The loader's list, as hashes of each module's names. */
struct listing {
    size_t count, visited, permanent;
    struct {
        uint32_t file, soname;
    } names[PERMANENT_MAX];
};

/* Whether the program and the vDSO have slots, so that a look-up need not describe them. */
static atomic_bool is_listed;

/* A DT_NEEDED entry may be a path; the last component is enough to tell modules apart. */
static uint32_t name_hash(const char *name)
{
    const char *slash = strrchr(name, '/');
    name = slash ? slash + 1 : name;
    return hash_bytes(0, name, strlen(name));
}

static uint32_t entry_hash(const struct loaded *module, const Elf64_Dyn *entry)
{
    uint64_t strings = usp_loaded_dynamic_address(module, DT_STRTAB);
    return name_hash(strings ? (const char *)strings + entry->d_un.d_val : "");
}

static struct loaded listed_module(const struct dl_phdr_info *info, size_t place)
{
    struct loaded module = {.bias = info->dlpi_addr,
                            .phdrs = info->dlpi_phdr,
                            .phdr_count = info->dlpi_phnum,
                            .path = place && info->dlpi_name ? info->dlpi_name : "",
                            .is_permanent = true};
    usp_loaded_measure(&module);
    return module;
}

static int note_names(struct dl_phdr_info *info, size_t size, void *arg)
{
    (void)size;
    struct listing *listing = arg;
    /* In a namespace of dlmopen's, the list does not start with the program. */
    if (!listing->count && (uintptr_t)info->dlpi_phdr != usp_auxv(AT_PHDR))
        return 1;
    struct loaded module = listed_module(info, listing->count);
    const Elf64_Dyn *soname = usp_loaded_dynamic(&module, DT_SONAME, NULL);
    uint32_t file = listing->names[listing->count].file = name_hash(module.path);
    listing->names[listing->count].soname = soname ? entry_hash(&module, soname) : file;
    return ++listing->count == PERMANENT_MAX;
}

/* The list may hold modules that were dlopened before we ran. The start-up ones come first, and the
 * last of them is the last that the program needs, directly or not: preloads precede those. */
static int note_permanent(struct dl_phdr_info *info, size_t size, void *arg)
{
    (void)size;
    struct listing *listing = arg;
    struct loaded module = listed_module(info, listing->visited);
    struct module_slot *slot = usp_module_slots_pin(&module);
    if (slot)
        usp_module_slots_unpin(slot);
    for (const Elf64_Dyn *needed = NULL;
         (needed = usp_loaded_dynamic(&module, DT_NEEDED, needed));) {
        uint32_t name = entry_hash(&module, needed);
        size_t i = 0;
        while (i < listing->count && listing->names[i].file != name &&
               listing->names[i].soname != name)
            i++;
        if (i < listing->count)
            listing->permanent = MAX(listing->permanent, i + 1);
    }
    return ++listing->visited == listing->permanent;
}

void usp_loader_list_permanent(void)
{
    struct listing listing;
    listing.count = listing.visited = 0;
    listing.permanent = 1;
    dl_iterate_phdr(note_names, &listing);
    /* Once for all, not for each slot. */
    usp_signals_hold();
    if (listing.count)
        dl_iterate_phdr(note_permanent, &listing);
    usp_signals_release();
    is_listed = listing.permanent > 1;
}

static bool find_permanent(uint64_t address, struct loaded *module)
{
    bool was_listed = is_listed;
    const struct module_slot *slot = NULL;
    while ((slot = usp_module_slots_permanent(address, slot))) {
        if (loaded_holds(&slot->module, address)) {
            *module = slot->module;
            return true;
        }
    }
    return !was_listed && ((usp_loaded_program(module) && loaded_holds(module, address)) ||
                           (usp_loaded_vdso(module) && loaded_holds(module, address)));
}

static THREAD_LOCAL bool is_heap_distrusted;

bool usp_loader_distrust_heap(bool is_distrusted)
{
    bool was_distrusted = is_heap_distrusted;
    is_heap_distrusted = is_distrusted;
    return was_distrusted;
}

static bool is_readable_path(const char *path)
{
    char piece[128];
    for (size_t at = 0, size = sizeof piece; at < PATH_MAX && size == sizeof piece; at += size) {
        size = usp_checked_copy(piece, (uintptr_t)path + at, sizeof piece);
        if (memchr(piece, '\0', size))
            return true;
    }
    return false;
}

/* What the loader knows of libraries from dlopen lies on the heap, and _dl_find_object follows
 * those pointers unchecked. The list comes before the kernel's account, which needs /proc. */
static NOINLINE bool find_warily(uint64_t address, struct loaded *module)
{
    if (!usp_linkmap_cached(address, module))
        return usp_selfmaps_module(address, module);
    if (!is_readable_path(module->path))
        module->path = "";
    return true;
}

AUDIT_PATH bool usp_loader_find(uint64_t address, struct loaded *module)
{
    if (find_permanent(address, module))
        return true;
    if (unlikely(is_heap_distrusted))
        return find_warily(address, module);
    if (!HAS_FIND_OBJECT)
        return usp_linkmap_cached(address, module);
    struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) || !found.dlfo_link_map)
        return false;
    /* patchelf moves the program headers away from the first page. */
    return usp_loaded_from_header(page_down((uintptr_t)found.dlfo_map_start),
                                  found.dlfo_link_map->l_name, module) ||
           usp_linkmap_cached(address, module);
}

uint64_t usp_loader_base(uint64_t address)
{
    if (likely(HAS_FIND_OBJECT && !is_heap_distrusted)) {
        struct dl_find_object found;
        return _dl_find_object((void *)address, &found)
                   ? 0
                   : page_down((uintptr_t)found.dlfo_map_start);
    }
    struct loaded module;
    bool is_found = usp_linkmap_cached(address, &module) ||
                    (is_heap_distrusted && usp_selfmaps_module(address, &module));
    return is_found ? page_down(module.start) : 0;
}

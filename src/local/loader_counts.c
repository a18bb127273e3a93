/* Since glibc 2.4, the exported _rtld_global has begun like this, with only the sizes changing:
 *
 *   16 namespaces, each starting { its first link_map; its number of modules }
 *   the number of namespaces in use
 *   one to three recursive mutexes
 *   the number of loads so far
 *
 * Whatever does not fit that picture leaves the counts unknown, and traces confirm each module. */
#include "local/loader_counts.h"

#include <link.h>
#include <pthread.h>

#include "common/cold.h"
#include "elf/dynamic.h"
#include "local/linkmap.h"

HOT_DATA struct loader_counts usp_loader_counts;

#if defined(__GLIBC__) && !defined(UNSPOOL_NO_LOADER_COUNTS)

enum { NAMESPACES = 16 };

static size_t read_own(void *unused, uint64_t address, void *buffer, size_t size)
{
    (void)unused;
    memcpy(buffer, (const void *)address, size);
    return size;
}

/* Not by dlsym, which may allocate; nor by linking, as packagers refuse GLIBC_PRIVATE. */
static struct span find_private_data(uint64_t loader)
{
    static const char wanted[] = "_rtld_global";
    struct elf_file file;
    struct elf_dynamic dynamic;
    if (!loader || usp_elf_open_loaded(&file, read_own, NULL, loader))
        return (struct span){0};
    usp_elf_dynamic(&file, &dynamic);
    Elf64_Sym symbol;
    while (usp_elf_take(&file, &dynamic.symbols.table, &symbol, sizeof symbol, 1)) {
        char name[sizeof wanted + 1];
        uint64_t address = file.bias + symbol.st_value;
        if (ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_shndx != SHN_UNDEF &&
            usp_elf_string(&file, dynamic.symbols.strings, symbol.st_name, name, sizeof name) &&
            !strcmp(name, wanted))
            return (struct span){(const uint8_t *)address, symbol.st_size, address};
    }
    return (struct span){0};
}

/* How many bytes of recursive mutexes end at `end`. */
static size_t mutexes_before(const uint8_t *start, const uint8_t *end)
{
    const pthread_mutex_t *mutex = (const pthread_mutex_t *)end;
    while ((const uint8_t *)(mutex - 1) >= start &&
           mutex[-1].__data.__kind == PTHREAD_MUTEX_RECURSIVE)
        mutex--;
    return end - (const uint8_t *)mutex;
}

/* The loader's lock is held, so its lists and counts stand still. */
static int examine(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)unused;
    const struct r_debug *debug = (const struct r_debug *)usp_linkmap_rendezvous();
    if (!debug || size < offsetof(struct dl_phdr_info, dlpi_subs))
        return 1;
    struct span data = find_private_data(debug->r_ldbase);
    const uint64_t *words = (const uint64_t *)data.data;
    uint32_t listed = 0;
    for (const struct link_map *link = debug->r_map; link; link = link->l_next)
        listed++;
    if (data.size < 16 || words[0] != (uintptr_t)debug->r_map || (uint32_t)words[1] != listed)
        return 1;

    size_t found = 0, array_words = 0;
    for (size_t i = 2 * NAMESPACES; i < data.size / 8; i++) {
        size_t mutex_words = mutexes_before(data.data, (const uint8_t *)&words[i]) / 8;
        size_t before = i - mutex_words - 1;
        if (words[i] != info->dlpi_adds || !mutex_words || before % NAMESPACES ||
            before < 2 * NAMESPACES || before > i || words[before] - 1 >= NAMESPACES)
            continue;
        if (found)
            return 1;
        found = i;
        array_words = before;
    }
    if (found) {
        struct loader_counts *counts = &usp_loader_counts;
        counts->namespaces = (const _Atomic uint64_t *)&words[array_words];
        counts->activity = (const _Atomic int32_t *)&debug->r_state;
        counts->modules = (uintptr_t)&words[1];
        counts->stride = array_words / NAMESPACES * 8;
        counts->loads = (const _Atomic uint64_t *)&words[found];
    }
    return 1;
}

void usp_loader_counts_find(void)
{
    dl_iterate_phdr(examine, NULL);
}

#else

void usp_loader_counts_find(void)
{
}

#endif

#include "local/loader.h"

#include <dlfcn.h>
#include <link.h>

#include "common/sys.h"
#include "elf/note.h"
#include "local/linkmap.h"
#include "local/startup.h"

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
#define HAS_FIND_OBJECT (_dl_find_object != NULL)
#endif

const Elf64_Phdr *usp_loaded_phdr(const struct loaded *module, uint32_t type)
{
    for (unsigned i = 0; i < module->phdr_count; i++)
        if (module->phdrs[i].p_type == type)
            return &module->phdrs[i];
    return NULL;
}

struct span usp_loaded_segment(const struct loaded *module, uint64_t address, uint32_t flags)
{
    for (unsigned i = 0; i < module->phdr_count; i++) {
        const Elf64_Phdr *header = &module->phdrs[i];
        uint64_t start = module->bias + header->p_vaddr;
        if (address - start < header->p_memsz && header->p_type == PT_LOAD &&
            (header->p_flags & flags) == flags)
            return (struct span){(const uint8_t *)start, header->p_memsz, start};
    }
    return (struct span){0};
}

struct span usp_loaded_build_id(const struct loaded *module)
{
    for (unsigned i = 0; i < module->phdr_count; i++) {
        const Elf64_Phdr *header = &module->phdrs[i];
        if (header->p_type != PT_NOTE)
            continue;
        uint64_t address = module->bias + header->p_vaddr;
        struct span notes = span_from(usp_loaded_segment(module, address, PF_R), address);
        notes.size = MIN(notes.size, header->p_filesz);
        struct span id = usp_elf_notes_build_id(notes, header->p_align);
        if (id.size)
            return id;
    }
    return (struct span){0};
}

void usp_loaded_measure(struct loaded *module)
{
    uint64_t low = UINT64_MAX, high = 0;
    for (unsigned i = 0; i < module->phdr_count; i++) {
        const Elf64_Phdr *header = &module->phdrs[i];
        if (header->p_type == PT_LOAD) {
            low = MIN(low, header->p_vaddr);
            high = MAX(high, header->p_vaddr + header->p_memsz);
        }
    }
    module->start = module->bias + MIN(low, high);
    module->end = module->bias + high;
}

bool usp_loaded_from_header(uint64_t address, const char *path, struct loaded *module)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)address;
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_phoff > PAGE_BYTES ||
        header->e_phoff % 8 || header->e_phnum * sizeof(Elf64_Phdr) > PAGE_BYTES - header->e_phoff)
        return false;
    *module = (struct loaded){.phdrs = (const Elf64_Phdr *)(address + header->e_phoff),
                              .phdr_count = header->e_phnum,
                              .path = path};
    const Elf64_Phdr *first = usp_loaded_phdr(module, PT_LOAD);
    if (!first)
        return false;
    module->bias = address - (first->p_vaddr - first->p_offset);
    usp_loaded_measure(module);
    return true;
}

bool usp_loader_find(uint64_t address, struct loaded *module)
{
    if (usp_startup_find(address, module))
        return true;
    if (!HAS_FIND_OBJECT)
        return usp_linkmap_find(address, module);
    struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) || !found.dlfo_link_map)
        return false;
    /* patchelf moves the program headers away from the first page. */
    return usp_loaded_from_header(page_down((uintptr_t)found.dlfo_map_start),
                                  found.dlfo_link_map->l_name, module) ||
           usp_linkmap_find(address, module);
}

uint64_t usp_loader_base(uint64_t address)
{
    if (likely(HAS_FIND_OBJECT)) {
        struct dl_find_object found;
        return _dl_find_object((void *)address, &found)
                   ? 0
                   : page_down((uintptr_t)found.dlfo_map_start);
    }
    struct loaded module;
    return usp_linkmap_find(address, &module) ? page_down(module.start) : 0;
}

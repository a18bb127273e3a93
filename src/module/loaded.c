#include "module/loaded.h"

#include <link.h>

#include "common/sys.h"
#include "elf/note.h"
#include "module/linkmap.h"
#include "module/startup.h"

/* glibc 2.35's struct dl_find_object, which older headers lack. */
struct found_object {
    uint64_t flags, start, end;
    const struct link_map *map;
    uint64_t eh_frame_hdr, reserved[7];
};

#ifdef UNSPOOL_NO_FIND_OBJECT
static int (*const find_object)(uint64_t address, struct found_object *found) = NULL;
#else
int find_object(uint64_t address, struct found_object *found) __asm__("_dl_find_object")
    __attribute__((weak));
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
        struct reader notes = {span_from(usp_loaded_segment(module, address, PF_R), address),
                               false};
        notes.rest.size = MIN(notes.rest.size, header->p_filesz);
        for (struct elf_note note; usp_elf_note_next(&notes, header->p_align, &note);)
            if (note.type == NT_GNU_BUILD_ID && note.name.size == sizeof ELF_NOTE_GNU &&
                !memcmp(note.name.data, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU))
                return note.desc;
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

bool usp_loaded_find(uint64_t address, struct loaded *module)
{
    if (usp_startup_find(address, module))
        return true;
    if (!find_object)
        return usp_linkmap_find(address, module);
    struct found_object found;
    if (find_object(address, &found) || !found.map)
        return false;
    /* patchelf moves the program headers away from the first page. */
    return usp_loaded_from_header(page_down(found.start), found.map->l_name, module) ||
           usp_linkmap_find(address, module);
}

uint64_t usp_loaded_base(uint64_t address)
{
    if (likely(find_object)) {
        struct found_object found;
        return find_object(address, &found) ? 0 : page_down(found.start);
    }
    struct loaded module;
    return usp_linkmap_find(address, &module) ? page_down(module.start) : 0;
}

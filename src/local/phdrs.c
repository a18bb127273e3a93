#include "local/phdrs.h"

#include <errno.h>
#include <sys/auxv.h>

#include "common/cold.h"
#include "common/sys.h"
#include "elf/note.h"

const Elf64_Phdr *usp_loaded_phdr(const struct loaded *module, uint32_t type)
{
    for (unsigned i = 0; i < module->phdr_count; i++)
        if (module->phdrs[i].p_type == type)
            return &module->phdrs[i];
    return NULL;
}

static const Elf64_Phdr *find_segment(const struct loaded *module, uint64_t address, uint32_t flags)
{
    for (unsigned i = 0; i < module->phdr_count; i++) {
        const Elf64_Phdr *header = &module->phdrs[i];
        if (address - module->bias - header->p_vaddr < header->p_memsz &&
            header->p_type == PT_LOAD && (header->p_flags & flags) == flags)
            return header;
    }
    return NULL;
}

const Elf64_Phdr *usp_loaded_segment_phdr(const struct loaded *module, uint64_t address)
{
    return find_segment(module, address, 0);
}

AUDIT_PATH struct span usp_loaded_segment(const struct loaded *module, uint64_t address,
                                          uint32_t flags)
{
    const Elf64_Phdr *header = find_segment(module, address, flags);
    if (!header)
        return (struct span){0};
    uint64_t start = module->bias + header->p_vaddr;
    return (struct span){(const uint8_t *)start, header->p_memsz, start};
}

struct span usp_loaded_build_id(const struct loaded *module)
{
    for (unsigned i = 0; i < module->phdr_count; i++) {
        const Elf64_Phdr *header = &module->phdrs[i];
        if (header->p_type != PT_NOTE)
            continue;
        struct span notes = loaded_bytes(module, module->bias + header->p_vaddr);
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

uint64_t usp_auxv(unsigned long type)
{
    int saved = errno;
    uint64_t value = getauxval(type);
    errno = saved;
    return value;
}

bool usp_loaded_program(struct loaded *module)
{
    uint64_t phdrs = usp_auxv(AT_PHDR);
    *module = (struct loaded){
        .phdrs = (const Elf64_Phdr *)phdrs, .phdr_count = usp_auxv(AT_PHNUM), .path = ""};
    if (!phdrs)
        return false;
    const Elf64_Phdr *own = usp_loaded_phdr(module, PT_PHDR);
    if (own)
        module->bias = phdrs - own->p_vaddr;
    else /* A static program may have no PT_PHDR, but its headers follow the ELF header. */
        usp_loaded_from_header(page_down(phdrs), "", module);
    usp_loaded_measure(module);
    module->is_permanent = true;
    return true;
}

bool usp_loaded_vdso(struct loaded *module)
{
    uint64_t header = usp_auxv(AT_SYSINFO_EHDR);
    if (!header || !usp_loaded_from_header(header, "linux-vdso.so.1", module))
        return false;
    module->is_permanent = true;
    return true;
}

const Elf64_Dyn *usp_loaded_dynamic(const struct loaded *module, int64_t tag,
                                    const Elf64_Dyn *previous)
{
    const Elf64_Phdr *header = usp_loaded_phdr(module, PT_DYNAMIC);
    if (!header)
        return NULL;
    const Elf64_Dyn *first = (const Elf64_Dyn *)(module->bias + header->p_vaddr);
    const Elf64_Dyn *end = first + header->p_memsz / sizeof *first;
    for (const Elf64_Dyn *entry = previous ? previous + 1 : first;
         entry < end && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry;
    return NULL;
}

/* glibc relocates the entry where it can write to it; musl never does. */
uint64_t usp_loaded_dynamic_address(const struct loaded *module, int64_t tag)
{
    const Elf64_Dyn *entry = usp_loaded_dynamic(module, tag, NULL);
    if (!entry)
        return 0;
    uint64_t pointer = entry->d_un.d_ptr;
    return loaded_holds(module, pointer) ? pointer : pointer + module->bias;
}

bool usp_loaded_index(const struct loaded *module, struct dwarf_index *index)
{
    const Elf64_Phdr *header = usp_loaded_phdr(module, PT_GNU_EH_FRAME);
    *index = (struct dwarf_index){0};
    if (!header ||
        !usp_dwarf_hdr_parse(loaded_bytes(module, module->bias + header->p_vaddr), &index->hdr))
        return false;
    index->section.bytes = usp_loaded_segment(module, index->hdr.eh_frame, PF_R);
    return index->section.bytes.size;
}

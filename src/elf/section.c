#include "elf/section.h"

bool usp_elf_shdr(const struct elf_file *file, uint32_t index, Elf64_Shdr *shdr)
{
    return index < file->shdr_count &&
           usp_elf_read(file, file->shdr_position + index * sizeof *shdr, shdr, sizeof *shdr);
}

struct elf_extent usp_elf_shdr_extent(const struct elf_file *file, const Elf64_Shdr *shdr)
{
    if (shdr->sh_type == SHT_NOBITS || shdr->sh_offset > file->size ||
        shdr->sh_size > file->size - shdr->sh_offset)
        return (struct elf_extent){0};
    return (struct elf_extent){shdr->sh_offset, shdr->sh_size, shdr->sh_addr};
}

bool usp_elf_section_next(const struct elf_file *file, struct elf_sections *sections)
{
    if (!sections->index && usp_elf_shdr(file, file->shdr_names, &sections->shdr))
        sections->names = usp_elf_shdr_extent(file, &sections->shdr);
    while (usp_elf_shdr(file, ++sections->index, &sections->shdr))
        if (usp_elf_shdr_extent(file, &sections->shdr).size)
            return true;
    return false;
}

void usp_elf_section_name(const struct elf_file *file, const struct elf_sections *sections,
                          char name[SECTION_NAME_MAX])
{
    struct elf_extent names = sections->names;
    names.size = MIN(names.size, (uint64_t)sections->shdr.sh_name + SECTION_NAME_MAX);
    usp_elf_string(file, names, sections->shdr.sh_name, name, SECTION_NAME_MAX);
}

static bool is_wanted(const struct elf_file *file, const struct elf_sections *sections,
                      enum elf_section wanted)
{
    static const char names[][SECTION_NAME_MAX] = {
        [SECTION_EH_FRAME] = ".eh_frame",       [SECTION_DEBUG_FRAME] = ".debug_frame",
        [SECTION_DEBUG_INFO] = ".debug_info",   [SECTION_DEBUGALTLINK] = ".gnu_debugaltlink",
        [SECTION_DEBUG_SUP] = ".debug_sup",     [SECTION_DEBUGLINK] = ".gnu_debuglink",
        [SECTION_DEBUGDATA] = ".gnu_debugdata",
    };
    if (wanted == SECTION_SYMTAB)
        return sections->shdr.sh_type == SHT_SYMTAB;
    if (wanted == SECTION_DYNSYM)
        return sections->shdr.sh_type == SHT_DYNSYM;
    /* Reading a name takes a system call, which the flags can often spare. */
    if (!(sections->shdr.sh_flags & SHF_ALLOC) == (wanted == SECTION_EH_FRAME))
        return false;

    char name[SECTION_NAME_MAX];
    usp_elf_section_name(file, sections, name);
    return !strcmp(name, names[wanted]) ||
           (!strncmp(name, ".zdebug", 7) && !strcmp(name + 2, names[wanted] + 1));
}

bool usp_elf_section_find(const struct elf_file *file, enum elf_section wanted, Elf64_Shdr *shdr)
{
    for (struct elf_sections sections = {0}; usp_elf_section_next(file, &sections);) {
        if (is_wanted(file, &sections, wanted)) {
            *shdr = sections.shdr;
            return true;
        }
    }
    return false;
}

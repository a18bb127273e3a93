#include "elf/symbol.h"

#include "elf/section.h"

bool usp_elf_symtab(const struct elf_file *file, struct elf_symbols *symbols)
{
    Elf64_Shdr shdr;
    if (!usp_elf_section_find(file, SECTION_SYMTAB, &shdr))
        return false;
    *symbols = (struct elf_symbols){.table = usp_elf_shdr_extent(file, &shdr)};
    if (!usp_elf_shdr(file, shdr.sh_link, &shdr))
        return false;
    symbols->strings = usp_elf_shdr_extent(file, &shdr);
    return true;
}

static uint64_t room_in_section(const struct elf_file *file, const Elf64_Sym *symbol)
{
    Elf64_Shdr shdr;
    if (!usp_elf_shdr(file, symbol->st_shndx, &shdr) || !(shdr.sh_flags & SHF_EXECINSTR))
        return 0;
    uint64_t offset = symbol->st_value - shdr.sh_addr;
    return offset < shdr.sh_size ? shdr.sh_size - offset : 0;
}

uint64_t usp_elf_symbol_room(const struct elf_file *file, const Elf64_Sym *symbol)
{
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC;
    if (!symbol->st_name || symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS)
        return 0;
    if (is_function && symbol->st_size)
        return symbol->st_size;
    if (is_function && !file->shdr_count)
        return usp_elf_extent_from(file, symbol->st_value).size;
    /* Assembly often leaves out .type, and so do labels of data: only the section tells. */
    if (!is_function && type != STT_NOTYPE)
        return 0;
    uint64_t room = room_in_section(file, symbol);
    return symbol->st_size ? MIN(symbol->st_size, room) : room;
}

static size_t leading_underscores(const char *name)
{
    size_t count = 0;
    while (name[count] == '_')
        count++;
    return count;
}

bool usp_elf_alias_is_better(const char *name, enum elf_reach reach, const char *other,
                             enum elf_reach other_reach)
{
    /* Weakness counts only after spelling: glibc's `write` is a weak alias of `__write`. */
    int circle = (int)(reach + 1) / 2, other_circle = (int)(other_reach + 1) / 2;
    if (circle != other_circle)
        return circle > other_circle;
    size_t underscores = leading_underscores(name), other_underscores = leading_underscores(other);
    if (underscores != other_underscores)
        return underscores < other_underscores;
    if (reach != other_reach)
        return reach > other_reach;
    size_t length = strlen(name), other_length = strlen(other);
    return length != other_length ? length < other_length : strcmp(name, other) < 0;
}

uint64_t usp_elf_variable(const struct elf_file *file, const struct elf_symbols *symbols,
                          const char *name, uint64_t size)
{
    Elf64_Sym batch[256];
    char spelling[64];
    struct elf_extent rest = symbols->table;
    for (size_t count; (count = usp_elf_take(file, &rest, batch, sizeof *batch, COUNT_OF(batch)));)
        for (const Elf64_Sym *symbol = batch; symbol < batch + count; symbol++)
            if (ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT && symbol->st_shndx != SHN_UNDEF &&
                (!size || symbol->st_size == size) &&
                usp_elf_string(file, symbols->strings, symbol->st_name, spelling,
                               sizeof spelling) &&
                !strcmp(spelling, name))
                return symbol->st_value;
    return 0;
}

#include "image/plt_names.h"

#include <errno.h>

#include "elf/plt.h"
#include "elf/section.h"
#include "image/file.h"

#define SUFFIX "@plt"

/* A target (struct plt_stub) is a slot's address or, with this bit, an index. */
#define LAZY_TARGET (1ULL << 63)

struct stubs {
    struct symbol_index *index;
    const struct elf_file *image;
    const struct elf_dynamic *dynamic;
    const struct plt_format *plt;
    struct pages found;   /* sorted pairs: the target; the address times 256 plus the size */
    struct pages named;   /* entries */
    struct pages symbols; /* a copy of .dynsym, where that is cheaper than a read for each stub */
    size_t strings_used;  /* the index's strings grow in steps */
};

static int find_in(struct stubs *stubs, struct elf_extent extent)
{
    struct pages copy;
    int error = usp_image_copy(&copy, stubs->image, extent);
    if (error || !copy.size)
        return error_if_passing(error);

    struct pair *next = usp_pages_extend(&stubs->found, (copy.size / 8 + 1) * sizeof *next);
    if (next) {
        struct plt_stub stub;
        for (struct span code = pages_span(&copy, extent.address); stubs->plt->next(&code, &stub);)
            *next++ = (struct pair){stub.target | (stub.is_lazy ? LAZY_TARGET : 0),
                                    stub.address << 8 | stub.size};
        usp_pages_shrink(&stubs->found, (uint8_t *)next - (uint8_t *)stubs->found.data);
    }
    pages_free(&copy);
    return next ? 0 : -ENOMEM;
}

static int find_in_sections(struct stubs *stubs)
{
    int error = 0;
    for (struct elf_sections all = {0}; !error && usp_elf_section_next(stubs->image, &all);) {
        char name[SECTION_NAME_MAX] = "";
        if (all.shdr.sh_flags & SHF_EXECINSTR)
            usp_elf_section_name(stubs->image, &all, name);
        if (!strcmp(name, ".plt") || !strncmp(name, ".plt.", 5) || !strcmp(name, ".iplt"))
            error = find_in(stubs, usp_elf_shdr_extent(stubs->image, &all.shdr));
    }
    return error;
}

/* Without sections: lld puts the PLT after the code, and the other linkers before it. */
static int find_in_segments(struct stubs *stubs)
{
    const struct elf_extent *relocations = &stubs->dynamic->plt_relocations;
    uint64_t window = 2 * relocations->size + PAGE_BYTES;
    int error = 0;
    Elf64_Phdr phdr;
    for (uint32_t i = 0; !error && usp_elf_phdr(stubs->image, i, &phdr); i++) {
        if (phdr.p_type != PT_LOAD || !(phdr.p_flags & PF_X))
            continue;
        struct elf_extent head = usp_elf_phdr_extent(stubs->image, &phdr);
        if (relocations->address - head.address < head.size)
            head = extent_skip(head, relocations->address - head.address + relocations->size);
        struct elf_extent tail = extent_skip(head, head.size);
        if (head.size > 2 * window) {
            tail = extent_skip(head, head.size - window);
            head.size = window;
        }
        error = find_in(stubs, head);
        if (!error)
            error = find_in(stubs, tail);
    }
    return error;
}

/* Where the strings have the name of what a relocation points its slot at; 0 if nowhere. */
static size_t target_name(const struct stubs *stubs, const Elf64_Rela *relocation)
{
    uint32_t type = ELF64_R_TYPE(relocation->r_info);
    if (type == stubs->plt->irelative) {
        /* The function's symbol marks its resolver. */
        struct symbol symbol;
        if (!usp_symbols_find(stubs->index, relocation->r_addend, &symbol) ||
            symbol.start != (uint64_t)relocation->r_addend)
            return 0;
        return symbol.name - (const char *)stubs->index->strings.data;
    }
    if (type != stubs->plt->jump_slot && type != stubs->plt->glob_dat)
        return 0;

    Elf64_Sym symbol;
    uint64_t offset = ELF64_R_SYM(relocation->r_info) * sizeof symbol;
    struct elf_extent rest = extent_skip(stubs->dynamic->all_symbols, offset);
    if (offset + sizeof symbol <= stubs->symbols.size)
        memcpy(&symbol, (const uint8_t *)stubs->symbols.data + offset, sizeof symbol);
    else if (!usp_elf_take(stubs->image, &rest, &symbol, sizeof symbol, 1))
        return 0;
    return symbol.st_name < stubs->dynamic->symbols.strings.size ? symbol.st_name : 0;
}

static int name_stub(struct stubs *stubs, uint64_t target, const Elf64_Rela *relocation)
{
    const struct pair *stub =
        pairs_floor(stubs->found.data, stubs->found.size / sizeof *stub, target);
    size_t name = stub && stub->key == target ? target_name(stubs, relocation) : 0;
    struct pages *strings = &stubs->index->strings;
    size_t length = name ? strlen((const char *)strings->data + name) : 0;
    if (!length || stubs->strings_used + length > SECTION_BYTES_MAX)
        return 0;

    size_t size = length + sizeof SUFFIX;
    if (size > strings->size - stubs->strings_used &&
        !usp_pages_extend(strings, size + 16 * PAGE_BYTES))
        return -ENOMEM;
    struct pair *pair = usp_pages_extend(&stubs->named, sizeof *pair);
    if (!pair)
        return -ENOMEM;
    char *text = strings->data;
    memcpy(text + stubs->strings_used, text + name, length);
    memcpy(text + stubs->strings_used + length, SUFFIX, sizeof SUFFIX);
    *pair = entry_pair(stub->value >> 8,
                       (struct entry){.name = stubs->strings_used, .size = stub->value & 0xff});
    stubs->strings_used += size;
    return 0;
}

static int apply(struct stubs *stubs, struct elf_extent extent, bool is_indexed)
{
    struct pages copy;
    int error = usp_image_copy(&copy, stubs->image, extent);
    const Elf64_Rela *relocations = copy.data;
    for (size_t i = 0; !error && i < copy.size / sizeof *relocations; i++) {
        error = name_stub(stubs, relocations[i].r_offset, &relocations[i]);
        if (!error && is_indexed)
            error = name_stub(stubs, i | LAZY_TARGET, &relocations[i]);
    }
    pages_free(&copy);
    return error_if_passing(error);
}

static int apply_all(struct stubs *stubs)
{
    const struct elf_dynamic *dynamic = stubs->dynamic;
    int error = 0;
    if (dynamic->all_symbols.size) {
        error = apply(stubs, dynamic->plt_relocations, true);
        /* Without sections, a tail call through the GOT could pass for a stub of .plt.got. */
        return error || !stubs->image->shdr_count ? error
                                                  : apply(stubs, dynamic->relocations, false);
    }
    /* A static program has relocations for its IFUNCs, and no dynamic section to list them. */
    for (struct elf_sections all = {0}; !error && usp_elf_section_next(stubs->image, &all);)
        if (all.shdr.sh_type == SHT_RELA && all.shdr.sh_flags & SHF_ALLOC)
            error = apply(stubs, usp_elf_shdr_extent(stubs->image, &all.shdr), false);
    return error;
}

int usp_plt_names_add(struct symbol_index *index, const struct elf_file *image,
                      const struct elf_dynamic *dynamic, const struct plt_format *plt)
{
    enum { BYTES_PER_READ = 1024 }; /* copying this many takes about as long as a system call */
    struct stubs stubs = {index, image, dynamic, plt, .strings_used = index->strings.size};
    int error = image->shdr_count ? find_in_sections(&stubs) : find_in_segments(&stubs);
    size_t count = stubs.found.size / sizeof(struct pair);
    if (!error && count * BYTES_PER_READ > dynamic->symbols.table.size)
        error = error_if_passing(usp_image_copy(&stubs.symbols, image, dynamic->symbols.table));
    if (!error && count) {
        usp_sort_pairs(stubs.found.data, count);
        error = apply_all(&stubs);
    }

    if (!error && stubs.named.size) {
        usp_sort_pairs(stubs.named.data, stubs.named.size / sizeof(struct pair));
        void *room = usp_pages_extend(&index->entries, stubs.named.size);
        if (room)
            memcpy(room, stubs.named.data, stubs.named.size);
        else
            error = -ENOMEM;
    }
    usp_pages_shrink(&index->strings, stubs.strings_used);
    pages_free(&stubs.found);
    pages_free(&stubs.named);
    pages_free(&stubs.symbols);
    return error;
}

#include "elf/dynamic.h"

#include "elf/section.h"

/* Ends loops over a loaded image, where no file size does. */
enum { ENTRIES_MAX = 1 << 16, SYMBOLS_MAX = 1 << 24 };

struct tags {
    uint64_t symtab, strtab, strsz, hash, gnu_hash, jmprel, pltrelsz, rela, relasz, relacount,
        debug;
};

static uint64_t *tag_place(struct tags *tags, int64_t tag)
{
    switch (tag) {
    case DT_SYMTAB:
        return &tags->symtab;
    case DT_STRTAB:
        return &tags->strtab;
    case DT_STRSZ:
        return &tags->strsz;
    case DT_HASH:
        return &tags->hash;
    case DT_GNU_HASH:
        return &tags->gnu_hash;
    case DT_JMPREL:
        return &tags->jmprel;
    case DT_PLTRELSZ:
        return &tags->pltrelsz;
    case DT_RELA:
        return &tags->rela;
    case DT_RELASZ:
        return &tags->relasz;
    case DT_RELACOUNT:
        return &tags->relacount;
    case DT_DEBUG:
        return &tags->debug;
    default:
        return NULL;
    }
}

static void read_tags(const struct elf_file *file, struct tags *tags)
{
    struct elf_extent rest = usp_elf_segment(file, PT_DYNAMIC);
    rest.size = MIN(rest.size, ENTRIES_MAX * sizeof(Elf64_Dyn));
    Elf64_Dyn entries[8];
    for (size_t count; (count = usp_elf_take(file, &rest, entries, sizeof *entries, 8));) {
        for (size_t i = 0; i < count; i++) {
            if (entries[i].d_tag == DT_NULL)
                return;
            uint64_t *place = tag_place(tags, entries[i].d_tag);
            if (place)
                *place = entries[i].d_un.d_val;
        }
    }
}

/* glibc's loader adds the bias to these pointers where it can write them; musl's never does. */
static struct elf_extent follow(const struct elf_file *file, uint64_t pointer, uint64_t size)
{
    struct elf_extent extent = {0};
    if (pointer && file->bias)
        extent = usp_elf_extent_from(file, pointer - file->bias);
    if (pointer && !extent.size)
        extent = usp_elf_extent_from(file, pointer);
    extent.size = MIN(extent.size, size);
    return extent;
}

/* DT_GNU_HASH states no count: the last symbol ends the chain that starts last. */
static uint64_t count_by_gnu_hash(const struct elf_file *file, struct elf_extent table)
{
    struct {
        uint32_t buckets, first_symbol, bloom_words, shift;
    } head;
    if (!usp_elf_take(file, &table, &head, sizeof head, 1) || head.buckets > SYMBOLS_MAX)
        return 0;
    struct elf_extent buckets = extent_skip(table, head.bloom_words * sizeof(uint64_t));
    struct elf_extent chains = extent_skip(buckets, head.buckets * sizeof(uint32_t));
    buckets.size -= chains.size;

    uint32_t words[64], last = 0;
    for (size_t count; (count = usp_elf_take(file, &buckets, words, 4, COUNT_OF(words)));)
        for (size_t i = 0; i < count; i++)
            last = MAX(last, words[i]);
    if (last < head.first_symbol)
        return 0;

    chains = extent_skip(chains, (last - head.first_symbol) * sizeof(uint32_t));
    for (size_t count; (count = usp_elf_take(file, &chains, words, 4, COUNT_OF(words)));)
        for (size_t i = 0; i < count; i++)
            if (++last > SYMBOLS_MAX || words[i] & 1)
                return MIN(last, SYMBOLS_MAX);
    return 0;
}

static uint64_t count_symbols(const struct elf_file *file, const struct tags *tags)
{
    Elf64_Shdr shdr;
    if (usp_elf_section_find(file, SECTION_DYNSYM, &shdr))
        return shdr.sh_size / sizeof(Elf64_Sym);

    struct {
        uint32_t buckets, chains;
    } head;
    struct elf_extent hash = follow(file, tags->hash, sizeof head);
    if (usp_elf_take(file, &hash, &head, sizeof head, 1))
        return MIN(head.chains, SYMBOLS_MAX);
    return count_by_gnu_hash(file, follow(file, tags->gnu_hash, UINT64_MAX));
}

void usp_elf_dynamic(const struct elf_file *file, struct elf_dynamic *dynamic)
{
    struct tags tags = {0};
    read_tags(file, &tags);
    dynamic->debug = tags.debug;
    dynamic->all_symbols = follow(file, tags.symtab, UINT64_MAX);
    dynamic->symbols = (struct elf_symbols){
        .table = dynamic->all_symbols,
        .strings = follow(file, tags.strtab, tags.strsz),
        .is_dynamic = true,
    };
    if (dynamic->all_symbols.size) {
        uint64_t size = count_symbols(file, &tags) * sizeof(Elf64_Sym);
        dynamic->symbols.table.size = MIN(size, dynamic->all_symbols.size);
    }
    dynamic->plt_relocations = follow(file, tags.jmprel, tags.pltrelsz);
    dynamic->relocations =
        extent_skip(follow(file, tags.rela, tags.relasz), tags.relacount * sizeof(Elf64_Rela));
}

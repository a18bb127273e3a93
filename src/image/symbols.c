#include "image/symbols.h"

#include <errno.h>

#include "dwarf/hdr.h"
#include "image/plt_names.h"
#include "image/unpack.h"

enum { SYMBOLS_AT_ONCE = 2048 };

struct builder {
    struct symbol_index *index;
    struct pages batch;
    bool has_locals; /* so no function lacks a symbol, as far as we can tell */
};

/* ---- Collecting ---- */

static int add_strings(struct pages *strings, const struct elf_file *file, struct elf_extent extent)
{
    if (!extent.size || extent.size > SECTION_BYTES_MAX - strings->size)
        return -UNSPOOL_ENOTELF;
    int error = usp_image_append(strings, file, extent);
    if (!error)
        ((char *)strings->data)[strings->size - 1] = '\0';
    return error;
}

static int add_table(struct builder *builder, const struct elf_file *file,
                     const struct elf_symbols *symbols)
{
    struct symbol_index *index = builder->index;
    size_t base = index->strings.size;
    int error = add_strings(&index->strings, file, symbols->strings);
    struct elf_extent rest = symbols->table;
    size_t most = rest.size / sizeof(Elf64_Sym);
    if (error || !most || rest.size > SECTION_BYTES_MAX)
        return error_if_passing(error);
    struct pair *next = usp_pages_extend(&index->entries, most * sizeof *next);
    if (!next)
        return -ENOMEM;

    const char *strings = (const char *)index->strings.data + base;
    Elf64_Sym *batch = builder->batch.data;
    for (size_t count;
         (count = usp_elf_take(file, &rest, batch, sizeof *batch, SYMBOLS_AT_ONCE));) {
        for (const Elf64_Sym *symbol = batch; symbol < batch + count; symbol++) {
            uint64_t room = usp_elf_symbol_room(file, symbol);
            if (!room || symbol->st_name >= symbols->strings.size)
                continue;
            /* Plugins of compilers mark ranges of code with labels such as .annobin_x.c, and
             * Arm's assemblers with $x and $d. */
            if (!symbol->st_size &&
                (strings[symbol->st_name] == '.' || strings[symbol->st_name] == '$'))
                continue;
            struct entry entry = {.name = base + symbol->st_name,
                                  .size = MIN(room, ENTRY_SIZE_MAX),
                                  .reach = symbol_reach(symbol, symbols->is_dynamic),
                                  .is_unsized = !symbol->st_size};
            builder->has_locals |= entry.reach == REACH_LOCAL;
            *next++ = entry_pair(symbol->st_value, entry);
        }
    }
    usp_pages_shrink(&index->entries, (uint8_t *)next - (uint8_t *)index->entries.data);
    return 0;
}

static int add_symtab(struct builder *builder, const struct elf_file *file)
{
    struct elf_symbols symbols;
    return usp_elf_symtab(file, &symbols) ? add_table(builder, file, &symbols) : 0;
}

static NOINLINE int add_debug_file(struct builder *builder, const struct elf_file *image,
                                   const struct origin *origin)
{
    struct image_file debug;
    int error = usp_debugfile_open(&debug, image, origin, SECTION_SYMTAB, NULL);
    if (error)
        return error_if_passing(error);
    error = add_symtab(builder, &debug.elf);
    return usp_image_file_close(&debug) ? error : -EAGAIN;
}

static NOINLINE int add_debugdata(struct builder *builder, const struct elf_file *image)
{
    struct pages bytes;
    struct elf_file file;
    int error = usp_unpack_debugdata(&bytes, image);
    if (!error && !usp_elf_open_bytes(&file, bytes.data, bytes.size))
        error = add_symtab(builder, &file);
    pages_free(&bytes);
    builder->index->lack = error == -UNSPOOL_ENOLZMA ? error : 0;
    return error_if_passing(error);
}

/* ---- Symbols without a size ---- */

/* .eh_frame_hdr, read where it lies: few symbols need it. */
struct hdr_in_file {
    const struct elf_file *image;
    struct elf_extent extent;
    struct dwarf_hdr hdr;
};

static size_t read_hdr(void *arg, uint64_t address, void *buffer, size_t size)
{
    const struct hdr_in_file *in = arg;
    struct elf_extent rest = extent_skip(in->extent, address - in->extent.address);
    return usp_elf_take(in->image, &rest, buffer, 1, size);
}

/* How far a symbol without a size reaches, given `room` up to the next symbol. It ends where the
 * next FDE starts, as a function whose own symbol was stripped may begin there. If static
 * functions have no symbols at all, nothing but an FDE vouches for more than its first byte. */
static uint64_t infer_size(const struct builder *builder, const struct dwarf_hdr *hdr,
                           uint64_t start, uint64_t room)
{
    size_t number;
    struct pair own = {0}, next;
    if (hdr->count && usp_dwarf_hdr_search(hdr, start, &number, &own) &&
        usp_dwarf_hdr_entry(hdr, (number + 1) % hdr->count, &next) && next.key > start)
        room = MIN(room, next.key - start);
    return (hdr->count && own.key == start) || builder->has_locals ? room : 1;
}

/* ---- Indexing ---- */

static bool is_better(const char *strings, struct entry entry, struct entry other)
{
    if (entry.is_unsized != other.is_unsized)
        return other.is_unsized;
    if (entry.size != other.size)
        return entry.size > other.size;
    return usp_elf_alias_is_better(strings + entry.name, entry.reach, strings + other.name,
                                   other.reach);
}

/* Sorts the entries, and leaves one for each address. */
static void index_symbols(const struct builder *builder, const struct elf_file *image)
{
    struct symbol_index *index = builder->index;
    struct pair *pairs = index->entries.data;
    size_t count = index->entries.size / sizeof *pairs, kept = 0;
    usp_sort_pairs(pairs, count);

    struct hdr_in_file in = {.image = image, .extent = usp_elf_segment(image, PT_GNU_EH_FRAME)};
    usp_dwarf_hdr_open(&in.hdr, read_hdr, &in, in.extent.address, in.extent.size);
    uint64_t covered = 0;
    for (size_t i = 0; i < count;) {
        uint64_t start = pairs[i].key;
        struct entry best = entry_of(&pairs[i]);
        while (++i < count && pairs[i].key == start)
            if (is_better(index->strings.data, entry_of(&pairs[i]), best))
                best = entry_of(&pairs[i]);

        best.is_nested = covered > start;
        if (best.is_unsized && best.is_nested)
            continue; /* a label inside a function */
        if (best.is_unsized) {
            uint64_t room = MIN(best.size, i < count ? pairs[i].key - start : UINT64_MAX);
            best.size = infer_size(builder, &in.hdr, start, room);
        }
        covered = MAX(covered, start + best.size);
        pairs[kept++] = entry_pair(start, best);
    }
    index->symbol_count = kept;
    usp_pages_shrink(&index->entries, kept * sizeof *pairs);
}

int usp_symbols_load(struct symbol_index *index, const struct elf_file *image,
                     const struct origin *origin, const struct plt_format *plt)
{
    *index = (struct symbol_index){0};
    struct builder builder = {.index = index};
    int error = usp_pages_new(&builder.batch, SYMBOLS_AT_ONCE * sizeof(Elf64_Sym));
    if (error)
        return error;

    struct elf_dynamic dynamic;
    usp_elf_dynamic(image, &dynamic);
    error = add_table(&builder, image, &dynamic.symbols);
    dynamic.symbols.strings.size = index->strings.size;
    builder.has_locals = false;
    if (!error)
        error = add_symtab(&builder, image);
    if (!error && !builder.has_locals)
        error = add_debug_file(&builder, image, origin);
    if (!error && !builder.has_locals)
        error = add_debugdata(&builder, image);
    pages_free(&builder.batch);

    if (!error) {
        index_symbols(&builder, image);
        error = usp_plt_names_add(index, image, &dynamic, plt);
    }
    if (error)
        usp_symbols_free(index);
    return error;
}

#include "image/symbols.h"

#include <errno.h>

#include "dwarf/pointer.h"
#include "image/symbol_index.h"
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
            /* Plugins of compilers mark ranges of code with labels such as .annobin_x.c. */
            if (!symbol->st_size && strings[symbol->st_name] == '.')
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
    int error = usp_debugfile_open(&debug, image, origin, SECTION_SYMTAB);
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
    return error_if_passing(error);
}

/* ---- Symbols without a size ---- */

/* The table of .eh_frame_hdr in the one form that linkers write; `address` is its base. */
static struct elf_extent fde_table(const struct elf_file *image)
{
    static const uint8_t usual[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                    DW_EH_PE_datarel | DW_EH_PE_sdata4};
    struct {
        uint8_t form[sizeof usual];
        uint32_t eh_frame, count;
    } head;
    struct elf_extent table = usp_elf_segment(image, PT_GNU_EH_FRAME);
    uint64_t base = table.address;
    if (!usp_elf_take(image, &table, &head, sizeof head, 1) ||
        memcmp(head.form, usual, sizeof usual) != 0)
        return (struct elf_extent){0};
    return (struct elf_extent){table.position, MIN(table.size, head.count * 8ULL), base};
}

/* How far a symbol without a size reaches, given `room` up to the next symbol. It ends where the
 * next FDE starts, as a function whose own symbol was stripped may begin there. If static
 * functions have no symbols at all, nothing but an FDE vouches for more than its first byte. */
static uint64_t infer_size(const struct builder *builder, const struct elf_file *image,
                           struct elf_extent table, uint64_t start, uint64_t room)
{
    bool has_fde = false;
    for (uint64_t low = 0, high = table.size / 8; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        int32_t offset;
        if (!usp_elf_read(image, table.position + middle * 8, &offset, sizeof offset))
            break;
        uint64_t function = table.address + offset;
        has_fde |= function == start;
        if (function <= start) {
            low = middle + 1;
        } else {
            high = middle;
            room = MIN(room, function - start);
        }
    }
    return has_fde || builder->has_locals ? room : 1;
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

    struct elf_extent table = fde_table(image);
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
            best.size = infer_size(builder, image, table, start, room);
        }
        covered = MAX(covered, start + best.size);
        pairs[kept++] = entry_pair(start, best);
    }
    index->symbol_count = kept;
    usp_pages_shrink(&index->entries, kept * sizeof *pairs);
}

int usp_symbols_load(struct symbol_index *index, const struct elf_file *image,
                     const struct origin *origin)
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
        error = usp_plt_names_add(index, image, &dynamic);
    }
    if (error)
        usp_symbols_free(index);
    return error;
}

/* ---- Searching ---- */

static bool find(const struct symbol_index *index, size_t first, size_t count, uint64_t address,
                 struct symbol *symbol)
{
    if (!count)
        return false;
    const struct pair *pair =
        pairs_floor((const struct pair *)index->entries.data + first, count, address);
    for (; pair; pair = entry_of(pair).is_nested ? pair - 1 : NULL) {
        struct entry entry = entry_of(pair);
        if (address - pair->key < entry.size) {
            const char *name = (const char *)index->strings.data + entry.name;
            *symbol = (struct symbol){name, pair->key, entry.size};
            return name[0];
        }
    }
    return false;
}

bool usp_symbols_find(const struct symbol_index *index, uint64_t address, struct symbol *symbol)
{
    /* Stubs come first, as mold gives them symbols of its own, spelled name$plt. */
    size_t stub_count = index->entries.size / sizeof(struct pair) - index->symbol_count;
    return find(index, index->symbol_count, stub_count, address, symbol) ||
           find(index, 0, index->symbol_count, address, symbol);
}

size_t usp_symbols_bytes(const struct symbol_index *index)
{
    return pages_bytes(&index->entries) + pages_bytes(&index->strings);
}

void usp_symbols_free(struct symbol_index *index)
{
    pages_free(&index->entries);
    pages_free(&index->strings);
    index->symbol_count = 0;
}

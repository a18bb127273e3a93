/* Loads the tables and names of arbitrary bytes, as a file and as a loaded image. */
#include <stdlib.h>

#include "elf/layout.h"
#include "elf/note.h"
#include "image/symbols.h"
#include "image/tables.h"
#include "x86_64/arch.h"

#define BASE 0x7f0000000000

static size_t read_span(void *arg, uint64_t address, void *buffer, size_t size)
{
    struct span rest = span_from(*(const struct span *)arg, address);
    size = MIN(size, rest.size);
    if (size)
        memcpy(buffer, rest.data, size);
    return size;
}

static void require(bool holds)
{
    if (!holds)
        abort();
}

static void ask(const struct symbol_index *names, const struct frames tables[2], uint64_t address)
{
    struct symbol symbol;
    if (usp_symbols_find(names, address, &symbol)) {
        /* ASan does not watch our own pages. */
        size_t offset = symbol.name - (const char *)names->strings.data;
        require(offset < names->strings.size && address - symbol.start < symbol.size &&
                memchr(symbol.name, '\0', names->strings.size - offset));
    }
    struct dwarf_fde fde;
    for (int i = 0; i < 2; i++)
        if (usp_dwarf_index_find(&tables[i].index, address, &fde) == END_NONE)
            require(fde.start <= address && address < fde.end);
}

static void examine(const struct elf_file *image)
{
    struct build_id id;
    usp_elf_build_id(image, &id);
    require(id.size <= BUILD_ID_MAX);

    struct elf_layout layout;
    uint64_t address;
    if (usp_elf_layout(image, &layout)) {
        usp_elf_layout_address(&layout, PAGE_BYTES, &address);
        usp_elf_layout_bias(&layout, BASE, PAGE_BYTES, 0, &address);
    }

    const struct origin origin = {.root = "/dev/null", .path = "/dev/null/image"};
    struct symbol_index names;
    struct frames tables[2];
    usp_symbols_load(&names, image, &origin, &arch_x86_64.plt);
    usp_frames_load_eh(&tables[0], image);
    usp_frames_load_debug(&tables[1], image, &origin);
    const struct pair *entries = names.entries.data;
    for (size_t i = 0; i < names.entries.size / sizeof *entries; i++) {
        ask(&names, tables, entries[i].key);
        ask(&names, tables, entries[i].key + entry_of(&entries[i]).size);
    }
    for (address = 0; address < 2 * PAGE_BYTES; address += 128) {
        struct frame_records records;
        struct dwarf_fde fde;
        ask(&names, tables, address);
        usp_frames_fetch(image, address, &records, &fde);
    }
    usp_symbols_free(&names);
    usp_frames_free(&tables[0]);
    usp_frames_free(&tables[1]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct elf_file image;
    if (!usp_elf_open_bytes(&image, data, size))
        examine(&image);
    struct span memory = {data, size, BASE};
    if (!usp_elf_open_loaded(&image, read_span, &memory, BASE))
        examine(&image);

    struct elf_note note;
    for (struct span notes = memory; usp_elf_note_next(&notes, size % 16, &note);)
        require(span_holds(memory, note.desc.address, note.desc.size));
    return 0;
}

#include "local/symbols.h"

#include <errno.h>

#include "common/hash.h"
#include "common/signals.h"
#include "elf/dynamic.h"
#include "image/symbols.h"
#include "local/backing.h"
#include "local/host.h"
#include "local/loader.h"
#include "local/selfmaps.h"

static enum name_result result_of(size_t length, size_t size)
{
    if (!length)
        return NAME_UNKNOWN;
    return length < size ? NAME_FOUND : NAME_CUT;
}

static enum name_result copy_text(char *buffer, size_t size, const char *text)
{
    size_t length = strlen(text);
    if (size) {
        memcpy(buffer, text, MIN(length, size - 1));
        buffer[MIN(length, size - 1)] = '\0';
    }
    return result_of(length, size);
}

/* Without a build-id, two files can load the same bytes and differ in their symbols alone. */
static NOINLINE uint64_t stamp_of(const struct loaded *module)
{
    struct file_stamp stamp;
    if (module->is_permanent || usp_loaded_build_id(module).size ||
        usp_image_file_stamp(module->path, &stamp))
        return 0;
    return hash_bytes(0, &stamp, sizeof stamp);
}

static int load_symbols(const struct loaded *module, struct slot_data *data)
{
    struct backing backing;
    data->stamp = stamp_of(module);
    int error = usp_backing_open(&backing, module);
    if (!error)
        error = usp_symbols_load(&data->symbols, &backing.file.elf, &backing.origin, &HOST->plt);
    return usp_backing_close(&backing) ? error : -EAGAIN;
}

const struct symbol_index *usp_local_pin_symbols(const struct loaded *module,
                                                 struct module_slot **slot)
{
    uint64_t stamp = stamp_of(module);
    for (int tries = 2; tries && (*slot = usp_module_slots_pin(module)); tries--) {
        const struct slot_data *data =
            usp_module_slots_data(*slot, SLOT_SYMBOLS, module, load_symbols);
        if (data && data->stamp == stamp)
            return &data->symbols;
        usp_module_slots_unpin(*slot);
        if (!data)
            break;
        usp_module_slots_evict(*slot);
    }
    return NULL;
}

/* ---- Without an index: a process may crash because it is out of memory or descriptors ---- */

enum { ALIAS_BYTES = 48 };

struct match {
    uint64_t start, size; /* the size is 0 until there is a match */
    struct elf_extent name;
    enum elf_reach reach;
    char spelling[ALIAS_BYTES];
};

static void consider(const struct elf_file *file, const struct elf_symbols *symbols,
                     const Elf64_Sym *symbol, struct match *best)
{
    struct match match = {symbol->st_value, symbol->st_size,
                          extent_skip(symbols->strings, symbol->st_name),
                          symbol_reach(symbol, symbols->is_dynamic), ""};
    if (match.start < best->start || !usp_elf_symbol_room(file, symbol) ||
        !usp_elf_string(file, match.name, 0, match.spelling, sizeof match.spelling))
        return;
    if (match.start > best->start || match.size > best->size ||
        (match.size == best->size &&
         usp_elf_alias_is_better(match.spelling, match.reach, best->spelling, best->reach)))
        *best = match;
}

static NOINLINE void scan_table(const struct elf_file *file, const struct elf_symbols *symbols,
                                uint64_t address, struct match *best)
{
    Elf64_Sym batch[16];
    struct elf_extent rest = symbols->table;
    for (size_t count; (count = usp_elf_take(file, &rest, batch, sizeof *batch, COUNT_OF(batch)));)
        for (size_t i = 0; i < count; i++)
            if (address - batch[i].st_value < batch[i].st_size)
                consider(file, symbols, &batch[i], best);
}

static NOINLINE enum name_result scan_file(const struct elf_file *file, uint64_t address,
                                           char *name, size_t size, struct symbol *symbol)
{
    struct match best = {0};
    struct elf_dynamic dynamic;
    usp_elf_dynamic(file, &dynamic);
    scan_table(file, &dynamic.symbols, address, &best);
    if (usp_elf_symtab(file, &dynamic.symbols))
        scan_table(file, &dynamic.symbols, address, &best);
    *symbol = (struct symbol){.start = best.start, .size = best.size};
    return result_of(usp_elf_string(file, best.name, 0, name, size), size);
}

static NOINLINE enum name_result scan_module(const struct loaded *module, uint64_t address,
                                             char *name, size_t size, struct symbol *symbol)
{
    struct backing backing;
    usp_backing_open(&backing, module);
    enum name_result result = scan_file(&backing.file.elf, address, name, size, symbol);
    return usp_backing_close(&backing) ? result : copy_text(name, size, "");
}

enum name_result usp_local_symbol(uint64_t address, char *name, size_t size, uint64_t *start,
                                  uint64_t *symbol_size)
{
    enum name_result result = copy_text(name, size, "");
    struct loaded module;
    if (!usp_loader_find(address, &module))
        return NAME_NO_MODULE;

    struct symbol symbol = {0};
    struct module_slot *slot;
    const struct symbol_index *symbols = usp_local_pin_symbols(&module, &slot);
    if (!symbols) {
        result = scan_module(&module, address - module.bias, name, size, &symbol);
    } else {
        if (usp_symbols_find(symbols, address - module.bias, &symbol))
            result = copy_text(name, size, symbol.name);
        usp_module_slots_unpin(slot);
    }
    *start = module.bias + symbol.start;
    *symbol_size = symbol.size;
    return result;
}

enum name_result usp_local_path(uint64_t address, char *path, size_t size, uint64_t *offset)
{
    copy_text(path, size, "");
    struct loaded module;
    if (!usp_loader_find(address, &module))
        return NAME_NO_MODULE;

    const Elf64_Phdr *phdr = usp_loaded_segment_phdr(&module, address);
    *offset = address - module.bias + (phdr ? phdr->p_offset - phdr->p_vaddr : 0);

    struct self_mapping mapping;
    usp_signals_hold();
    int error = usp_selfmaps_find(&module, &mapping, path, size);
    usp_signals_release();
    if (error)
        return copy_text(path, size, usp_backing_name(&module));
    return result_of(mapping.path_length, size);
}

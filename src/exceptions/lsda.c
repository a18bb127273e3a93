#include "exceptions/lsda.h"

#include "dwarf/pointer.h"
#include "local/loader.h"

extern const char __gxx_personality_v0[] __attribute__((weak));
extern const char __gcc_personality_v0[] __attribute__((weak));

/* Whether the module's GNU hash table gives that address for the name. The loader has relied on the
 * same table, and dlsym would take its lock. */
static bool exports(const struct loaded *module, const char *name, uint64_t address)
{
    const struct {
        uint32_t bucket_count, first_symbol, filter_words, filter_shift;
        uint64_t filter[];
    } *table = (const void *)usp_loaded_dynamic_address(module, DT_GNU_HASH);
    const Elf64_Sym *symbols = (const Elf64_Sym *)usp_loaded_dynamic_address(module, DT_SYMTAB);
    const char *strings = (const char *)usp_loaded_dynamic_address(module, DT_STRTAB);
    if (!table || !symbols || !strings || !table->bucket_count)
        return false;
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + *letter;
    const uint32_t *buckets = (const uint32_t *)&table->filter[table->filter_words];
    const uint32_t *chains = buckets + table->bucket_count;
    for (uint32_t i = buckets[hash % table->bucket_count]; i; i++) {
        if (module->bias + symbols[i].st_value == address &&
            !strcmp(strings + symbols[i].st_name, name))
            return true;
        if (chains[i - table->first_symbol] & 1)
            break;
    }
    return false;
}

bool usp_lsda_is_standard(uint64_t personality)
{
    if (personality == (uintptr_t)__gxx_personality_v0 ||
        personality == (uintptr_t)__gcc_personality_v0)
        return true;
    /* A C++ runtime that came with a plugin. */
    struct loaded module;
    return usp_loader_find(personality, &module) &&
           exports(&module, "__gxx_personality_v0", personality);
}

/* It reads no byte that the routine would not. Whatever is unusual is left to the routine. */
enum duty usp_lsda_duty(uint64_t lsda, uint64_t function, uint64_t address, uint64_t *pad)
{
    if (!lsda)
        return DUTY_NONE;
    struct reader head = {.rest = {(const uint8_t *)lsda, INT32_MAX, lsda}};
    bool has_own_pad_base = reader_byte(&head) != DW_EH_PE_omit;
    if (has_own_pad_base)
        return DUTY_ASK;
    bool has_types = reader_byte(&head) != DW_EH_PE_omit;
    if (has_types)
        reader_uleb(&head);
    uint8_t encoding = reader_byte(&head);
    if (encoding & ~DW_EH_PE_FORMAT)
        return DUTY_ASK;

    static const struct dwarf_bases none;
    struct reader sites = {.rest = reader_span(&head, reader_uleb(&head))};
    while (sites.rest.size) {
        uint64_t start = function + usp_dwarf_pointer(&sites, encoding, &none);
        uint64_t size = usp_dwarf_pointer(&sites, encoding, &none);
        uint64_t pad_offset = usp_dwarf_pointer(&sites, encoding, &none);
        uint64_t action = reader_uleb(&sites);
        if (sites.failed || address < start)
            break;
        if (address - start < size) {
            *pad = function + pad_offset;
            return !pad_offset ? DUTY_NONE : action ? DUTY_ASK : DUTY_CLEANUP;
        }
    }
    /* C++ terminates at a call that the table leaves out. */
    return DUTY_ASK;
}

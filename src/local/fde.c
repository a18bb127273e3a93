#include "local/fde.h"

#include "common/sys.h"
#include "dwarf/index.h"
#include "jit/fdes.h"
#include "local/spare.h"

static bool find_module(uint64_t address, struct loaded *module)
{
    return usp_loader_find(address, module) && usp_loaded_segment(module, address, PF_X).size;
}

/* One executable segment of a module, and the index that covers it. */
struct indexed_text {
    struct span text;
    struct dwarf_section section;
    struct dwarf_hdr hdr;
};

/* Those of permanent modules are kept, which spares a cold miss the module's headers. */
enum { KEPT_MAX = 32 };
static _Alignas(PAGE_BYTES) struct {
    _Atomic uint32_t count;
    struct {
        _Atomic uint64_t start, size; /* size last, with release: pairs with find_kept */
    } ranges[KEPT_MAX];
    struct {
        struct indexed_text text;
        _Atomic int32_t guide[DWARF_GUIDE_SIZE];
    } texts[KEPT_MAX];
} kept;

static ALWAYS_INLINE const struct indexed_text *find_kept(uint64_t address)
{
    uint32_t count = MIN(atomic_load_explicit(&kept.count, memory_order_relaxed), KEPT_MAX);
    for (uint32_t i = 0; i < count; i++) {
        uint64_t size = atomic_load_explicit(&kept.ranges[i].size, memory_order_acquire);
        if (address - atomic_load_explicit(&kept.ranges[i].start, memory_order_relaxed) < size)
            return &kept.texts[i].text;
    }
    return NULL;
}

static void keep(const struct indexed_text *text)
{
    if (atomic_load(&kept.count) >= KEPT_MAX || find_kept(text->text.address))
        return;
    uint32_t index = atomic_fetch_add(&kept.count, 1);
    if (index >= KEPT_MAX)
        return;
    kept.texts[index].text = *text;
    kept.texts[index].text.hdr.guide = kept.texts[index].guide;
    atomic_store_explicit(&kept.ranges[index].start, text->text.address, memory_order_relaxed);
    atomic_store_explicit(&kept.ranges[index].size, text->text.size, memory_order_release);
}

static NOINLINE enum unspool_end search_index(const struct loaded *module, uint64_t address,
                                              struct dwarf_fde *fde, bool *is_indexed)
{
    const Elf64_Phdr *header = usp_loaded_phdr(module, PT_GNU_EH_FRAME);
    if (!header)
        return UNSPOOL_END_NO_INFO;
    uint64_t start = module->bias + header->p_vaddr;
    struct indexed_text found = {.text = usp_loaded_segment(module, address, PF_X),
                                 .section.bytes = usp_loaded_segment(module, start, PF_R)};
    if (!usp_dwarf_hdr_parse(span_from(found.section.bytes, start), &found.hdr) || !found.hdr.count)
        return UNSPOOL_END_NO_INFO;
    if (unlikely(!span_holds(found.section.bytes, found.hdr.eh_frame, 4)))
        found.section.bytes = usp_loaded_segment(module, found.hdr.eh_frame, PF_R);
    if (module->is_permanent)
        keep(&found);
    *is_indexed = true;
    return usp_dwarf_hdr_find(&found.hdr, &found.section, address, fde);
}

static uint64_t entry_point(const struct loaded *module)
{
    const Elf64_Phdr *first = usp_loaded_phdr(module, PT_LOAD);
    if (!first || first->p_offset || !(first->p_flags & PF_R))
        return 0;
    uint64_t entry = ((const Elf64_Ehdr *)(module->bias + first->p_vaddr))->e_entry;
    return entry ? module->bias + entry : 0;
}

static NOINLINE enum unspool_end describe_afresh(uint64_t address, struct code_info *info,
                                                 struct code_source *source)
{
    const struct loaded *module = &source->module;
    bool is_in_module = find_module(address, &source->module);
    bool is_indexed = false;
    info->place = is_in_module ? CODE_MODULE : CODE_UNKNOWN;
    enum unspool_end end =
        is_in_module ? search_index(module, address, &info->fde, &is_indexed) : UNSPOOL_END_NO_INFO;
    if (likely(end != UNSPOOL_END_NO_INFO))
        return end;

    if (usp_jit_find(address, &info->fde, &source->ticket)) {
        info->place = CODE_GENERATED;
        return END_NONE;
    }
    source->ticket = 0;
    if (!is_in_module)
        return end;
    info->entry = entry_point(module);
    end = usp_local_fde_without_hdr(module, is_indexed, address, &info->fde, &info->bias);
    source->is_provisional = end == UNSPOOL_END_NO_FILE;
    return source->is_provisional ? UNSPOOL_END_NO_INFO : end;
}

MISS_PATH enum unspool_end usp_code_describe(uint64_t address, struct code_info *info,
                                             struct code_source *source)
{
    info->bias = info->entry = source->ticket = 0;
    source->is_provisional = false;
    const struct indexed_text *text = find_kept(address);
    if (unlikely(!text || usp_dwarf_hdr_find(&text->hdr, &text->section, address, &info->fde)))
        return describe_afresh(address, info, source);
    info->place = CODE_MODULE;
    source->module.is_permanent = true;
    return END_NONE;
}

bool usp_code_is_unknown(uint64_t address)
{
    struct loaded module;
    struct dwarf_fde fde;
    uint64_t ticket;
    return !find_module(address, &module) && !usp_jit_find(address, &fde, &ticket);
}

size_t usp_code_read(struct walk *walk, uint64_t address, void *buffer, size_t size)
{
    (void)walk;
    struct loaded module;
    struct span text = {0};
    if (usp_loader_find(address, &module))
        text = span_from(usp_loaded_segment(&module, address, PF_R | PF_X), address);
    if (!text.size)
        return usp_checked_copy(buffer, address, size);
    size = MIN(size, text.size);
    memcpy(buffer, text.data, size);
    return size;
}

#include "local/fde.h"

#include "common/cold.h"
#include "common/keys.h"
#include "common/sys.h"
#include "jit/fdes.h"
#include "local/host.h"
#include "local/module_slots.h"
#include "local/unindexed.h"

/* For the first large modules that traces meet. */
enum { GUIDES = 64 };
static _Alignas(PAGE_BYTES) _Atomic uint32_t guides[GUIDES][DWARF_GUIDE_SIZE];
static HOT_DATA _Atomic uint32_t guides_used;

static bool find_module(uint64_t address, struct loaded *module)
{
    return usp_loader_find(address, module) && usp_loaded_segment(module, address, PF_X).size;
}

static NOINLINE void keep_index(const struct loaded *module, const struct dwarf_index *index)
{
    struct module_slot *slot = usp_module_slots_pin(module);
    if (!slot)
        return;
    unsigned absent = INDEX_ABSENT;
    if (atomic_compare_exchange_strong(&slot->index_state, &absent, INDEX_CLAIMED)) {
        slot->index = *index;
        unsigned guide = index->hdr.count >= DWARF_GUIDE_SIZE ? guides_used++ : GUIDES;
        slot->index.hdr.guide = guide < GUIDES ? guides[guide] : NULL;
        /* A fresh page faults twice if it is read before it is written. */
        if (guide < GUIDES)
            atomic_store_explicit(guides[guide], 0, memory_order_relaxed);
        slot->index_state = INDEX_READY;
    }
    usp_module_slots_unpin(slot);
}

static NOINLINE enum unspool_end search_hdr(const struct loaded *module, uint64_t address,
                                            struct dwarf_fde *fde, bool *has_hdr)
{
    struct dwarf_index index;
    *has_hdr = usp_loaded_index(module, &index) && index.hdr.count;
    if (!*has_hdr)
        return UNSPOOL_END_NO_INFO;
    if (module->is_permanent)
        keep_index(module, &index);
    return usp_dwarf_index_find(&index, address, fde);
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
    bool has_hdr = false;
    info->place = is_in_module ? CODE_MODULE : CODE_UNKNOWN;
    enum unspool_end end =
        is_in_module ? search_hdr(module, address, &info->fde, &has_hdr) : UNSPOOL_END_NO_INFO;
    if (likely(end != UNSPOOL_END_NO_INFO))
        return end;

    if (usp_jit_find(address, &info->fde, &source->ticket)) {
        info->place = CODE_GENERATED;
        info->hold = (struct fde_hold){usp_jit_is_current, source->ticket};
        return END_NONE;
    }
    source->ticket = 0;
    if (!is_in_module)
        return end;
    info->entry = entry_point(module);
    info->text = usp_loaded_segment(module, address, PF_X).address;
    end = usp_local_fde_without_hdr(module, has_hdr, address, info);
    source->is_provisional = end == UNSPOOL_END_NO_FILE;
    return source->is_provisional ? UNSPOOL_END_NO_INFO : end;
}

SAMPLE_PATH void usp_code_prefetch(uint64_t address)
{
    const struct module_slot *slot = usp_module_slots_permanent(address, NULL);
    if (!slot || slot->index_state != INDEX_READY)
        return;
    const struct dwarf_hdr *hdr = &slot->index.hdr;
    __builtin_prefetch((const void *)hdr->eh_frame);
    if (hdr->guide)
        prefetch_range((uintptr_t)hdr->guide, (uintptr_t)(hdr->guide + DWARF_GUIDE_SIZE));
}

MISS_PATH shape_t usp_code_usual_shape(struct walk *walk, uint64_t pc, bool is_exact)
{
    size_t number;
    struct pair entry;
    const struct module_slot *slot = usp_module_slots_permanent(pc - !is_exact, NULL);
    if (!HOST->usual_shape || !slot || slot->index_state != INDEX_READY ||
        !usp_dwarf_hdr_search(&slot->index.hdr, pc - !is_exact, &number, &entry))
        return shape_make(SHAPE_GENERAL, 0);
    return HOST->usual_shape(walk, &slot->index.section.bytes, entry.value, pc, is_exact);
}

DWARF_PATH enum unspool_end usp_code_describe(uint64_t address, struct code_info *info,
                                              struct code_source *source)
{
    info->bias = info->entry = info->text = source->ticket = 0;
    info->hold.release = NULL;
    source->is_provisional = false;
    const struct module_slot *slot = usp_module_slots_permanent(address, NULL);
    if (unlikely(!slot || slot->index_state != INDEX_READY ||
                 usp_dwarf_index_find(&slot->index, address, &info->fde)))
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

AUDIT_PATH size_t usp_code_read(struct walk *walk, uint64_t address, void *buffer, size_t size)
{
    (void)walk;
    struct loaded module;
    struct span text = {0};
    if (usp_loader_find(address, &module))
        text = span_from(usp_loaded_segment(&module, address, PF_R | PF_X), address);
    if (!text.size) {
        /* The kernel refuses to copy execute-only code. */
        size_t copied = usp_checked_copy(buffer, address, size);
        return copied || usp_keys != KEYS_PRESENT ? copied
                                                  : usp_checked_copy_steady(buffer, address, size);
    }
    size = MIN(size, text.size);
    uint64_t rights = keys_open();
    memcpy(buffer, text.data, size);
    keys_close(rights);
    return size;
}

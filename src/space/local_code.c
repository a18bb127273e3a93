#include "space/local_code.h"

#include "common/sys.h"
#include "dwarf/index.h"
#include "module/jit.h"
#include "module/spare.h"

static bool find_module(uint64_t address, struct loaded *module)
{
    return usp_loaded_find(address, module) && usp_loaded_segment(module, address, PF_X).size;
}

static enum unspool_end search_index(const struct loaded *module, uint64_t address,
                                     struct dwarf_fde *fde, bool *is_indexed)
{
    const Elf64_Phdr *header = usp_loaded_phdr(module, PT_GNU_EH_FRAME);
    if (!header)
        return UNSPOOL_END_NO_INFO;
    uint64_t start = module->bias + header->p_vaddr;
    struct dwarf_section section = {.bytes = usp_loaded_segment(module, start, PF_R)};
    struct dwarf_hdr hdr;
    if (!usp_dwarf_hdr_parse(span_from(section.bytes, start), &hdr) || !hdr.count)
        return UNSPOOL_END_NO_INFO;
    if (unlikely(!span_holds(section.bytes, hdr.eh_frame, 4)))
        section.bytes = usp_loaded_segment(module, hdr.eh_frame, PF_R);
    *is_indexed = true;
    return usp_dwarf_hdr_find(&hdr, &section, address, fde);
}

static uint64_t entry_point(const struct loaded *module)
{
    const Elf64_Phdr *first = usp_loaded_phdr(module, PT_LOAD);
    if (!first || first->p_offset || !(first->p_flags & PF_R))
        return 0;
    uint64_t entry = ((const Elf64_Ehdr *)(module->bias + first->p_vaddr))->e_entry;
    return entry ? module->bias + entry : 0;
}

enum unspool_end usp_code_describe(uint64_t address, struct code_info *info,
                                   struct code_source *source)
{
    const struct loaded *module = &source->module;
    bool is_in_module = find_module(address, &source->module);
    bool is_indexed = false;
    info->place = is_in_module ? CODE_MODULE : CODE_UNKNOWN;
    info->bias = info->entry = source->ticket = 0;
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
    return usp_spare_find(module, is_indexed, address, &info->fde, &info->bias);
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
    if (usp_loaded_find(address, &module))
        text = span_from(usp_loaded_segment(&module, address, PF_R | PF_X), address);
    if (!text.size)
        return usp_checked_copy(buffer, address, size);
    size = MIN(size, text.size);
    memcpy(buffer, text.data, size);
    return size;
}

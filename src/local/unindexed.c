#include "local/unindexed.h"

#include <errno.h>

#include "image/eh_search.h"
#include "local/backing.h"
#include "local/module_slots.h"

static NOINLINE struct span eh_frame_by_hdr(const struct loaded *module)
{
    struct dwarf_index index;
    return usp_loaded_index(module, &index) ? loaded_bytes(module, index.hdr.eh_frame)
                                            : (struct span){0};
}

static NOINLINE struct span eh_frame_by_section(const struct loaded *module)
{
    struct span bytes = {0};
    struct backing backing;
    Elf64_Shdr shdr;
    usp_backing_open(&backing, module);
    if (usp_elf_section_find(&backing.file.elf, SECTION_EH_FRAME, &shdr)) {
        bytes = loaded_bytes(module, module->bias + shdr.sh_addr);
        bytes.size = MIN(bytes.size, shdr.sh_size);
    }
    return usp_backing_close(&backing) ? bytes : (struct span){0};
}

static NOINLINE struct span eh_frame_by_search(const struct loaded *module)
{
    struct frame_chain best = {.code_start = UINT64_MAX};
    for (size_t i = 0; i < module->phdr_count; i++)
        frame_chain_add_code(&best, &module->phdrs[i], module->bias);
    for (size_t i = 0; i < module->phdr_count; i++)
        if (may_hold_eh_frame(&module->phdrs[i]))
            usp_eh_search(loaded_bytes(module, module->bias + module->phdrs[i].p_vaddr), &best);
    return best.found;
}

static struct span locate_eh_frame(const struct loaded *module)
{
    struct span bytes = eh_frame_by_hdr(module);
    if (!bytes.size)
        bytes = eh_frame_by_section(module);
    return bytes.size ? bytes : eh_frame_by_search(module);
}

/* Without memory for the pairs, the index scans. */
static int load_eh_frame(const struct loaded *module, struct slot_data *data)
{
    data->frames.index = dwarf_index_of(locate_eh_frame(module));
    usp_frames_sort(&data->frames);
    return 0;
}

const struct dwarf_index *usp_local_index_without_hdr(struct module_slot *slot,
                                                      const struct loaded *module)
{
    const struct slot_data *data =
        slot ? usp_module_slots_data(slot, SLOT_EH_FRAME, module, load_eh_frame) : NULL;
    return data ? &data->frames.index : NULL;
}

static NOINLINE enum unspool_end scan(struct span bytes, uint64_t address, struct dwarf_fde *fde)
{
    const struct dwarf_index index = dwarf_index_of(bytes);
    return usp_dwarf_index_find(&index, address, fde);
}

static int load_debug_frame(const struct loaded *module, struct slot_data *data)
{
    struct backing backing;
    int error = usp_backing_open(&backing, module);
    if (!error)
        error = usp_frames_load_debug(&data->frames, &backing.file.elf, &backing.origin);
    return usp_backing_close(&backing) ? error : -EAGAIN;
}

static bool unpin(uint64_t slot)
{
    usp_module_slots_unpin((struct module_slot *)slot);
    return true;
}

/* The two sections load apart: .eh_frame needs no file and, at a pinch, no memory, and most static
 * programs never miss in it. */
enum unspool_end usp_local_fde_without_hdr(const struct loaded *module, bool has_hdr,
                                           uint64_t address, struct code_info *info)
{
    struct module_slot *slot = usp_module_slots_pin(module);
    enum unspool_end end = UNSPOOL_END_NO_INFO;
    struct dwarf_fde *fde = &info->fde;
    if (!has_hdr) {
        const struct dwarf_index *index = usp_local_index_without_hdr(slot, module);
        end = index ? usp_dwarf_index_find(index, address, fde)
                    : scan(locate_eh_frame(module), address, fde);
    }
    bool is_copy = end == UNSPOOL_END_NO_INFO;
    if (is_copy) {
        info->bias = module->bias;
        const struct slot_data *data =
            slot ? usp_module_slots_data(slot, SLOT_DEBUG_FRAME, module, load_debug_frame) : NULL;
        end = data ? usp_dwarf_index_find(&data->frames.index, address - module->bias, fde)
                   : UNSPOOL_END_NO_FILE;
    }
    /* An FDE of .debug_frame points into the slot's copy. */
    if (!end && is_copy)
        info->hold = (struct fde_hold){unpin, (uintptr_t)slot};
    else if (slot)
        usp_module_slots_unpin(slot);
    return end;
}

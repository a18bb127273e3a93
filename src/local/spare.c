#include "local/spare.h"

#include <errno.h>

#include "image/eh_search.h"
#include "image/tables.h"
#include "local/backing.h"
#include "local/module_slots.h"

/* An FDE of .debug_frame points into our copy after its slot is unpinned. That is as safe as one
 * that points into the module: the copy goes only when the module has gone. */
static struct module_slots slots;
static struct frames found[MODULE_SLOTS];

/* The two parts of a module are remembered apart: .eh_frame needs no file and, at a pinch, no
 * memory, and most static programs never miss in it. */
static struct module_slots debug_slots;
static struct frames debug_found[MODULE_SLOTS];

static void drop(int slot)
{
    usp_frames_free(&found[slot]);
}

static void drop_debug(int slot)
{
    usp_frames_free(&debug_found[slot]);
}

static struct span rest_of_segment(const struct loaded *module, uint64_t address)
{
    return span_from(usp_loaded_segment(module, address, PF_R), address);
}

static bool parse_hdr(const struct loaded *module, struct dwarf_hdr *hdr)
{
    const Elf64_Phdr *phdr = usp_loaded_phdr(module, PT_GNU_EH_FRAME);
    return phdr && usp_dwarf_hdr_parse(rest_of_segment(module, module->bias + phdr->p_vaddr), hdr);
}

static NOINLINE bool has_sorted_hdr(const struct loaded *module)
{
    struct dwarf_hdr hdr;
    return parse_hdr(module, &hdr) && usp_tables_hdr_is_sorted(&hdr);
}

static NOINLINE struct span eh_frame_by_hdr(const struct loaded *module)
{
    struct dwarf_hdr hdr;
    return parse_hdr(module, &hdr) ? rest_of_segment(module, hdr.eh_frame) : (struct span){0};
}

static NOINLINE struct span eh_frame_by_section(const struct loaded *module)
{
    struct span bytes = {0};
    struct backing backing;
    Elf64_Shdr shdr;
    usp_backing_open(&backing, module);
    if (usp_elf_section_find(&backing.file.elf, SECTION_EH_FRAME, &shdr)) {
        bytes = rest_of_segment(module, module->bias + shdr.sh_addr);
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
            usp_eh_search(rest_of_segment(module, module->bias + module->phdrs[i].p_vaddr), &best);
    return best.found;
}

static struct span locate_eh_frame(const struct loaded *module)
{
    struct span bytes = eh_frame_by_hdr(module);
    if (!bytes.size)
        bytes = eh_frame_by_section(module);
    return bytes.size ? bytes : eh_frame_by_search(module);
}

static NOINLINE enum unspool_end scan(struct span bytes, uint64_t address, struct dwarf_fde *fde)
{
    const struct dwarf_section section = {.bytes = bytes};
    enum unspool_end end = usp_dwarf_scan(&section, bytes.address, address, fde);
    /* As in an index: without a terminator, the records end where other data begins. */
    return end == END_NONE ? end : UNSPOOL_END_NO_INFO;
}

static enum unspool_end find_in_eh_frame(const struct loaded *module, uint64_t key,
                                         uint64_t address, struct dwarf_fde *fde)
{
    int slot = usp_module_slots_pin(&slots, key);
    if (slot == NO_SLOT) {
        struct span bytes = locate_eh_frame(module);
        slot = usp_module_slots_claim(&slots, module, key, drop);
        if (slot == NO_SLOT)
            return scan(bytes, address, fde);
        found[slot].section.bytes = bytes;
        usp_frames_index(&found[slot]);
        slot = usp_module_slots_publish(&slots, slot, drop);
    }
    const struct frames *frames = &found[slot];
    enum unspool_end end = frames->index.size ? usp_frames_find(frames, address, fde)
                                              : scan(frames->section.bytes, address, fde);
    usp_module_slots_unpin(&slots, slot);
    return end;
}

static NOINLINE int load_debug_frame(const struct loaded *module, struct frames *frames)
{
    struct backing backing;
    int error = usp_backing_open(&backing, module);
    if (!error)
        error = usp_frames_load_debug(frames, &backing.file.elf, &backing.origin);
    if (usp_backing_close(&backing) || error)
        return error;
    usp_frames_free(frames);
    return -EAGAIN;
}

static enum unspool_end find_in_debug_frame(const struct loaded *module, uint64_t key,
                                            uint64_t address, struct dwarf_fde *fde)
{
    int slot = usp_module_slots_pin(&debug_slots, key);
    if (slot == NO_SLOT) {
        slot = usp_module_slots_claim(&debug_slots, module, key, drop_debug);
        if (slot == NO_SLOT)
            return UNSPOOL_END_NO_FILE;
        if (load_debug_frame(module, &debug_found[slot])) {
            usp_module_slots_abandon(&debug_slots, slot);
            return UNSPOOL_END_NO_FILE;
        }
        slot = usp_module_slots_publish(&debug_slots, slot, drop_debug);
    }
    enum unspool_end end = usp_frames_find(&debug_found[slot], address - module->bias, fde);
    usp_module_slots_unpin(&debug_slots, slot);
    return end;
}

enum unspool_end usp_local_fde_without_hdr(const struct loaded *module, bool is_indexed,
                                           uint64_t address, struct dwarf_fde *fde, uint64_t *bias)
{
    uint64_t key = usp_module_key(module);
    *bias = 0;
    if (!is_indexed || !has_sorted_hdr(module)) {
        enum unspool_end end = find_in_eh_frame(module, key, address, fde);
        if (end != UNSPOOL_END_NO_INFO)
            return end;
    }
    *bias = module->bias;
    return find_in_debug_frame(module, key, address, fde);
}

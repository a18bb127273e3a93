#include "compat/self.h"

#include <link.h>

#include "compat/naming.h"
#include "compat/registered.h"
#include "dwarf/index.h"
#include "local/loader.h"
#include "local/symbols.h"
#include "local/trace.h"
#include "x86_64/context.h"

struct self_settings usp_self_settings;

/* ---- Modules that only the client knows ---- */

struct query {
    uint64_t address;
    struct dwarf_fde *fde;
    bool is_found;
};

static int search_module(struct dl_phdr_info *listed, size_t size, void *data)
{
    struct query *query = data;
    if (size < offsetof(struct dl_phdr_info, dlpi_phnum) + sizeof listed->dlpi_phnum)
        return 0;
    struct loaded module = {
        .bias = listed->dlpi_addr, .phdrs = listed->dlpi_phdr, .phdr_count = listed->dlpi_phnum};
    const Elf64_Phdr *phdr = usp_loaded_phdr(&module, PT_GNU_EH_FRAME);
    if (!phdr || !usp_loaded_segment(&module, query->address, PF_X).size)
        return 0;
    uint64_t address = module.bias + phdr->p_vaddr;
    struct dwarf_hdr hdr;
    if (usp_dwarf_hdr_parse(span_from(usp_loaded_segment(&module, address, PF_R), address), &hdr)) {
        struct dwarf_section section = {.bytes = usp_loaded_segment(&module, hdr.eh_frame, PF_R)};
        query->is_found = hdr.count
                              ? !usp_dwarf_hdr_find(&hdr, &section, query->address, query->fde)
                              : !usp_dwarf_scan(&section, hdr.eh_frame, query->address, query->fde);
    }
    return 1;
}

bool usp_self_iterate(uint64_t address, struct dwarf_fde *fde)
{
    struct query query = {address, fde, false};
    unw_iterate_phdr_func_t iterate = usp_self_settings.iterate;
    if (iterate)
        iterate(search_module, &query);
    return query.is_found;
}

void unw_set_iterate_phdr_function(unw_addr_space_t space, unw_iterate_phdr_func_t function)
{
    if (space != &usp_self_space)
        return;
    usp_self_settings.iterate = function;
    usp_self_settings.may_be_customised = true;
}
EXPORT_BOTH(set_iterate_phdr_function);

/* ---- The finder ---- */

static enum unspool_end describe(struct finder *finder, struct client *client, uint64_t address,
                                 struct code_info *info)
{
    (void)finder;
    enum unspool_end end = usp_local_describe(address, info);
    if (end && info->place != CODE_MODULE && usp_self_iterate(address, &info->fde)) {
        info->place = CODE_MODULE;
        info->bias = 0;
        end = END_NONE;
    }
    /* Generated code's FDE may be withdrawn meanwhile. */
    return end || !client || info->place == CODE_MODULE ? end
                                                        : usp_client_keep_fde(client, &info->fde);
}

static uint64_t witness(struct finder *finder, uint64_t address)
{
    (void)finder;
    struct loaded module;
    if (!usp_loader_find(address, &module))
        return 0;
    struct span id = usp_loaded_build_id(&module);
    return id.size ? id.address + id.size / 2 : module.is_permanent ? module.start : 0;
}

static uint64_t global_offset_table(struct finder *finder, uint64_t address)
{
    (void)finder;
    struct loaded module;
    const Elf64_Phdr *phdr =
        usp_loader_find(address, &module) ? usp_loaded_phdr(&module, PT_DYNAMIC) : NULL;
    for (size_t i = 0; phdr && i < phdr->p_memsz / sizeof(Elf64_Dyn); i++) {
        const Elf64_Dyn *entry = (const Elf64_Dyn *)(module.bias + phdr->p_vaddr) + i;
        /* glibc has added the bias, and musl has not. */
        if (entry->d_tag == DT_PLTGOT)
            return entry->d_un.d_ptr + (entry->d_un.d_ptr < module.start ? module.bias : 0);
        if (entry->d_tag == DT_NULL)
            break;
    }
    return 0;
}

static uint64_t pointer(struct finder *finder, uint64_t address)
{
    (void)finder;
    struct loaded module;
    uint64_t value;
    if (usp_loader_find(address, &module) &&
        span_holds(usp_loaded_segment(&module, address, PF_R), address, sizeof value))
        return peek(address);
    return usp_checked_copy(&value, address, sizeof value) == sizeof value ? value : 0;
}

struct finder usp_self_finder = {describe, witness, global_offset_table, pointer};

/* ---- The accessors. Their argument is a ucontext_t. ---- */

static int find_proc_info(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *info,
                          int need_unwind_info, void *arg)
{
    (void)space, (void)arg;
    int result = usp_finder_search(&usp_self_finder, ip, info, need_unwind_info);
    struct dyn_info dynamic;
    if (result != -UNW_ENOINFO || need_unwind_info || !usp_registered_procedure(ip, &dynamic))
        return result;
    *info = dyn_info_procedure(&dynamic);
    return 0;
}

static void put_unwind_info(unw_addr_space_t space, unw_proc_info_t *info, void *arg)
{
    (void)space, (void)arg;
    info->unwind_info = NULL;
}

static int get_dyn_info_list_addr(unw_addr_space_t space, unw_word_t *address, void *arg)
{
    (void)space, (void)arg;
    *address = usp_registered_list();
    return 0;
}

static int access_mem(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                      void *arg)
{
    (void)space, (void)arg;
    unw_word_t old;
    if (usp_checked_copy(&old, address, sizeof old) != sizeof old)
        return -UNW_EUNSPEC;
    if (write)
        memcpy((void *)address, value, sizeof *value);
    else
        *value = old;
    return 0;
}

static int access_reg(unw_addr_space_t space, unw_regnum_t reg, unw_word_t *value, int write,
                      void *context)
{
    (void)space;
    if ((unsigned)reg >= UNSPOOL_REG_COUNT)
        return -UNW_EBADREG;
    unw_word_t *saved = (unw_word_t *)((char *)context + context_offset(reg));
    if (write)
        *saved = *value;
    else
        *value = *saved;
    return 0;
}

static int access_fpreg(unw_addr_space_t space, unw_regnum_t reg, unw_fpreg_t *value, int write,
                        void *arg)
{
    (void)space, (void)reg, (void)value, (void)write, (void)arg;
    return -UNW_EBADREG;
}

static int described(enum name_result result, uint64_t value, unw_word_t *offset)
{
    if (result == NAME_UNKNOWN)
        return -UNW_ENOINFO;
    if (result == NAME_NO_MODULE)
        return -UNW_EUNSPEC;
    if (offset)
        *offset = value;
    return result == NAME_CUT ? -UNW_ENOMEM : 0;
}

static NOINLINE int name_generated(uint64_t ip, char *name, size_t size, unw_word_t *offset)
{
    struct dyn_info dynamic;
    if (!usp_registered_procedure(ip, &dynamic))
        return -UNW_EUNSPEC;
    struct client client;
    client_begin(&client, &usp_self_space, NULL);
    return usp_naming_procedure(&client, &dynamic, ip, name, size, offset);
}

static int get_proc_name(unw_addr_space_t space, unw_word_t ip, char *name, size_t size,
                         unw_word_t *offset, void *arg)
{
    (void)space, (void)arg;
    uint64_t start = 0, symbol_size;
    enum name_result result = usp_local_symbol(ip, name, size, &start, &symbol_size);
    return result == NAME_NO_MODULE ? name_generated(ip, name, size, offset)
                                    : described(result, ip - start, offset);
}

static int get_elf_filename(unw_addr_space_t space, unw_word_t ip, char *path, size_t size,
                            unw_word_t *offset, void *arg)
{
    (void)space, (void)arg;
    uint64_t file_offset = 0;
    enum name_result result = usp_local_path(ip, path, size, &file_offset);
    return described(result, file_offset, offset);
}

static struct witness witnesses[SHAPE_OWNERS];

struct unw_addr_space usp_self_space = {
    .accessors = {find_proc_info, put_unwind_info, get_dyn_info_list_addr, access_mem, access_reg,
                  access_fpreg, usp_self_resume, get_proc_name, get_elf_filename, NULL, NULL},
    .is_caching = true,
    .witnesses = witnesses,
};

EXPORT_ALIAS(__unspool_local_space, usp_self_space);
unw_addr_space_t _Ux86_64_local_addr_space = &usp_self_space;
EXPORT unw_addr_space_t _ULx86_64_local_addr_space = &usp_self_space;

bool usp_self_is_overridden(void)
{
    const unw_accessors_t *accessors = &usp_self_space.accessors;
    return accessors->find_proc_info != find_proc_info || accessors->access_mem != access_mem ||
           accessors->access_reg != access_reg;
}

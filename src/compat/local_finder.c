#include "compat/local_finder.h"

#include <link.h>

#include "local/loader.h"
#include "local/trace.h"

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
    struct dwarf_index index;
    if (!usp_loaded_segment(&module, query->address, PF_X).size ||
        !usp_loaded_index(&module, &index))
        return 0;
    query->is_found = !usp_dwarf_index_find(&index, query->address, query->fde);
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

/* ---- The finder ---- */

static enum unspool_end describe(struct finder *finder, struct client *client, uint64_t address,
                                 struct code_info *info)
{
    (void)finder;
    enum unspool_end end;
    do {
        end = usp_local_describe(address, info);
        if (!end && client && info->hold.release)
            end = usp_client_keep_fde(client, &info->fde);
    } while (!fde_release(info->hold));
    info->hold.release = NULL;
    if (end && info->place != CODE_MODULE && usp_self_iterate(address, &info->fde)) {
        info->place = CODE_MODULE;
        info->bias = 0;
        end = END_NONE;
    }
    return end;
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
    return usp_loader_find(address, &module) ? usp_loaded_dynamic_address(&module, DT_PLTGOT) : 0;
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

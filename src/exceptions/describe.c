#include "exceptions/describe.h"

#include <stdatomic.h>

#include "common/checkers.h"
#include "local/shapes.h"
#include "local/stack.h"
#include "local/trace.h"

/* LLVM's unwinder has it too. */
extern find_fde_fn _Unwind_Find_FDE __attribute__((weak));
#pragma weak usp_exceptions_plugin_libgcc

static find_fde_fn *_Atomic plugins_find_fde;

/* From an archive the linker takes only the files that are named. The engine's constructor is in
 * this function's file, and without it no library's sites would be kept. */
static __attribute__((used)) __typeof__(usp_local_describe) *const constructor_file =
    usp_local_describe;

bool usp_exceptions_find_libgcc(void)
{
    find_fde_fn *found = plugins_find_fde;
    if (!found && usp_exceptions_plugin_libgcc && (found = usp_exceptions_plugin_libgcc()))
        plugins_find_fde = found;
    return found && found != _Unwind_Find_FDE;
}

/* libgcc has read these records, so their own lengths can be trusted. */
static struct span record_at(uint64_t address)
{
    return (struct span){(const uint8_t *)address, INT32_MAX, address};
}

static NOINLINE bool ask(find_fde_fn *find, uint64_t address, struct dwarf_fde *fde)
{
    struct dwarf_section section = {0};
    struct dwarf_record record;
    uint64_t found = find ? (uintptr_t)find(address, &section.bases) : 0;
    return found && usp_dwarf_record(&section, record_at(found), &record) &&
           usp_dwarf_fde_parse(&section, record_at(found), record_at(record.cie_address), fde) &&
           address >= fde->start && address < fde->end;
}

enum unspool_end usp_exceptions_describe(uint64_t address, struct code_info *info,
                                         struct code_source *source)
{
    enum unspool_end end = usp_code_describe(address, info, source);
    bool is_debug_frame = !end && info->hold.release && !source->ticket;
    if (likely(end != UNSPOOL_END_NO_INFO && !is_debug_frame))
        return end;
    fde_release(info->hold);
    info->hold.release = NULL;
    info->bias = 0;
    if (!ask(_Unwind_Find_FDE, address, &info->fde) &&
        (plugins_find_fde == _Unwind_Find_FDE || !ask(plugins_find_fde, address, &info->fde)))
        return UNSPOOL_END_NO_INFO;
    source->is_provisional = true;
    return END_NONE;
}

static enum unspool_end describe(struct walk *walk, uint64_t address, struct code_info *info)
{
    (void)walk;
    struct code_source source;
    return usp_exceptions_describe(address, info, &source);
}

shape_t usp_exceptions_traced_shape(uint64_t pc, bool is_exact)
{
    MUTE_SANITIZERS();
    uint16_t confirmed[OWNERS_REMEMBERED] = {0};
    return usp_shapes_get(confirmed, pc, is_exact);
}

static shape_t find_shape(struct walk *walk, uint64_t pc, bool is_exact)
{
    (void)walk;
    return usp_exceptions_traced_shape(pc, is_exact);
}

const struct walk_ops usp_exceptions_ops = {
    .read = usp_stack_read, .read_code = usp_code_read, .describe = describe, .shape = find_shape};

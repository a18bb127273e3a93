/* What the instructions of a function say of its CFI. */
#include "aarch64/arch.h"
#include "aarch64/guess/landmarks.h"
#include "common/cold.h"
#include "dwarf/opcodes.h"

/* Up to LLVM 14, CFI holds only at calls: it describes a prologue once that is over, and no
 * epilogue at all. So the rows before the frame and the last may all be wrong. GNU as counts in
 * instructions. */
static bool may_hold_at_calls_alone(const struct dwarf_fde *fde, const struct dwarf_row *row,
                                    shape_t shape)
{
    return fde->code_align == 1 && (shape == arch_aarch64.leaf || row->end == fde->end);
}

/* glibc's lazy binder says only after its first instruction that the PLT has pushed x30. */
static bool is_binder_entry(const struct dwarf_fde *fde, shape_t shape)
{
    static const uint8_t late[] = {DW_CFA_advance_loc | 1, DW_CFA_offset_extended_sf, A64_LR, 0x7f};
    return shape == arch_aarch64.leaf && fde->program.size >= sizeof late &&
           !memcmp(fde->program.data, late, sizeof late);
}

/* Older kernels describe their trampoline by its frame record, which misses a leaf's caller. */
DWARF_PATH bool usp_aarch64_doubts(const struct dwarf_fde *fde, const struct dwarf_row *row,
                                   shape_t shape)
{
    if (shape_kind(shape) == SHAPE_END)
        return false;
    return fde->is_signal_frame || is_binder_entry(fde, shape) ||
           may_hold_at_calls_alone(fde, row, shape) ||
           (dwarf_rule_of(row, A64_LR)->kind == RULE_UNSET && fde_is_bare(fde));
}

/* A frame that is based on x29 can also be read from sp, until x29 has been restored. */
static bool bears_out(shape_t read, shape_t shape)
{
    return shapes_agree(read, shape) ||
           (shape_kind(shape) == SHAPE_FP && shape_depth(read, SAVE_FP) &&
            shape_gap(read, true) == shape_gap(shape, true));
}

shape_t usp_aarch64_audit(struct walk *walk, const struct code_info *info, shape_t shape,
                          uint64_t pc, bool is_exact)
{
    enum { INSTRUCTIONS = 256 };
    struct extent function = code_extent(info);
    struct code_window window;
    code_window_open(&window, walk, OTHER_READS);
    if (info->fde.is_signal_frame)
        return usp_aarch64_is_in_restorer(&window, pc, is_exact) ? shape_make(SHAPE_SIGNAL, 0)
                                                                 : shape;
    if (is_binder_entry(&info->fde, shape))
        return pc == function.start ? shape_make(SHAPE_LEAF, 16) : shape;
    bool is_bare = fde_is_bare(&info->fde);
    if (is_bare && usp_aarch64_is_coroutine_exit(&window, function.start))
        return shape_end(UNSPOOL_END_ROOT);
    if (!is_bare && (!is_exact || shape_kind(shape) == SHAPE_GENERAL))
        return shape;

    shape_t read = shape;
    struct reach reach = {function, INSTRUCTIONS, is_bare};
    if (!usp_aarch64_infer_ahead(&window, reach, pc, is_exact, &read)) {
        window.reads_left = OTHER_READS;
        if (is_bare)
            usp_aarch64_infer_behind(&window, reach, pc, is_exact, &read);
        else if (shape == arch_aarch64.leaf)
            usp_aarch64_infer_in_prologue(&window, function.start, pc, &read);
    }
    return bears_out(read, shape) ? shape : read | SHAPE_GUESSED;
}

bool usp_aarch64_never_returns(struct walk *walk, struct extent function, uint64_t pc,
                               shape_t shape)
{
    struct code_window window;
    code_window_open(&window, walk, MODULE_READS);
    for (uint64_t address = function.start; address < function.end; address += 4) {
        struct instruction now = instruction_at(&window, address);
        if (!usp_code_window_at(&window, address, 4) || now.operation == OP_RETURN ||
            now.operation == OP_JUMP_POINTER ||
            ((now.operation == OP_JUMP || now.operation == OP_BRANCH) &&
             address + now.value - function.start >= function.end - function.start))
            return false;
    }
    shape_t read;
    window.reads_left = MODULE_READS;
    return usp_aarch64_infer_behind(&window, (struct reach){function, INT32_MAX, true}, pc, false,
                                    &read) &&
           shape_gap(read, true) == shape_gap(shape, true);
}

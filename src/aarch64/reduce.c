/* From a row of rules to a shape. */
#include "aarch64/frame.h"
#include "common/cold.h"

static bool is_word_within(int64_t below, int64_t size)
{
    return below >= 8 && below <= size && below % 8 == 0;
}

/* gcc keeps a place for each register above the return address, whether or not this path has used
 * it yet. clang packs those that it saves under the caller's sp. */
static ALWAYS_INLINE shape_t find_saves(const struct layout *layout, int64_t slot_below)
{
    shape_t mask = 0;
    bool is_upward = true, is_downward = true;
    for (int64_t n = 0, packed = 8; n < LINKED_SAVES; n++) {
        int64_t below = layout->below[n];
        if (below == FRAME_UNCHANGED)
            continue;
        mask |= 1ULL << (LINKED_SAVES_SHIFT + n);
        is_upward &= below >= 8 && below == slot_below - 8 * (n + 1);
        is_downward &= below == packed && below < slot_below;
        packed += 8;
    }
    if (layout->saves_more || !(is_upward || is_downward))
        return SHAPE_PARTIAL;
    return is_upward ? mask : mask | SHAPE_DOWNWARD;
}

DWARF_PATH shape_t usp_aarch64_shape_of(const struct layout *layout, bool is_exact)
{
    int64_t size = layout->size;
    int64_t lr = layout->below[A64_LR - A64_X19], fp = layout->below[A64_FP - A64_X19];
    if (size < 0 || size >= LINKED_GAP_LIMIT)
        return shape_make(SHAPE_GENERAL, 0);
    if (lr == FRAME_UNCHANGED)
        return is_exact && layout->base == A64_SP && fp == FRAME_UNCHANGED
                   ? shape_make(SHAPE_LEAF, size) | find_saves(layout, 0)
                   : shape_make(SHAPE_GENERAL, 0);
    /* The fast trace loads x29's copy without a check of its own. */
    bool fits_fp = fp == FRAME_UNCHANGED ||
                   (is_word_within(fp, size) && is_word_within(fp - lr, 8L * SAVE_DEPTH_MAX));
    if (!is_word_within(lr, size) || size % 8 || size - lr >= LINKED_SLOT_LIMIT || !fits_fp)
        return shape_make(SHAPE_GENERAL, 0);
    return shape_linked(layout->base == A64_SP ? SHAPE_SP : SHAPE_FP, size - lr, lr - 8) |
           shape_saving(SAVE_FP, fp ? (fp - lr) / 8 : 0) | find_saves(layout, lr);
}

static bool is_unchanged(const struct dwarf_rule *rule)
{
    return rule->kind == RULE_UNSET || rule->kind == RULE_SAME;
}

/* glibc's lazy binder has its CFA under the two words that the PLT has pushed, one of them x30. */
static NOINLINE shape_t lazy_binder(const struct dwarf_row *row, bool is_exact)
{
    struct layout layout = {.base = A64_SP, .size = (int64_t)(row->cfa.offset + 16ULL)};
    layout.below[A64_LR - A64_X19] = layout.size ? 8 : FRAME_UNCHANGED;
    return usp_aarch64_shape_of(&layout, is_exact);
}

DWARF_PATH shape_t usp_aarch64_reduce(const struct dwarf_row *row, uint64_t pc, bool is_exact)
{
    (void)pc;
    if (dwarf_rule_of(row, row->ra_column)->kind == RULE_UNDEFINED)
        return shape_end(UNSPOOL_END_ROOT);
    if (row->cfa.kind == RULE_UNSET)
        return shape_end(UNSPOOL_END_BAD_INFO);
    if (row->ra_column != A64_LR || row->is_signal_frame || row->cfa.kind != RULE_REGISTER ||
        (row->cfa.reg != A64_SP && row->cfa.reg != A64_FP) ||
        !is_unchanged(dwarf_rule_of(row, A64_SP)))
        return shape_make(SHAPE_GENERAL, 0);

    const struct dwarf_rule *link = dwarf_rule_of(row, A64_LR);
    if (unlikely(link->kind == RULE_OFFSET && link->offset == 8) && row->cfa.reg == A64_SP)
        return lazy_binder(row, is_exact);

    struct layout layout = {.base = row->cfa.reg, .size = row->cfa.offset};
    for (unsigned reg = 0; reg < row->columns; reg++) {
        const struct dwarf_rule *rule = &row->rules[reg];
        if (likely(is_unchanged(rule)))
            continue;
        if (reg < A64_X19 || reg > A64_LR)
            layout.saves_more |= rule->kind != RULE_UNDEFINED;
        else if (rule->kind == RULE_OFFSET && rule->offset < 0 && rule->offset > INT32_MIN)
            layout.below[reg - A64_X19] = -rule->offset;
        else
            layout.below[reg - A64_X19] = FRAME_ELSEWHERE;
    }
    return usp_aarch64_shape_of(&layout, is_exact);
}

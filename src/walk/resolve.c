#include "walk/resolve.h"

#include "common/cold.h"

/* Not inlined, so that the row is off the stack before a guess needs it. */
static DWARF_PATH NOINLINE shape_t from_fde(struct walk *walk, const struct code_info *info,
                                            uint64_t pc, bool is_exact, bool *is_doubted)
{
    unsigned columns = walk->arch->register_count;
    struct dwarf_row *row = DWARF_CUT_ROW(columns);
    uint64_t address = pc - info->bias;
    if (!usp_dwarf_cut_row(&info->fde, address - !is_exact, row, columns))
        return shape_end(UNSPOOL_END_BAD_INFO);
    /* A throw puts its landing pad in place of a return address. The row one byte back is then
     * that of other code, such as an epilogue. */
    if (unlikely(row->end == address) && address != info->fde.end &&
        !usp_walk_follows_call(walk, pc) && !usp_dwarf_cut_row(&info->fde, address, row, columns))
        return shape_end(UNSPOOL_END_BAD_INFO);
    /* LuaJIT registers an FDE with no rules, only to have its personality routine called. */
    if (unlikely(row->cfa.kind == RULE_UNSET) &&
        dwarf_rule_of(row, row->ra_column)->kind == RULE_UNSET)
        return shape_end(UNSPOOL_END_NO_INFO);
    shape_t shape = walk->arch->reduce(row, pc, is_exact);
    *is_doubted = walk->arch->doubts(&info->fde, row, shape);
    return shape;
}

DWARF_PATH shape_t usp_resolve_described(struct walk *walk, uint64_t pc, bool is_exact,
                                         enum unspool_end found, const struct code_info *info)
{
    if (found && found != UNSPOOL_END_NO_INFO)
        return shape_end(found);

    /* The kernel and makecontext plant a function's first byte as a return address. The FDE one
     * byte back, if there is one, is then a stranger's. */
    bool is_planted =
        !found && !is_exact && pc == info->fde.end + info->bias && !usp_walk_follows_call(walk, pc);
    if (!found && !is_planted) {
        bool is_doubted = false;
        shape_t shape = from_fde(walk, info, pc, is_exact, &is_doubted);
        if (unlikely(is_doubted))
            return walk->arch->audit(walk, info, shape, pc, is_exact);
        if (likely(shape != shape_end(UNSPOOL_END_NO_INFO)))
            return shape;
    }
    if (!is_exact && usp_walk_is_coroutine_exit(walk, pc))
        return shape_end(UNSPOOL_END_ROOT);
    return walk->arch->guess(walk, info, pc, is_exact);
}

shape_t usp_resolve(struct walk *walk, uint64_t pc, bool is_exact)
{
    struct code_info info;
    enum unspool_end found = walk->ops->describe(walk, pc - !is_exact, &info);
    return usp_resolve_described(walk, pc, is_exact, found, &info);
}

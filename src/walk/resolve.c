#include "walk/resolve.h"

enum { COROUTINE_EXIT_SIZE_MAX = 96 };

/* glibc's __start_context has an FDE, which describes a leaf that some caller called. */
bool usp_resolve_goes_by_rows(const struct dwarf_fde *fde)
{
    if (fde->end - fde->start > COROUTINE_EXIT_SIZE_MAX)
        return true;
    for (size_t i = 0; i < fde->program.size; i++)
        if (fde->program.data[i])
            return true;
    return false;
}

static bool is_in_coroutine_exit(struct walk *walk, const struct code_info *info)
{
    return !usp_resolve_goes_by_rows(&info->fde) &&
           walk->arch->is_coroutine_exit(walk, info->fde.start + info->bias);
}

/* Not inlined, so that the row is off the stack before a guess needs it. */
static MISS_PATH NOINLINE shape_t from_fde(const struct arch *arch, const struct code_info *info,
                                           uint64_t pc, bool is_exact)
{
    struct dwarf_row row;
    if (!usp_dwarf_row(&info->fde, pc - !is_exact - info->bias, &row))
        return shape_end(UNSPOOL_END_BAD_INFO);
    return arch->reduce(&row, pc, is_exact);
}

MISS_PATH shape_t usp_resolve_described(struct walk *walk, uint64_t pc, bool is_exact,
                                        enum unspool_end found, const struct code_info *info)
{
    if (found && found != UNSPOOL_END_NO_INFO)
        return shape_end(found);

    /* The kernel and makecontext plant a function's first byte as a return address. The FDE one
     * byte back, if there is one, is then a stranger's. */
    bool is_planted = !found && !is_exact && pc == info->fde.end + info->bias &&
                      !walk->arch->follows_call(walk, pc);
    if (!found && !is_planted) {
        shape_t shape = from_fde(walk->arch, info, pc, is_exact);
        bool is_leaf = shape == walk->arch->leaf;
        return is_leaf && is_in_coroutine_exit(walk, info) ? shape_end(UNSPOOL_END_ROOT) : shape;
    }
    if (!is_exact && walk->arch->is_coroutine_exit(walk, pc))
        return shape_end(UNSPOOL_END_ROOT);
    return walk->arch->guess(walk, info, pc, is_exact);
}

shape_t usp_resolve(struct walk *walk, uint64_t pc, bool is_exact)
{
    struct code_info info;
    enum unspool_end found = walk->ops->describe(walk, pc - !is_exact, &info);
    return usp_resolve_described(walk, pc, is_exact, found, &info);
}

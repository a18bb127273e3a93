/* From a row of rules to a shape. */
#include "common/cold.h"
#include "dwarf/opcodes.h"
#include "x86_64/arch.h"

static struct reader code_of(const struct dwarf_rule *rule)
{
    return (struct reader){.rest = {rule->code, rule->code_size, 0}};
}

static bool is_spent(const struct reader *reader)
{
    return !reader->failed && !reader->rest.size;
}

/* Reads "breg <reg> <offset>". */
static bool read_base(struct reader *code, unsigned reg, int64_t *offset)
{
    if (reader_byte(code) != DW_OP_breg0 + reg)
        return false;
    *offset = reader_sleb(code);
    return !code->failed;
}

/* Whether the rule is the expression "saved at reg + *offset". */
static bool is_saved_at(const struct dwarf_rule *rule, unsigned reg, int64_t *offset)
{
    if (rule->kind != RULE_EXPRESSION)
        return false;
    struct reader code = code_of(rule);
    return read_base(&code, reg, offset) && is_spent(&code);
}

static bool is_unchanged(const struct dwarf_rule *rule)
{
    return rule->kind == RULE_UNSET || rule->kind == RULE_SAME;
}

static NOINLINE bool is_kernel_signal_frame(const struct dwarf_row *row)
{
    for (unsigned reg = 0; reg < UNSPOOL_REG_COUNT; reg++) {
        int64_t offset;
        if (!is_saved_at(&row->rules[reg], UNSPOOL_RSP, &offset) ||
            (uint64_t)offset != context_offset(reg))
            return false;
    }
    return true;
}

/* Whether the row leaves alone every register that a shape has no field for. */
static bool spares_the_rest(const struct dwarf_row *row)
{
    static const uint8_t scratch[] = {UNSPOOL_RAX, UNSPOOL_RDX, UNSPOOL_RCX,
                                      UNSPOOL_RSI, UNSPOOL_RDI, UNSPOOL_R8,
                                      UNSPOOL_R9,  UNSPOOL_R10, UNSPOOL_R11};
    for (size_t i = 0; i < COUNT_OF(scratch); i++)
        if (row->rules[scratch[i]].kind > RULE_UNDEFINED)
            return false;
    return is_unchanged(&row->rules[UNSPOOL_RSP]);
}

/* Adds the field for a register that is saved `below` bytes under the shape's anchor. */
static bool add_save(shape_t *shape, unsigned field, uint64_t below)
{
    if (below % 8 || below / 8 - 1 >= SAVE_DEPTH_MAX)
        return false;
    *shape |= shape_saving(field, below / 8);
    return true;
}

static DWARF_PATH NOINLINE shape_t with_saves(shape_t shape, const struct dwarf_row *row)
{
    for (unsigned field = 0; field < SAVE_COUNT; field++) {
        const struct dwarf_rule *rule = &row->rules[arch_x86_64.saved[field]];
        if (!is_unchanged(rule) &&
            (rule->kind != RULE_OFFSET || !add_save(&shape, field, -(uint64_t)rule->offset - 8)))
            return shape_make(SHAPE_GENERAL, 0);
    }
    return shape;
}

static DWARF_PATH shape_t based_on(const struct dwarf_row *row, unsigned reg, int64_t cfa_offset,
                                   bool is_exact)
{
    if ((reg != UNSPOOL_RSP && reg != UNSPOOL_RBP) || cfa_offset < 8 || cfa_offset > UINT32_MAX)
        return shape_make(SHAPE_GENERAL, 0);
    shape_t shape =
        with_saves(shape_make(reg == UNSPOOL_RSP ? SHAPE_SP : SHAPE_FP, cfa_offset - 8), row);
    /* The fast trace loads rbp's copy without a check of its own. */
    if (!is_exact && 8 * shape_depth(shape, SAVE_FP) > shape_offset(shape))
        return shape_make(SHAPE_GENERAL, 0);
    return shape;
}

static shape_t realigned(const struct dwarf_row *row, int64_t cfa_at)
{
    int64_t offset;
    if (cfa_at >= 0 || cfa_at < INT32_MIN ||
        !is_saved_at(&row->rules[UNSPOOL_RBP], UNSPOOL_RBP, &offset) || offset)
        return shape_make(SHAPE_GENERAL, 0);
    shape_t shape = shape_make(SHAPE_REALIGNED, -cfa_at);
    for (unsigned field = SAVE_FP + 1; field < SAVE_COUNT; field++) {
        const struct dwarf_rule *rule = &row->rules[arch_x86_64.saved[field]];
        if (!is_unchanged(rule) && (!is_saved_at(rule, UNSPOOL_RBP, &offset) ||
                                    !add_save(&shape, field, -(uint64_t)offset)))
            return shape_make(SHAPE_GENERAL, 0);
    }
    return shape;
}

/* After "breg rsp", the linkers' PLT rule: 8 more once the 16-byte entry has made its push. */
static bool read_plt_push(struct reader code, uint64_t pc, int64_t *pushed)
{
    static const uint8_t before[] = {DW_OP_breg0 + UNSPOOL_RIP, 0, DW_OP_lit0 + 15, DW_OP_and};
    static const uint8_t after[] = {DW_OP_ge, DW_OP_lit0 + 3, DW_OP_shl, DW_OP_plus};
    const uint8_t *bytes = code.rest.data;
    if (code.rest.size != sizeof before + 1 + sizeof after)
        return false;
    unsigned threshold = bytes[sizeof before] - DW_OP_lit0;
    *pushed = (pc & 15) >= threshold ? 8 : 0;
    return threshold < 32 && !memcmp(bytes, before, sizeof before) &&
           !memcmp(bytes + sizeof before + 1, after, sizeof after);
}

static NOINLINE shape_t from_expression(const struct dwarf_row *row, uint64_t pc, bool is_exact)
{
    int64_t offset, pushed;
    struct reader code = code_of(&row->cfa);
    if (read_base(&code, UNSPOOL_RBP, &offset) && reader_byte(&code) == DW_OP_deref &&
        is_spent(&code))
        return realigned(row, offset);

    code = code_of(&row->cfa);
    if (!read_base(&code, UNSPOOL_RSP, &offset) || (uint64_t)offset > UINT16_MAX)
        return shape_make(SHAPE_GENERAL, 0);
    if (read_plt_push(code, pc, &pushed))
        return based_on(row, UNSPOOL_RSP, offset + pushed, is_exact);
    if (reader_uint(&code, 2) == (DW_OP_deref | DW_OP_plus_uconst << 8)) {
        uint64_t added = reader_uleb(&code);
        if (is_spent(&code) && added <= UINT16_MAX)
            return with_saves(shape_make(SHAPE_INDIRECT, added << 16 | offset), row);
    }
    return shape_make(SHAPE_GENERAL, 0);
}

DWARF_PATH shape_t usp_x86_64_reduce(const struct dwarf_row *row, uint64_t pc, bool is_exact)
{
    const struct dwarf_rule *ra = dwarf_rule_of(row, row->ra_column);
    if (ra->kind == RULE_UNDEFINED)
        return shape_end(UNSPOOL_END_ROOT);
    if (row->cfa.kind == RULE_UNSET)
        return shape_end(UNSPOOL_END_BAD_INFO);
    if (row->ra_column != UNSPOOL_RIP)
        return shape_make(SHAPE_GENERAL, 0);
    if (row->is_signal_frame)
        return shape_make(is_kernel_signal_frame(row) ? SHAPE_SIGNAL : SHAPE_GENERAL, 0);
    if (ra->kind != RULE_OFFSET || ra->offset != -8 || !spares_the_rest(row))
        return shape_make(SHAPE_GENERAL, 0);
    if (row->cfa.kind == RULE_REGISTER)
        return based_on(row, row->cfa.reg, row->cfa.offset, is_exact);
    return from_expression(row, pc, is_exact);
}

/* In the epilogue of a realigned frame, gcc's rules still count from rbp after it was popped.
 * rbp then points outside the frame, and the registers are the caller's already. */
uint64_t usp_x86_64_stale_rules(struct walk *walk, const struct dwarf_row *row, uint64_t cfa)
{
    int64_t offset;
    uint64_t rbp;
    bool has_outlived_rbp = walk->flags & UNSPOOL_FRAME_EXACT && row->cfa.kind == RULE_REGISTER &&
                            row->cfa.reg != UNSPOOL_RBP &&
                            is_saved_at(&row->rules[UNSPOOL_RBP], UNSPOOL_RBP, &offset) &&
                            !offset && !usp_walk_reg(walk, UNSPOOL_RBP, &rbp) &&
                            (rbp < walk->sp || rbp >= cfa);
    uint64_t stale = 0;
    for (unsigned reg = 0; has_outlived_rbp && reg < UNSPOOL_REG_COUNT; reg++)
        stale |= (uint64_t)is_saved_at(&row->rules[reg], UNSPOOL_RBP, &offset) << reg;
    return stale;
}

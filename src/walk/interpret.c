/* The step for a frame that fits no shape: every rule of its row is carried out. */
#include "dwarf/expr.h"
#include "dwarf/opcodes.h"
#include "walk/move.h"

static _Atomic uint64_t interpreted; /* only a statistic, so it needs no order */

uint64_t usp_walk_interpreted(void)
{
    return atomic_load_explicit(&interpreted, memory_order_relaxed);
}

static enum unspool_end machine_reg(void *walk, uint64_t number, uint64_t *value)
{
    return usp_walk_reg(walk, dwarf_column(number), value);
}

/* A short load reads the aligned words that hold it, so it never reaches into another page. */
static enum unspool_end machine_load(void *walk, uint64_t address, unsigned size, uint64_t *value)
{
    if (size == 8)
        return walk_read(walk, address, value);
    uint64_t words[2] = {0};
    unsigned skipped = address % 8;
    enum unspool_end end = walk_read(walk, address - skipped, &words[0]);
    if (!end && skipped + size > 8)
        end = walk_read(walk, address - skipped + 8, &words[1]);
    *value = 0;
    memcpy(value, (const uint8_t *)words + skipped, size);
    return end;
}

static enum unspool_end evaluate(struct walk *walk, const struct dwarf_rule *rule, uint64_t bias,
                                 const uint64_t *cfa, uint64_t *result)
{
    struct dwarf_machine machine = {machine_reg, machine_load, walk, bias};
    return usp_dwarf_expr(&machine, (struct span){rule->code, rule->code_size, 0}, cfa, result);
}

static enum unspool_end find_cfa(struct walk *walk, const struct dwarf_row *row, uint64_t bias,
                                 uint64_t *cfa)
{
    if (row->cfa.kind == RULE_VAL_EXPRESSION)
        return evaluate(walk, &row->cfa, bias, NULL, cfa);
    if (row->cfa.kind != RULE_REGISTER)
        return UNSPOOL_END_BAD_INFO;
    enum unspool_end end = usp_walk_reg(walk, row->cfa.reg, cfa);
    *cfa += row->cfa.offset;
    return end;
}

struct place {
    uint64_t home, value;
};

static struct place place_of(const struct walk *walk, unsigned reg)
{
    if (reg >= walk->arch->register_count)
        return (struct place){HOME_LOST, 0};
    if (reg == walk->arch->pc || reg == walk->arch->sp)
        return (struct place){HOME_VALUE, reg == walk->arch->pc ? walk->pc : walk->sp};
    uint64_t home = walk->homes[reg];
    return (struct place){home, home == HOME_VALUE ? walk->values[reg] : 0};
}

/* Where the caller's `reg` is. *place holds where the callee's is, and stays so if that is it. */
static enum unspool_end follow_rule(struct walk *walk, const struct dwarf_rule *rule, uint64_t bias,
                                    uint64_t cfa, struct place *place)
{
    uint64_t result = 0;
    enum unspool_end end = END_NONE;
    switch (rule->kind) {
    case RULE_UNDEFINED:
        place->home = HOME_LOST;
        return END_NONE;
    case RULE_REGISTER:
        *place = place_of(walk, rule->reg);
        return END_NONE;
    case RULE_OFFSET:
    case RULE_VAL_OFFSET:
        result = cfa + rule->offset;
        break;
    case RULE_EXPRESSION:
    case RULE_VAL_EXPRESSION:
        end = evaluate(walk, rule, bias, &cfa, &result);
        break;
    default:
        return END_NONE;
    }
    if (!end && (rule->kind == RULE_VAL_OFFSET || rule->kind == RULE_VAL_EXPRESSION))
        *place = (struct place){HOME_VALUE, result};
    else
        place->home = end || result < HOME_MEMORY ? HOME_LOST : result;
    return end;
}

static enum unspool_end fetch(struct walk *walk, struct place place, uint64_t *value)
{
    return walk_fetch(walk, place.home, &place.value, value);
}

static bool counts_from_sp(const struct walk *walk, const struct dwarf_rule *rule)
{
    return rule->kind >= RULE_EXPRESSION && rule->code_size &&
           *rule->code == DW_OP_breg0 + walk->arch->sp;
}

/* In a frame with scalable vectors, gcc 12 places a register by sp, and does not say so again when
 * sp moves. The CFA's rule of that time tells how far it has. */
static NOINLINE uint64_t sp_moved_since(struct walk *walk, const struct dwarf_row *row,
                                        unsigned reg, uint64_t bias, uint64_t cfa)
{
    const struct dwarf_rule *former = &row->cfa_at_rule[dwarf_rule_group(row, reg)];
    uint64_t by_former = cfa;
    bool applies = counts_from_sp(walk, &row->rules[reg]) && counts_from_sp(walk, former) &&
                   counts_from_sp(walk, &row->cfa) &&
                   !evaluate(walk, former, bias, NULL, &by_former);
    return applies ? cfa - by_former : 0;
}

/* The caller's frame, as a row's rules give it. */
struct outcome {
    struct place *places; /* one for each register */
    uint64_t pc, sp;
};

/* It leaves the walk at its frame. */
static enum unspool_end follow_row(struct walk *walk, const struct dwarf_row *row, uint64_t bias,
                                   struct outcome *caller)
{
    unsigned ra = row->ra_column;
    if (ra >= walk->arch->register_count)
        return UNSPOOL_END_BAD_INFO;
    const struct dwarf_rule *ra_rule = dwarf_rule_of(row, ra);
    if (ra_rule->kind == RULE_UNDEFINED)
        return UNSPOOL_END_ROOT;
    if (ra == walk->arch->pc && ra_rule->kind <= RULE_SAME)
        return UNSPOOL_END_BAD_INFO;
    uint64_t cfa = 0;
    enum unspool_end end = find_cfa(walk, row, bias, &cfa);
    if (end)
        return end;

    struct place *places = caller->places;
    uint64_t stale = walk->arch->stale_rules ? walk->arch->stale_rules(walk, row, cfa) : 0;
    for (unsigned reg = 0; reg < walk->arch->register_count; reg++) {
        const struct dwarf_rule *rule = dwarf_rule_of(row, reg);
        struct place own =
            reg == walk->arch->sp ? (struct place){HOME_VALUE, cfa} : place_of(walk, reg);
        bool is_vital = reg == ra || reg == walk->arch->sp;
        places[reg] = own;
        if (stale >> reg & 1)
            continue;
        /* Another register's bad rule loses that register, not the walk. */
        end = follow_rule(walk, rule, bias, cfa, &places[reg]);
        if (end && is_vital)
            return end;
        if (unlikely(reg >= COLUMNS_FEW) && rule->kind == RULE_EXPRESSION && !end)
            places[reg].home += sp_moved_since(walk, row, reg, bias, cfa);
        if (!is_vital && rule->kind == RULE_OFFSET && walk->flags & UNSPOOL_FRAME_EXACT &&
            move_is_popped(walk, places[reg].home))
            places[reg] = own;
    }

    places[walk->arch->pc] = places[ra];
    end = fetch(walk, places[walk->arch->pc], &caller->pc);
    caller->pc &= walk->code_mask;
    if (!end)
        end = fetch(walk, places[walk->arch->sp], &caller->sp);
    /* One return address serves one frame. A walk that used it again would never run out. */
    if (!end && caller->pc == walk->pc && places[ra].home == walk->homes[walk->arch->pc] &&
        ra_rule->kind != RULE_VAL_EXPRESSION)
        end = UNSPOOL_END_LOOP;
    return end;
}

static enum unspool_end move_to_caller(struct walk *walk, const struct dwarf_row *row,
                                       const struct outcome *caller)
{
    enum unspool_end end =
        move_to(walk, caller->pc, caller->sp, row->is_signal_frame ? UNSPOOL_FRAME_EXACT : 0);
    for (unsigned reg = 0; !end && reg < walk->arch->register_count; reg++) {
        walk->homes[reg] = caller->places[reg].home;
        walk->values[reg] = caller->places[reg].value;
    }
    return end;
}

enum unspool_end usp_walk_step_row(struct walk *walk, const struct dwarf_row *row, uint64_t bias)
{
    struct place places[walk->arch->register_count];
    struct outcome caller = {.places = places};
    enum unspool_end end = follow_row(walk, row, bias, &caller);
    return end ? end : move_to_caller(walk, row, &caller);
}

/* Not inlined, so that the FDE is off the stack before the expressions need it. */
static NOINLINE enum unspool_end find_row(struct walk *walk, struct dwarf_row *row, uint64_t *bias,
                                          struct fde_hold *hold)
{
    struct code_info info;
    info.hold = (struct fde_hold){0};
    enum unspool_end end = walk->ops->describe(walk, walk_site(walk), &info);
    *hold = info.hold;
    if (end)
        return end;
    *bias = info.bias;
    return usp_dwarf_cut_row(&info.fde, walk_site(walk) - info.bias, row,
                             walk->arch->register_count)
               ? END_NONE
               : UNSPOOL_END_BAD_INFO;
}

/* Not inlined, so that the outcome is off the stack while the row is found. The row's expressions
 * point into the FDE, so that is released only once they have run. False if it was reused. */
static NOINLINE bool step_held(struct walk *walk, const struct dwarf_row *row, uint64_t bias,
                               struct fde_hold hold, enum unspool_end *end)
{
    struct place places[walk->arch->register_count];
    struct outcome caller = {.places = places};
    if (!*end)
        *end = follow_row(walk, row, bias, &caller);
    if (!fde_release(hold))
        return false;
    if (!*end)
        *end = move_to_caller(walk, row, &caller);
    return true;
}

enum unspool_end usp_walk_interpret(struct walk *walk)
{
    /* Not an atomic addition: threads would queue for it, and the figure is only a statistic. */
    atomic_store_explicit(&interpreted, usp_walk_interpreted() + 1, memory_order_relaxed);
    struct dwarf_row *row = DWARF_CUT_ROW(walk->arch->register_count);
    for (;;) {
        struct fde_hold hold;
        uint64_t bias = 0;
        enum unspool_end end = find_row(walk, row, &bias, &hold);
        if (step_held(walk, row, bias, hold, &end))
            return end;
    }
}

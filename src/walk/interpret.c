/* The step for a frame that fits no shape: every rule of its row is carried out. */
#include "dwarf/expr.h"
#include "walk/move.h"

static _Atomic uint64_t interpreted;

uint64_t usp_walk_interpreted(void)
{
    return atomic_load_explicit(&interpreted, memory_order_relaxed);
}

static enum unspool_end machine_reg(void *walk, uint64_t number, uint64_t *value)
{
    return usp_walk_reg(walk, MIN(number, REGISTERS_MAX), value);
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

enum unspool_end usp_walk_step_row(struct walk *walk, const struct dwarf_row *row, uint64_t bias)
{
    unsigned ra = row->ra_column;
    if (ra >= walk->arch->register_count)
        return UNSPOOL_END_BAD_INFO;
    if (row->rules[ra].kind == RULE_UNDEFINED)
        return UNSPOOL_END_ROOT;
    if (ra == walk->arch->pc && row->rules[ra].kind <= RULE_SAME)
        return UNSPOOL_END_BAD_INFO;
    uint64_t cfa = 0;
    enum unspool_end end = find_cfa(walk, row, bias, &cfa);
    if (end)
        return end;

    struct place places[REGISTERS_MAX] = {0};
    uint64_t stale = walk->arch->stale_rules(walk, row, cfa);
    for (unsigned reg = 0; reg < walk->arch->register_count; reg++) {
        const struct dwarf_rule *rule = &row->rules[reg];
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
        if (!is_vital && rule->kind == RULE_OFFSET && walk->flags & UNSPOOL_FRAME_EXACT &&
            move_is_popped(walk, places[reg].home))
            places[reg] = own;
    }

    uint64_t pc = 0, sp = 0;
    places[walk->arch->pc] = places[ra];
    end = fetch(walk, places[walk->arch->pc], &pc);
    if (!end)
        end = fetch(walk, places[walk->arch->sp], &sp);
    /* One return address serves one frame. A walk that used it again would never run out. */
    if (!end && pc == walk->pc && places[ra].home == walk->homes[walk->arch->pc] &&
        row->rules[ra].kind != RULE_VAL_EXPRESSION)
        end = UNSPOOL_END_LOOP;
    if (!end)
        end = move_to(walk, pc, sp, row->is_signal_frame ? UNSPOOL_FRAME_EXACT : 0);
    for (unsigned reg = 0; !end && reg < walk->arch->register_count; reg++) {
        walk->homes[reg] = places[reg].home;
        walk->values[reg] = places[reg].value;
    }
    return end;
}

/* Not inlined, so that the FDE is off the stack before the expressions need it. */
static NOINLINE enum unspool_end find_row(struct walk *walk, struct dwarf_row *row, uint64_t *bias)
{
    struct code_info info;
    enum unspool_end end = walk->ops->describe(walk, walk_site(walk), &info);
    if (end)
        return end;
    *bias = info.bias;
    return usp_dwarf_row(&info.fde, walk_site(walk) - info.bias, row) ? END_NONE
                                                                      : UNSPOOL_END_BAD_INFO;
}

enum unspool_end usp_walk_interpret(struct walk *walk)
{
    /* Not an atomic addition: threads would queue for it, and the figure is only a statistic. */
    atomic_store_explicit(&interpreted, usp_walk_interpreted() + 1, memory_order_relaxed);
    struct dwarf_row row;
    uint64_t bias = 0;
    enum unspool_end end = find_row(walk, &row, &bias);
    return end ? end : usp_walk_step_row(walk, &row, bias);
}

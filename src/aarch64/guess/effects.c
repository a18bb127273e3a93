#include "aarch64/guess/effects.h"

enum { OFFSET_LIMIT = 1 << 30, LAST_SCRATCH = 18 };

static const struct value unknown = {VALUE_UNKNOWN, 0, 0};

static bool is_same(struct value a, struct value b)
{
    return a.kind == b.kind && a.reg == b.reg && a.offset == b.offset;
}

static struct value first_value(unsigned reg)
{
    return (struct value){VALUE_SUM, reg, 0};
}

static struct value plus(struct value value, int64_t addend)
{
    int64_t sum = value.offset + addend;
    if (!addend)
        return value;
    if ((value.kind != VALUE_SUM && value.kind != VALUE_CONSTANT) || sum <= -OFFSET_LIMIT ||
        sum >= OFFSET_LIMIT)
        return unknown;
    return (struct value){value.kind, value.reg, (int32_t)sum};
}

void usp_aarch64_effects_start(struct effects *effects, bool is_exact)
{
    memset(effects, 0, sizeof *effects);
    for (unsigned reg = 0; reg < NO_REGISTER; reg++)
        effects->regs[reg] = first_value(reg);
    if (!is_exact)
        effects->regs[A64_LR] = (struct value){VALUE_RETURNED, 0, 0};
}

static struct value load(const struct effects *effects, struct value place)
{
    if (place.kind != VALUE_SUM)
        return unknown;
    for (size_t i = 0; i < COUNT_OF(effects->stores); i++)
        if (is_same(effects->stores[i].place, place))
            return effects->stores[i].value;
    return (struct value){VALUE_LOADED, place.reg, place.offset};
}

/* A register may be spilled after it was saved. Only the prologue of a function that a tail call
 * leads to saves it anew. */
static void store(struct effects *effects, unsigned reg, struct value place)
{
    struct value value = effects->regs[reg];
    if (reg < A64_X19 || reg > A64_LR || place.kind != VALUE_SUM)
        return;
    bool is_callers =
        is_same(value, first_value(reg)) || (reg >= A64_FP && value.kind == VALUE_LOADED);
    if (is_callers || !effects->stores[reg - A64_X19].place.kind) {
        effects->stores[reg - A64_X19].place = place;
        effects->stores[reg - A64_X19].value = value;
    }
}

void usp_aarch64_effects_run(struct effects *effects, struct instruction instruction)
{
    struct value *regs = effects->regs, *target = &regs[instruction.reg];
    struct value base = regs[instruction.base], second = regs[instruction.second];
    switch (instruction.operation) {
    case OP_OTHER:
        *target = unknown;
        break;
    case OP_ADD:
        *target =
            plus(instruction.base == NO_REGISTER ? (struct value){VALUE_CONSTANT, 0, 0} : base,
                 instruction.value);
        break;
    case OP_ADD_REGISTER:
        *target = second.kind == VALUE_CONSTANT
                      ? plus(base, (int64_t)second.offset * instruction.value)
                      : unknown;
        break;
    case OP_INSERT:
        *target = target->kind == VALUE_CONSTANT && !(target->offset >> 16)
                      ? plus(*target, (int64_t)instruction.value << 16)
                      : unknown;
        break;
    case OP_LOAD:
        *target = load(effects, plus(base, instruction.value));
        regs[instruction.second] = load(effects, plus(base, instruction.value + 8));
        break;
    case OP_STORE:
        if (instruction.base == A64_SP || instruction.base == A64_FP) {
            store(effects, instruction.reg, plus(base, instruction.value));
            store(effects, instruction.second, plus(base, instruction.value + 8));
        }
        break;
    case OP_CALL:
        memset(regs, 0, (LAST_SCRATCH + 1) * sizeof *regs);
        regs[A64_LR] = (struct value){VALUE_RETURNED, 0, 0};
        break;
    default:
        break;
    }
    if (instruction.step)
        regs[instruction.base] = plus(base, instruction.step);
    regs[NO_REGISTER] = unknown;
}

static bool make_shape(const struct layout *layout, bool is_exact, shape_t *shape)
{
    shape_t made = usp_aarch64_shape_of(layout, is_exact);
    if (shape_kind(made) != SHAPE_GENERAL)
        *shape = made;
    return shape_kind(made) != SHAPE_GENERAL;
}

bool usp_aarch64_shape_before(const struct effects *effects, unsigned link, bool is_exact,
                              shape_t *shape)
{
    struct value sp = effects->regs[A64_SP];
    struct layout layout = {.base = sp.reg, .size = sp.offset};
    if (sp.kind != VALUE_SUM || (sp.reg != A64_SP && sp.reg != A64_FP) || sp.offset % 16)
        return false;
    for (unsigned reg = A64_X19; reg <= A64_LR; reg++) {
        struct value value = effects->regs[reg == A64_LR ? link : reg];
        /* What was stored by sp may be what is loaded by x29. */
        struct value place = effects->stores[reg - A64_X19].place;
        bool is_ambiguous = reg < A64_FP && place.kind && place.reg != sp.reg;
        if (value.kind == VALUE_LOADED && value.reg == sp.reg && value.offset < sp.offset &&
            !is_ambiguous)
            layout.below[reg - A64_X19] = sp.offset - value.offset;
        else if (!is_same(value, first_value(reg)))
            layout.below[reg - A64_X19] = FRAME_ELSEWHERE;
    }
    return make_shape(&layout, is_exact, shape);
}

bool usp_aarch64_shape_after(const struct effects *effects, bool is_exact, shape_t *shape)
{
    struct value base = effects->regs[A64_SP], record = effects->stores[A64_FP - A64_X19].place;
    struct layout layout = {.base = A64_SP};
    if (record.kind && is_same(effects->regs[A64_FP], record)) {
        layout.base = A64_FP;
        base = record;
    }
    if (base.kind != VALUE_SUM || base.reg != A64_SP)
        return false;
    layout.size = -base.offset;
    /* The rest of the prologue may lie beyond the run. */
    layout.saves_more = true;
    for (unsigned reg = A64_FP; reg <= A64_LR; reg++) {
        struct value place = effects->stores[reg - A64_X19].place;
        if (place.kind && place.reg == A64_SP && place.offset < 0)
            layout.below[reg - A64_X19] = -place.offset;
        else if (!is_same(effects->regs[reg], first_value(reg)))
            return false;
    }
    return make_shape(&layout, is_exact, shape);
}

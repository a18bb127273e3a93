#include "x86_64/guess/effects.h"

enum { WORD = 8, FRAME_MAX = 1 << 30 };

static place_t place_add(place_t place, int64_t bytes)
{
    int64_t sum = place + bytes;
    return place && bytes % WORD == 0 && sum > -FRAME_MAX && sum < FRAME_MAX ? sum : PLACE_UNKNOWN;
}

/* SAVE_COUNT if the register is not callee-saved. */
static unsigned save_field(unsigned reg)
{
    if (reg >= CPU_R12 && reg < CPU_RIP)
        return SAVE_R12 + reg - CPU_R12;
    return reg == CPU_RBP ? SAVE_FP : reg == CPU_RBX ? SAVE_RBX : SAVE_COUNT;
}

static place_t operand(const struct effects *effects, const struct instruction *instruction)
{
    if ((instruction->base != CPU_RSP && instruction->base != CPU_RBP) ||
        instruction->index != CPU_NONE)
        return PLACE_UNKNOWN;
    return place_add(instruction->base == CPU_RSP ? effects->sp : effects->bp, instruction->value);
}

static void set_sp(struct effects *effects, place_t sp)
{
    effects->sp = sp;
    effects->just_pushed = 0;
    for (unsigned field = 0; field < SAVE_COUNT; field++) {
        place_t slot = effects->pushed[field];
        if (places_compare(sp, slot) ? slot < sp : sp && effects->passed >> field & 1) {
            effects->pushed[field] = PLACE_UNKNOWN;
            effects->passed &= ~(1U << field);
        }
    }
}

/* A function's last load of a callee-saved register is the one that restores it. */
static void load(struct effects *effects, unsigned reg, place_t from)
{
    unsigned field = save_field(reg);
    if (field < SAVE_COUNT && !effects->pushed[field])
        effects->restored[field] = from;
    if (reg == CPU_R10)
        effects->r10_source = from;
    else if (reg == CPU_RBP)
        effects->bp = PLACE_UNKNOWN;
    else if (reg == CPU_RSP)
        effects->sp = PLACE_UNKNOWN;
}

static void pop(struct effects *effects, unsigned reg)
{
    load(effects, reg, effects->sp);
    set_sp(effects, place_add(effects->sp, WORD));
}

void usp_effects_run(struct effects *effects, const struct instruction *instruction)
{
    unsigned reg = instruction->reg, field = save_field(reg);
    /* Overwriting a register straight after pushing it is what a prologue does. */
    if (instruction->operation != OP_PUSH && instruction->operation != OP_STORE &&
        effects->just_pushed >> field & 1)
        effects->just_pushed = 0;
    switch (instruction->operation) {
    case OP_PUSH:
        effects->sp = place_add(effects->sp, -WORD);
        effects->has_pushed_r10 |= reg == CPU_R10;
        if (field < SAVE_COUNT && !effects->pushed[field]) {
            effects->pushed[field] = effects->sp;
            effects->just_pushed |= 1U << field;
        }
        break;
    case OP_CALL:
        effects->passed |= effects->just_pushed;
        break;
    case OP_POP:
        pop(effects, reg);
        break;
    case OP_LOAD:
        load(effects, reg, operand(effects, instruction));
        break;
    case OP_ADDRESS:
        /* Other writes to rbp go unseen: code that takes rsp from rbp makes none. */
        if (reg == CPU_RBP)
            effects->bp = operand(effects, instruction);
        if (reg == CPU_RSP) {
            effects->is_realigned = instruction->base == CPU_R10 && instruction->value == -WORD;
            set_sp(effects, operand(effects, instruction));
        }
        break;
    case OP_MASK:
    case OP_SUBTRACT:
    case OP_DEDUCT:
    case OP_EXCHANGE:
        if (instruction_moves_sp(instruction))
            set_sp(effects, PLACE_UNKNOWN);
        break;
    case OP_LOSE_SP:
        set_sp(effects, PLACE_UNKNOWN);
        break;
    case OP_LEAVE:
        set_sp(effects, effects->bp);
        pop(effects, CPU_RBP);
        break;
    default:
        break;
    }
}

/* Adds the registers saved below `top`. A walk can do without any but rbp. */
static bool add_saves(shape_t *shape, place_t top, const place_t saves[SAVE_COUNT])
{
    for (unsigned field = 0; field < SAVE_COUNT; field++) {
        int64_t depth = ((int64_t)top - saves[field]) / WORD;
        if (places_compare(saves[field], top) && depth >= 1 && depth <= SAVE_DEPTH_MAX)
            *shape |= shape_saving(field, depth);
        else if (saves[field] && field == SAVE_FP)
            return false;
    }
    return true;
}

bool usp_effects_shape_before(const struct effects *effects, shape_t *shape)
{
    place_t saves[SAVE_COUNT];
    for (unsigned field = 0; field < SAVE_COUNT; field++) {
        /* What lies below rsp has yet to be stored. */
        place_t from = effects->restored[field];
        saves[field] = place_base(from) == PLACE_RSP && from < 0 ? PLACE_UNKNOWN : from;
    }
    if (effects->is_realigned) {
        place_t top = saves[SAVE_FP];
        if (effects->has_pushed_r10 || !places_compare(top, effects->r10_source) ||
            effects->r10_source >= top)
            return false;
        *shape = shape_make(SHAPE_REALIGNED, top - effects->r10_source);
        saves[SAVE_FP] = PLACE_UNKNOWN;
        return add_saves(shape, top, saves);
    }
    /* Code that loads rbp through rbp has a frame pointer, however it restores rsp. */
    if (saves[SAVE_FP] == PLACE_RBP && place_base(effects->sp) != PLACE_RBP) {
        *shape = shape_make(SHAPE_FP, WORD);
        return add_saves(shape, PLACE_RBP + WORD, saves);
    }
    if (effects->sp <= 0)
        return false;
    bool is_rbp = place_base(effects->sp) == PLACE_RBP;
    *shape = shape_make(is_rbp ? SHAPE_FP : SHAPE_SP, place_offset(effects->sp));
    /* rbp cannot point below the place where it was saved. */
    return (!is_rbp || saves[SAVE_FP] > 0) && add_saves(shape, effects->sp, saves);
}

bool usp_effects_shape_after(const struct effects *effects, shape_t *shape)
{
    /* rbp first: V8's builtins push in loops, and their callees pop arguments. */
    if (effects_set_frame_pointer(effects))
        *shape = shape_make(SHAPE_FP, -place_offset(effects->bp));
    else if (place_base(effects->sp) == PLACE_RSP && place_offset(effects->sp) <= 0)
        *shape = shape_make(SHAPE_SP, -place_offset(effects->sp));
    else
        return false;
    return add_saves(shape, PLACE_RSP, effects->pushed);
}

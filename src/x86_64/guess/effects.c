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
    return reg == CPU_RBP ? SAVE_RBP : reg == CPU_RBX ? SAVE_RBX : SAVE_COUNT;
}

static place_t operand(const struct frame *frame, const struct instruction *instruction)
{
    if (instruction->base != CPU_RSP && instruction->base != CPU_RBP)
        return PLACE_UNKNOWN;
    return place_add(instruction->base == CPU_RSP ? frame->sp : frame->bp, instruction->value);
}

static void set_sp(struct frame *frame, place_t sp)
{
    frame->sp = sp;
    frame->just_pushed = 0;
    for (unsigned field = 0; field < SAVE_COUNT; field++) {
        place_t slot = frame->pushed[field];
        if (places_compare(sp, slot) ? slot < sp : sp && frame->passed >> field & 1) {
            frame->pushed[field] = PLACE_UNKNOWN;
            frame->passed &= ~(1U << field);
        }
    }
}

/* A function's last load of a callee-saved register is the one that restores it. */
static void load(struct frame *frame, unsigned reg, place_t from)
{
    unsigned field = save_field(reg);
    if (field < SAVE_COUNT && !frame->pushed[field])
        frame->restored[field] = from;
    if (reg == CPU_R10)
        frame->r10_source = from;
    else if (reg == CPU_RBP)
        frame->bp = PLACE_UNKNOWN;
    else if (reg == CPU_RSP)
        frame->sp = PLACE_UNKNOWN;
}

static void pop(struct frame *frame, unsigned reg)
{
    load(frame, reg, frame->sp);
    set_sp(frame, place_add(frame->sp, WORD));
}

void usp_frame_run(struct frame *frame, const struct instruction *instruction)
{
    unsigned reg = instruction->reg, field = save_field(reg);
    /* Overwriting a register straight after pushing it is what a prologue does. */
    if (instruction->operation != OP_PUSH && frame->just_pushed >> field & 1)
        frame->just_pushed = 0;
    switch (instruction->operation) {
    case OP_PUSH:
        frame->sp = place_add(frame->sp, -WORD);
        if (field < SAVE_COUNT && !frame->pushed[field]) {
            frame->pushed[field] = frame->sp;
            frame->just_pushed |= 1U << field;
        }
        break;
    case OP_CALL:
        frame->passed |= frame->just_pushed;
        break;
    case OP_POP:
        pop(frame, reg);
        break;
    case OP_LOAD:
        load(frame, reg, operand(frame, instruction));
        break;
    case OP_ADDRESS:
        /* Other writes to rbp go unseen: code that takes rsp from rbp makes none. */
        if (reg == CPU_RBP)
            frame->bp = operand(frame, instruction);
        if (reg == CPU_RSP) {
            frame->is_realigned = instruction->base == CPU_R10 && instruction->value == -WORD;
            set_sp(frame, operand(frame, instruction));
        }
        break;
    case OP_LOSE_SP:
        set_sp(frame, PLACE_UNKNOWN);
        break;
    case OP_LEAVE:
        set_sp(frame, frame->bp);
        pop(frame, CPU_RBP);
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
        else if (saves[field] && field == SAVE_RBP)
            return false;
    }
    return true;
}

bool usp_frame_shape_before(const struct frame *frame, shape_t *shape)
{
    place_t saves[SAVE_COUNT];
    for (unsigned field = 0; field < SAVE_COUNT; field++) {
        /* What lies below rsp has yet to be stored. */
        place_t from = frame->restored[field];
        saves[field] = place_base(from) == PLACE_RSP && from < 0 ? PLACE_UNKNOWN : from;
    }
    if (frame->is_realigned) {
        place_t top = saves[SAVE_RBP];
        if (!places_compare(top, frame->r10_source) || frame->r10_source >= top)
            return false;
        *shape = shape_make(SHAPE_REALIGNED, top - frame->r10_source);
        saves[SAVE_RBP] = PLACE_UNKNOWN;
        return add_saves(shape, top, saves);
    }
    /* Code that loads rbp through rbp has a frame pointer, however it restores rsp. */
    if (saves[SAVE_RBP] == PLACE_RBP && place_base(frame->sp) != PLACE_RBP) {
        *shape = shape_make(SHAPE_RBP, WORD);
        return add_saves(shape, PLACE_RBP + WORD, saves);
    }
    if (frame->sp <= 0)
        return false;
    bool is_rbp = place_base(frame->sp) == PLACE_RBP;
    *shape = shape_make(is_rbp ? SHAPE_RBP : SHAPE_RSP, place_offset(frame->sp));
    /* rbp cannot point below the place where it was saved. */
    return (!is_rbp || saves[SAVE_RBP] > 0) && add_saves(shape, frame->sp, saves);
}

bool usp_frame_shape_after(const struct frame *frame, shape_t *shape)
{
    /* rbp first: V8's builtins push in loops, and their callees pop arguments. */
    if (frame_has_pointer(frame))
        *shape = shape_make(SHAPE_RBP, -place_offset(frame->bp));
    else if (place_base(frame->sp) == PLACE_RSP && place_offset(frame->sp) <= 0)
        *shape = shape_make(SHAPE_RSP, -place_offset(frame->sp));
    else
        return false;
    return add_saves(shape, PLACE_RSP, frame->pushed);
}

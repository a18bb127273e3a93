#include "x86_64/guess/infer.h"

#include "common/sys.h"
#include "x86_64/guess/effects.h"
#include "x86_64/guess/landmarks.h"
#include "x86_64/guess/search.h"

enum { BEHIND_BYTES = 16384, SWITCH_BYTES = 128, FAR_BYTES = 65536 };
enum { ALIGNMENT = 16 }; /* of rsp at a call, and of most functions */

/* A PLT's first entry pushes one word of the GOT and jumps through the next. Linkers differ in how
 * they get there, but all have then pushed two words. */
static bool enters_lazy_binder(struct code_window *window, uint64_t address,
                               const struct instruction *jump)
{
    enum { PUSH_LENGTH = 6 };
    struct instruction push;
    return jump->base == CPU_RIP && usp_code_window_decode(window, address - PUSH_LENGTH, &push) &&
           push.operation == OP_PUSH && push.base == CPU_RIP && push.length == PUSH_LENGTH &&
           (int64_t)push.value + 8 == (int64_t)jump->value + jump->length;
}

/* A position-independent switch adds its table's address to the entry, and jumps there. */
static bool is_switch(struct code_window *window, uint64_t address, const struct instruction *jump)
{
    const uint8_t *add = jump->reg == CPU_NONE ? NULL : usp_code_window_at(window, address - 3, 3);
    return add && (add[0] & 0xfa) == 0x48 && add[1] == 0x01 &&
           (add[2] & 0xc7) == (0xc0 | (jump->reg & 7));
}

/* Judges a path that has reached a return or a jump through a pointer. */
static enum confidence leave_by(struct code_window *window, uint64_t address,
                                const struct instruction *exit, struct effects *effects,
                                place_t top_call, shape_t *shape, struct exits *exits)
{
    static const struct instruction drop_two = {0,        OP_ADDRESS, CPU_RSP, CPU_RSP,
                                                CPU_NONE, 0,          0,       16};
    bool may_stay = false;
    if (exit->operation == OP_JUMP_POINTER) {
        exits->are_computed = true;
        if (is_switch(window, address, exit))
            return INFERRED_NOTHING;
        if (enters_lazy_binder(window, address, exit))
            usp_effects_run(effects, &drop_two);
        may_stay = exit->base != CPU_RIP && effects->sp == PLACE_RSP;
        exits->go_by_register |= exit->reg != CPU_NONE;
    } else if (exit->base == CPU_RIP && usp_is_lazy_retpoline(window, address)) {
        usp_effects_run(effects, &drop_two);
    }
    if (!usp_effects_shape_before(effects, shape)) {
        exits->need_values = true;
        return INFERRED_NOTHING;
    }
    /* To return with rsp as it was at a call is what the next function would seem to do, had that
     * call no return. But gcc does not align the stack for callees that it knows. */
    if (places_compare(top_call, effects->sp) && effects->sp <= top_call)
        return effects->sp == top_call ? INFERRED_POSSIBLE : INFERRED_NOTHING;
    return may_stay ? INFERRED_POSSIBLE : INFERRED_SURE;
}

/* Whether a return's address was just stored, or a jump's was just popped. */
static bool is_disguised(const struct instruction *exit, const struct instruction *before)
{
    if (exit->operation == OP_RETURN)
        return before->operation == OP_STORE && before->base == CPU_RSP && !before->value;
    return before->operation == OP_POP && exit->reg != CPU_NONE && exit->reg == before->reg;
}

static enum confidence follow_path(struct search *search, bool is_module, uint64_t address,
                                   bool is_exact, shape_t *shape, struct exits *exits)
{
    struct effects effects = effects_none();
    place_t top_call = is_exact ? PLACE_UNKNOWN : effects.sp; /* the highest rsp at any call */
    bool has_grown = false;                                   /* since that call */
    struct instruction now, before = {0};
    for (; address && search_decode(search, address, &now); before = now) {
        /* A thunk stands for a return or a jump, and either leaves the stack as it is. */
        if (now.operation == OP_CALL &&
            usp_is_speculation_trap(search->window, address + now.length))
            now.operation = OP_RETURN;
        /* Generated code jumps far to a tail call, or else to a stub that throws or patches. Such
         * stubs treat the stack in ways of their own. */
        if (!is_module && now.operation == OP_JUMP &&
            (now.value > FAR_BYTES || now.value < -FAR_BYTES))
            now.operation = OP_JUMP_POINTER;
        switch (now.operation) {
        case OP_CALL:
            usp_effects_run(&effects, &now);
            if (!places_compare(top_call, effects.sp) || effects.sp > top_call) {
                top_call = effects.sp;
                has_grown = false;
            }
            break;
        case OP_BRANCH:
        case OP_JUMP:
            break;
        case OP_RETURN:
        case OP_JUMP_POINTER:
            if (has_grown && effects.sp == top_call)
                return INFERRED_NOTHING;
            if (is_disguised(&now, &before))
                effects.sp = PLACE_UNKNOWN;
            return leave_by(search->window, address, &now, &effects, top_call, shape, exits);
        case OP_JUMP_TABLE:
            exits->are_computed = true;
            return INFERRED_NOTHING;
        case OP_STOP:
            return INFERRED_NOTHING;
        default:
            usp_effects_run(&effects, &now);
            has_grown |= top_call && effects.sp < top_call;
        }
        address = search_next(search, address, &now);
    }
    return INFERRED_NOTHING;
}

enum confidence usp_infer_ahead(struct code_window *window, struct extent function, bool is_module,
                                uint64_t pc, bool is_exact, shape_t *shape, struct exits *exits)
{
    struct search search = search_start(window, function.end);
    enum confidence best = INFERRED_NOTHING;
    *exits = (struct exits){0};
    if (pc == function.end)
        return best;
    do {
        shape_t found;
        enum confidence confidence = follow_path(&search, is_module, pc, is_exact, &found, exits);
        if (confidence > best) {
            best = confidence;
            *shape = found;
        }
    } while (best != INFERRED_SURE && search_goes_on(&search));
    return best;
}

/* A pass over the code that comes before an address. After a jump, a return or a call, either a
 * new function starts or the old one goes on: both are followed until a prologue shows. */
struct sweep {
    struct effects fresh;       /* if a function started there */
    struct effects old;         /* if not */
    struct effects body;        /* `old`, when it was last seen between prologue and epilogue */
    uint64_t fresh_start;       /* after any padding; 0 if no function can have started */
    uint64_t extent;            /* the old function branches this far */
    enum confidence confidence; /* in `old` */
    bool is_after_call;         /* `fresh_start` is, with no padding */
};

static bool has_frame(const struct effects *effects)
{
    return effects_set_frame_pointer(effects) ||
           (place_base(effects->sp) == PLACE_RSP && effects->sp < 0);
}

static bool is_at_boundary(const struct sweep *sweep)
{
    return sweep->fresh_start > sweep->extent && sweep->fresh_start % ALIGNMENT == 0;
}

static bool has_seen_prologue(const struct sweep *sweep, bool is_at_call)
{
    const struct effects *fresh = &sweep->fresh;
    if (!sweep->fresh_start || !has_frame(fresh))
        return false;
    /* A prologue leaves an odd number of words, and the arguments of a call an even number. But
     * with a frame pointer, hand-written code pushes what it likes. */
    bool is_odd = place_offset(fresh->sp) % ALIGNMENT;
    if (effects_set_frame_pointer(fresh) || (is_at_boundary(sweep) && (is_odd || !is_at_call)))
        return true;
    return is_odd &&
           (!effects_set_frame_pointer(&sweep->old) || sweep->fresh_start > sweep->extent);
}

static void adopt_fresh(struct sweep *sweep)
{
    sweep->body = sweep->old = sweep->fresh;
    sweep->confidence = INFERRED_LIKELY;
    sweep->fresh_start = sweep->extent = 0;
}

static void sweep_over(struct sweep *sweep, const struct instruction *now, uint64_t next)
{
    usp_effects_run(&sweep->fresh, now);
    usp_effects_run(&sweep->old, now);
    if (now->operation == OP_NOP && sweep->fresh_start == next - now->length) {
        sweep->fresh_start = next;
        sweep->is_after_call = false;
    }
    /* Only a prologue aligns the stack. */
    if (now->operation == OP_MASK && now->reg == CPU_RSP && sweep->fresh_start &&
        !sweep->is_after_call && sweep->fresh_start > sweep->extent)
        adopt_fresh(sweep);
    if (now->operation < OP_CALL)
        return;

    bool is_call = now->operation == OP_CALL;
    if (has_seen_prologue(sweep, is_call))
        adopt_fresh(sweep);

    if (!is_call && has_frame(&sweep->old)) {
        sweep->body = sweep->old;
        if (now->operation <= OP_JUMP && now->value < BEHIND_BYTES &&
            sweep->confidence == INFERRED_LIKELY && !is_at_boundary(sweep))
            sweep->extent = MAX(sweep->extent, next + now->value);
    }
    if (now->operation == OP_BRANCH)
        return;

    sweep->fresh = effects_none();
    sweep->fresh_start = next;
    sweep->is_after_call = is_call;
    if (!is_call) {
        sweep->old = sweep->body;
        if (next > sweep->extent)
            sweep->confidence = MIN(sweep->confidence, INFERRED_POSSIBLE);
    }
}

/* Decides for an instruction that may come before the prologue is whole. */
static bool is_in_fresh_function(const struct sweep *sweep, const struct instruction *next)
{
    struct effects effects = sweep->fresh;
    usp_effects_run(&effects, next);
    if (is_at_boundary(sweep))
        return has_frame(&effects) || !sweep->is_after_call;
    return sweep->fresh_start && effects.pushed[SAVE_FP] == PLACE_RSP - 8;
}

/* The first address that can be read, of the `bytes` that come before `pc` in its function. */
static uint64_t start_behind(struct code_window *window, struct extent function, uint64_t pc,
                             uint64_t bytes)
{
    uint64_t address = pc - MIN(pc - function.start, bytes);
    /* By distances, since a wild `pc` may be at either end of the address space. */
    while (pc - address > pc - page_down(pc - 1) && !usp_code_window_at(window, address, 1))
        address = page_down(address) + PAGE_BYTES;
    return address;
}

enum confidence usp_infer_behind(struct code_window *window, struct extent function, uint64_t pc,
                                 bool is_exact, shape_t *shape)
{
    uint64_t address = start_behind(window, function, pc, BEHIND_BYTES);
    /* Decoding that starts inside an instruction falls into step after a few. */
    struct sweep sweep = {.fresh = effects_none(),
                          .fresh_start =
                              address % PAGE_BYTES && address != function.start ? 0 : address};
    if (address == function.start && function.end)
        adopt_fresh(&sweep);
    struct instruction now;
    while (address < pc && usp_code_window_decode(window, address, &now)) {
        address += now.length;
        sweep_over(&sweep, &now, address);
    }
    if (is_exact && usp_code_window_decode(window, pc, &now) && is_in_fresh_function(&sweep, &now))
        adopt_fresh(&sweep);
    return address == pc && usp_effects_shape_after(&sweep.old, shape) ? sweep.confidence
                                                                       : INFERRED_NOTHING;
}

static bool loads_sp(const struct instruction *now)
{
    if (!instruction_moves_sp(now))
        return false;
    if (now->operation == OP_ADDRESS)
        return now->base != CPU_RSP && now->base != CPU_RBP;
    return now->operation == OP_EXCHANGE || (now->operation == OP_LOAD && now->base != CPU_RBP);
}

bool usp_infer_switch(struct code_window *window, struct extent function, uint64_t pc)
{
    enum { RUN_UP_BYTES = 64 }; /* for the decoder to fall into step */
    uint64_t address = start_behind(window, function, pc, SWITCH_BYTES + RUN_UP_BYTES);
    bool has_switched = false;
    struct instruction now;
    for (; address < pc && usp_code_window_decode(window, address, &now); address += now.length) {
        if (now.operation >= OP_JUMP)
            has_switched = false;
        else
            has_switched |= pc - address <= SWITCH_BYTES && loads_sp(&now);
    }
    return has_switched && address == pc;
}

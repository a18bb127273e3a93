#include "aarch64/guess/infer.h"

#include "aarch64/guess/effects.h"

enum { PATHS_MAX = 24, PROLOGUE_MAX = 48, X16 = 16, X17 = 17 };

/* Compiled code has one frame at an address, by whichever path it is reached, so any path to a
 * return will do. Each branch goes the other way each time that it is met: that leaves every loop,
 * and sends each new start down a new path. */
struct search {
    struct code_window *window;
    struct reach reach;
    uint64_t turns[8]; /* a bit for each branch, by its address */
    bool has_fallback;
    bool is_before_prologue, is_in_epilogue;
};

static bool takes_branch(struct search *search, uint64_t address)
{
    uint64_t *word = &search->turns[address / 256 % COUNT_OF(search->turns)];
    uint64_t bit = 1ULL << address / 4 % 64;
    return !((*word ^= bit) & bit);
}

static bool saves_link(struct instruction now)
{
    return now.operation == OP_STORE && now.base == A64_SP &&
           (now.reg == A64_LR || now.second == A64_LR);
}

static bool loads_link(struct instruction now)
{
    return now.operation == OP_LOAD && (now.reg == A64_LR || now.second == A64_LR);
}

/* Where the straight run of instructions that leads to `address` begins. */
static uint64_t run_start(struct code_window *window, uint64_t lowest, uint64_t address)
{
    for (int i = 0; i < PROLOGUE_MAX && address > lowest; i++, address -= 4)
        if (instruction_at(window, address - 4).operation >= OP_CALL)
            break;
    return address;
}

static bool follow_path(struct search *search, uint64_t address, bool is_exact, shape_t *shape)
{
    struct effects effects;
    bool is_restored = search->is_in_epilogue;
    usp_aarch64_effects_start(&effects, is_exact);
    while (search->reach.instructions-- > 0) {
        struct instruction now = instruction_at(search->window, address);
        struct value link = effects.regs[A64_LR];
        /* After a call that does not return comes the next function. */
        if (now.operation == OP_STOP || (saves_link(now) && link.kind == VALUE_RETURNED) ||
            (now.operation == OP_CALL && !search->reach.passes_calls))
            return false;
        search->is_before_prologue |=
            saves_link(now) && link.kind == VALUE_SUM && link.reg == A64_LR;
        /* Tail calls go through x16 and x17, and switches through the others. */
        if (now.operation == OP_RETURN ||
            (now.operation == OP_JUMP_POINTER && now.reg >= X16 && now.reg <= X17))
            return usp_aarch64_shape_before(&effects, now.operation == OP_RETURN ? now.reg : A64_LR,
                                            is_exact, shape);
        /* The function that a tail call leads to may be beyond us. */
        if ((now.operation == OP_JUMP || now.operation == OP_JUMP_POINTER) && is_restored &&
            !search->has_fallback)
            search->has_fallback = usp_aarch64_shape_before(&effects, A64_LR, is_exact, shape);
        if (now.operation == OP_JUMP_POINTER)
            return false;
        is_restored = loads_link(now) || (is_restored && !saves_link(now));
        usp_aarch64_effects_run(&effects, now);
        if (now.operation == OP_JUMP ||
            (now.operation == OP_BRANCH && takes_branch(search, address)))
            address += now.value;
        else if ((address += 4) == search->reach.function.end)
            return false;
    }
    return false;
}

bool usp_aarch64_infer_ahead(struct code_window *window, struct reach reach, uint64_t pc,
                             bool is_exact, shape_t *shape)
{
    struct search search = {.window = window, .reach = reach};
    for (uint64_t at = is_exact ? run_start(window, reach.function.start, pc) : pc; at < pc;
         at += 4)
        search.is_in_epilogue |= loads_link(instruction_at(window, at));
    for (int path = 0;
         path < PATHS_MAX && search.reach.instructions > 0 && pc != reach.function.end; path++)
        if (follow_path(&search, pc, is_exact, shape))
            return true;
    return search.has_fallback ||
           (search.is_before_prologue && reach.passes_calls &&
            usp_aarch64_infer_in_prologue(window, reach.function.start, pc, shape));
}

/* Runs from `address` to `pc`, or to the end of the straight run. */
static bool run_prologue(struct code_window *window, uint64_t address, uint64_t pc, bool is_exact,
                         shape_t *shape)
{
    struct effects effects;
    usp_aarch64_effects_start(&effects, true);
    for (int i = 0; i < 2 * PROLOGUE_MAX && address < pc; i++, address += 4) {
        struct instruction now = instruction_at(window, address);
        if (now.operation >= OP_CALL)
            break;
        usp_aarch64_effects_run(&effects, now);
    }
    return usp_aarch64_shape_after(&effects, is_exact, shape);
}

bool usp_aarch64_infer_behind(struct code_window *window, struct reach reach, uint64_t pc,
                              bool is_exact, shape_t *shape)
{
    /* A leaf may begin after any instruction that control does not pass. */
    bool may_be_leaf = is_exact;
    for (uint64_t address = pc; reach.instructions-- > 0 && address > reach.function.start;) {
        /* The window keeps little of what lies behind. */
        if (address <= window->start)
            usp_code_window_at(window, MAX(address - CODE_WINDOW_BYTES / 2, reach.function.start),
                               4);
        struct instruction now = instruction_at(window, address -= 4);
        if (saves_link(now))
            return run_prologue(window, run_start(window, reach.function.start, address), pc, false,
                                shape);
        if (may_be_leaf && (now.operation >= OP_JUMP || loads_link(now)))
            return false;
        may_be_leaf &= now.operation != OP_CALL;
    }
    return false;
}

bool usp_aarch64_infer_in_prologue(struct code_window *window, uint64_t start, uint64_t pc,
                                   shape_t *shape)
{
    return run_prologue(window, run_start(window, start, pc), pc, true, shape);
}

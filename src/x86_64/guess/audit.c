/* What the instructions of a function say of its CFI. */
#include "common/cold.h"
#include "common/sys.h"
#include "x86_64/arch.h"
#include "x86_64/guess/effects.h"
#include "x86_64/guess/infer.h"
#include "x86_64/guess/landmarks.h"
#include "x86_64/guess/search.h"

/* Nearly all bare functions are the leaves that they claim to be, and samples are common in them.
 * So this only asks whether one begins with a push, or has the bytes of a move to rsp near `pc`. */
static AUDIT_PATH bool may_have_moved_sp(struct code_window *window, uint64_t start, uint64_t pc)
{
    enum { NEAR_BYTES = 128, MOVE_BYTES = 3 };
    start = usp_skip_endbr64(window, start);
    const uint8_t *code = pc > start ? usp_code_window_at(window, start, 2) : NULL;
    if (!code || (code[code[0] == 0x41] & 0xf8) == 0x50)
        return code;
    size_t size = MIN(pc - start, NEAR_BYTES);
    code = usp_code_window_at(window, pc - size, size);
    for (const uint8_t *at = code; code && at + MOVE_BYTES <= code + size; at++)
        if ((at[0] & 0xf8) == 0x48 &&
            (at[1] == 0x8b ? (at[2] & 0x38) == CPU_RSP << 3 && !(at[0] & 4)
                           : at[1] == 0x89 && (at[2] & 0xc7) == (0xc0 | CPU_RSP) && !(at[0] & 1)))
            return true;
    return false;
}

static ALWAYS_INLINE bool ends_coroutine(struct code_window *window, struct extent function)
{
    enum { EXIT_BYTES_MAX = 96 };
    return function.end - function.start <= EXIT_BYTES_MAX &&
           usp_x86_64_is_coroutine_exit(window, function.start);
}

AUDIT_PATH bool usp_x86_64_is_true_leaf(struct walk *walk, struct extent function, uint64_t pc)
{
    struct code_window window;
    PREFETCH_PATH(audit);
    code_window_open(&window, walk, OTHER_READS);
    return !ends_coroutine(&window, function) && !may_have_moved_sp(&window, function.start, pc);
}

/* Go saves rbp at the top of every frame that has a size, straight after making room. */
static shape_t with_go_frame_pointer(struct code_window *window, shape_t shape, uint64_t pc)
{
    struct instruction now;
    if (shape_kind(shape) != SHAPE_SP || !shape_offset(shape) || shape_depth(shape, SAVE_FP) ||
        !usp_code_window_decode(window, pc, &now) ||
        (now.operation == OP_STORE && now.reg == CPU_RBP && now.base == CPU_RSP))
        return shape;
    return shape | shape_saving(SAVE_FP, 1);
}

static bool calls_nothing(struct code_window *window, const struct instruction *call, uint64_t next)
{
    uint64_t target = usp_skip_endbr64(window, next + call->value);
    return call->base == CPU_RIP &&
           (CODE_IS(window, target, "\xc3") || CODE_IS(window, target, "\x90\xc3"));
}

/* libgcc lands a throw by overwriting its own frame's saves and return address with those of the
 * frame that catches. That is its last call but for an empty one, which debuggers break in. Then it
 * takes rsp from rcx. */
static NOINLINE bool is_landing(struct walk *walk, struct extent function, uint64_t pc)
{
    enum { PATHS = 8 };
    struct code_window window;
    code_window_open(&window, walk, MODULE_READS);
    struct search search = search_start(&window, function.end);
    for (int path = 0; path < PATHS; path++) {
        struct instruction now;
        for (uint64_t address = pc; !CODE_IS(&window, address, "\x48\x89\xcc");
             address = search_next(&search, address, &now)) {
            if (!address || !search_decode(&search, address, &now) || now.operation > OP_JUMP ||
                (now.operation == OP_CALL && !calls_nothing(&window, &now, address + now.length)))
                return false;
        }
    }
    return true;
}

/* Not inlined, so that the window is off the stack before the function is read again. */
static NOINLINE bool is_suspect(struct walk *walk, const struct dwarf_fde *fde,
                                struct extent function, uint64_t pc, bool is_exact, shape_t *shape)
{
    struct code_window window;
    code_window_open(&window, walk, OTHER_READS);
    if (*shape == arch_x86_64.leaf && ends_coroutine(&window, function)) {
        *shape = shape_end(UNSPOOL_END_ROOT);
        return false;
    }
    if (fde_is_from_go(fde)) {
        *shape = with_go_frame_pointer(&window, *shape, pc);
        return usp_infer_switch(&window, function, pc);
    }
    if (*shape != arch_x86_64.leaf)
        return is_exact && CODE_IS(&window, pc, "\xc3") &&
               usp_is_thunk_tail(&window, pc - THUNK_DROP_BYTES);
    return !is_exact || may_have_moved_sp(&window, function.start, pc);
}

DWARF_PATH bool usp_x86_64_doubts(const struct dwarf_fde *fde, const struct dwarf_row *row,
                                  shape_t shape)
{
    if (unlikely(fde_is_from_go(fde)))
        return true;
    if (shape == arch_x86_64.leaf)
        return fde_is_bare(fde);
    /* Only a function that lands exceptions saves rax. */
    if (unlikely(row->rules[UNSPOOL_RAX].kind == RULE_OFFSET))
        return row->cfa.kind == RULE_REGISTER && row->cfa.reg == UNSPOOL_RBP;
    /* gcc's CFI misses that a return thunk drops a word. */
    return row->end - row->start == THUNK_DROP_BYTES + 1 &&
           shapes_agree(shape, shape_make(SHAPE_SP, 8));
}

shape_t usp_x86_64_audit(struct walk *walk, const struct code_info *info, shape_t shape,
                         uint64_t pc, bool is_exact)
{
    struct extent function = code_extent(info);
    if (shape_kind(shape) == SHAPE_GENERAL && is_landing(walk, function, pc))
        return shape_end(UNSPOOL_END_NO_INFO);
    if (!is_suspect(walk, &info->fde, function, pc, is_exact, &shape))
        return shape;
    shape_t read = usp_x86_64_reread(walk, function, pc, is_exact);
    return read == shape_end(UNSPOOL_END_NO_INFO) || shapes_agree(read, shape) ? shape : read;
}

/* Whether a part of a function leaves only by direct jumps and branches. `exits` grows to hold the
 * targets that lie neither in it nor in `home`. Not inlined, so that the window is off the stack
 * before a target's FDE is sought. */
static NOINLINE bool only_jumps_out(struct walk *walk, struct extent part, struct extent home,
                                    struct extent *exits)
{
    struct code_window window;
    code_window_open(&window, walk, MODULE_READS);
    struct instruction now;
    for (uint64_t address = part.start; address < part.end; address += now.length) {
        if (!usp_code_window_decode(&window, address, &now) ||
            (now.operation > OP_JUMP && now.operation != OP_STOP))
            return false;
        uint64_t target = address + now.length + now.value;
        if ((now.operation == OP_JUMP || now.operation == OP_BRANCH) &&
            target - part.start >= part.end - part.start &&
            target - home.start >= home.end - home.start)
            *exits = (struct extent){MIN(exits->start, target), MAX(exits->end, target + 1)};
    }
    return true;
}

/* Compilers move a function's unlikely paths to a cold part, which has an FDE of its own. */
static bool has_way_out(struct walk *walk, struct extent function)
{
    struct extent exits = {UINT64_MAX, 0}, further = exits, cold;
    if (!only_jumps_out(walk, function, function, &exits))
        return true;
    return exits.end && (!usp_walk_function(walk, exits.start, &cold) || exits.end > cold.end ||
                         !only_jumps_out(walk, cold, function, &further) || further.end);
}

static NOINLINE bool calls_and_bears_out(struct walk *walk, struct extent function, uint64_t pc,
                                         shape_t shape)
{
    struct code_window window;
    code_window_open(&window, walk, MODULE_READS);
    struct effects effects = effects_none();
    struct instruction now;
    bool is_confirmed = false, has_called = false;
    for (uint64_t address = function.start;; address += now.length) {
        shape_t read;
        if (address == pc)
            is_confirmed = usp_effects_shape_after(&effects, &read) && shapes_agree(read, shape);
        if (address >= function.end)
            return is_confirmed && has_called;
        if (!usp_code_window_decode(&window, address, &now))
            return false;
        has_called |= now.operation == OP_CALL;
        usp_effects_run(&effects, &now);
    }
}

bool usp_x86_64_never_returns(struct walk *walk, struct extent function, uint64_t pc, shape_t shape)
{
    return !has_way_out(walk, function) && calls_and_bears_out(walk, function, pc, shape);
}

/* One walk over one stack, a frame at a time, with every register tracked. */
#pragma once
#include "common/checked.h"
#include "common/wordmap.h"
#include "walk/arch.h"

/* What keeps an FDE's bytes in place, or else tells that they were reused meanwhile. */
struct fde_hold {
    bool (*release)(uint64_t token); /* null if the bytes need nothing */
    uint64_t token;
};

/* Ends the use of an FDE, and returns whether what was read from it can be believed. */
static inline bool fde_release(struct fde_hold hold)
{
    return !hold.release || hold.release(hold.token);
}

/* What an address space knows of the code at an address. */
struct code_info {
    enum {
        CODE_NONE,      /* known not to be code */
        CODE_UNKNOWN,   /* in no module; it is taken for code if its bytes can be read */
        CODE_GENERATED, /* executable, in no module; its bytes may be out of reach */
        CODE_MODULE,
    } place;
    uint64_t bias; /* the FDE's addresses plus this are the target's */
    /* Needed only in a module, and without an FDE: its entry point, and the start of the segment
     * that holds the address. Either is 0 if it is not known. */
    uint64_t entry, text;
    struct dwarf_fde fde;
    struct fde_hold hold; /* zeroed by the caller; only this process's FDEs ever set it */
};

/* Code whose shapes are in one cache, keyed by address minus bias. */
struct code_region {
    uint64_t start, size, bias;
    struct wordmap *cache;
};

/* An address space, as a walk sees it. */
struct walk_ops {
    /* A stack word outside the window. It may move the window. */
    enum unspool_end (*read)(struct walk *walk, uint64_t address, uint64_t *word);
    /* A register of the first frame. */
    enum unspool_end (*read_origin)(struct walk *walk, unsigned reg, uint64_t *value);
    /* Copies as many leading bytes of code as it can, and returns how many. */
    size_t (*read_code)(struct walk *walk, uint64_t address, void *buffer, size_t size);
    /* END_NONE with an FDE, whose bytes must last until it is released, or the next describe.
     * UNSPOOL_END_NO_INFO lets the walk guess. Any other reason ends it. `place` is set in every
     * case. */
    enum unspool_end (*describe)(struct walk *walk, uint64_t address, struct code_info *info);
    /* The shape at `pc`: from a cache, or else by usp_resolve. */
    shape_t (*shape)(struct walk *walk, uint64_t pc, bool is_exact);
    /* For usp_trace alone, and optional. The cache must not be cleared or released during the
     * walk, and `shape` must fill it. */
    bool (*region)(struct walk *walk, uint64_t address, struct code_region *region);
};

/* Target addresses [start, end) can be loaded directly, at address + delta. */
struct stack_window {
    uint64_t start, end, delta;
};

/* Where a register's value is. Any number from HOME_MEMORY up is the address of its saved copy. */
enum {
    HOME_LOST,
    HOME_VALUE,  /* in `values` */
    HOME_ORIGIN, /* plus n: still in register n of the first frame */
    HOME_MEMORY = 64,
};

/* How many confirmed owners of shapes a walk keeps in mind. */
enum { OWNERS_REMEMBERED = 8 };

/* What a function's instructions say of a return address in it, whatever the stack holds. */
enum verdict {
    VERDICT_NONE,
    VERDICT_SOUND,          /* they know no better than its CFI */
    VERDICT_NULL_IS_DAMAGE, /* nor do they, and the function may return */
    VERDICT_NULL_IS_ROOT,
};

/* Plain data that owns nothing and does not point into itself: it may be copied and dropped. */
struct walk {
    uint64_t pc, sp;
    uint8_t flags;        /* UNSPOOL_FRAME_* */
    bool is_unfetched;    /* with an exact pc: a signal says that it is not executable */
    uint8_t verdict;      /* of the last usp_walk_mend, at `judged` */
    uint16_t descents;    /* times that sp went down, as it does between stacks */
    uint64_t climb_start; /* sp at the start, or after the last descent */
    uint64_t checkpoint;  /* sp after an earlier descent; a cycle comes back to it */
    uint64_t callee;      /* the pc before the last step */
    uint64_t judged;
    uint64_t code_mask; /* strips a return address of its signature */
    struct stack_window window;
    const struct arch *arch;
    const struct walk_ops *ops;
    void *space, *arg; /* private to `ops` */
    /* Owners that this walk has found still loaded. Local walks index it by owner modulo its size;
     * accessor walks keep the most recently used first. */
    uint16_t confirmed[OWNERS_REMEMBERED];
    /* The homes of the pc and sp registers say where `pc` and `sp` were found. */
    uint64_t homes[REGISTERS_MAX];
    uint64_t values[REGISTERS_MAX];
};

/* A trace has little stack, so its walks are cut off before the first member that they do not use.
 * Such a walk lasts until the function returns, and must not be copied whole. */
#define WALK_CUT_AT(member) hide((struct walk *)__builtin_alloca(offsetof(struct walk, member)))

/* Starts at the first frame, with an empty window. The caller then sets `space` and `arg`. */
void usp_walk_start(struct walk *walk, const struct arch *arch, const struct walk_ops *ops,
                    uint64_t pc, uint64_t sp, bool is_exact);

/* Moves to the caller, or says why not and stays where it is. */
enum unspool_end usp_walk_step(struct walk *walk);

/* As usp_walk_step, but it looks at the caller before it moves, and mends a step that CFI would
 * send astray. Other steps do so only from an exact address, or at a null. */
enum unspool_end usp_walk_step_warily(struct walk *walk, shape_t shape);

/* As usp_walk_step, by a shape or a row that the caller has found. */
enum unspool_end usp_walk_step_shape(struct walk *walk, shape_t shape);
enum unspool_end usp_walk_step_row(struct walk *walk, const struct dwarf_row *row, uint64_t bias);

/* As usp_walk_step, by the row of the frame's FDE; and about how many frames have needed that. */
enum unspool_end usp_walk_interpret(struct walk *walk);
uint64_t usp_walk_interpreted(void);

/* For a machine's own steps: leaves a frame whose return address is at `slot`, and whose saves lie
 * below `anchor`; or a frame whose shape is based on sp or fp. */
enum unspool_end usp_walk_leave(struct walk *walk, shape_t shape, uint64_t slot, uint64_t anchor);
enum unspool_end usp_walk_leave_based(struct walk *walk, shape_t shape);

/* On a linked machine: leaves a frame whose return address is in its register, for a caller at
 * `sp`. */
enum unspool_end usp_walk_leave_leaf(struct walk *walk, shape_t shape, uint64_t sp);

/* The sp of the frame at return address `pc`, going by where its own shape has the record that `fp`
 * points to; or else `lowest`. */
uint64_t usp_walk_sp_by_record(struct walk *walk, uint64_t pc, uint64_t fp, uint64_t lowest);

/* As usp_walk_step_shape, with no second opinion. */
enum unspool_end usp_walk_obey(struct walk *walk, shape_t shape);

/* The code that the FDE at `address` covers; false if there is none. */
bool usp_walk_function(struct walk *walk, uint64_t address, struct extent *function);

/* The step from a frame whose CFI gave `shape`, and led to no return address: by the function's
 * instructions. UNSPOOL_END_NO_INFO means that they know no better. */
enum unspool_end usp_walk_mend(struct walk *walk, shape_t shape);

/* Whether the CFI that gave `shape` leads to a word that is neither null nor a return address. */
bool usp_walk_is_misled(struct walk *walk, shape_t shape);

/* From a frame that is no return address, and has been shown already, to the true caller of the
 * frame before. False if that cannot be mended. */
bool usp_walk_step_past(struct walk *walk);

/* What becomes of a step by `shape` that has failed for that reason. */
enum unspool_end usp_walk_recover(struct walk *walk, shape_t shape, enum unspool_end end);

/* What the machine's functions of these names say of the walk's code. */
bool usp_walk_follows_call(struct walk *walk, uint64_t address);
bool usp_walk_is_coroutine_exit(struct walk *walk, uint64_t address);

/* A guess is believed only if it leads to a place that a call could return to. */
bool usp_walk_is_plausible_caller(struct walk *walk, uint64_t pc);

/* A register's value in the current frame. */
enum unspool_end usp_walk_reg(struct walk *walk, unsigned reg, uint64_t *value);

/* The address to look up: a return address may lie just past the function that made the call. */
static inline uint64_t walk_site(const struct walk *walk)
{
    return walk->pc - !(walk->flags & UNSPOOL_FRAME_EXACT);
}

static inline struct extent code_extent(const struct code_info *info)
{
    return (struct extent){info->fde.start + info->bias, info->fde.end + info->bias};
}

/* The `code_mask` for a process on a linked machine, given its highest address. A signature takes
 * the bits above those of an address, of which kernels have one of these numbers. */
static inline uint64_t code_mask_for(uint64_t highest)
{
    static const uint8_t widths[] = {39, 42, 47, 48, 52};
    size_t i = 0;
    while (i < COUNT_OF(widths) - 1 && highest << 8 >> 8 >> widths[i])
        i++;
    return (1ULL << widths[i]) - 1;
}

/* The same, given the bits that hold a signature, as in NT_ARM_PAC_MASK. */
static inline uint64_t code_mask_under(uint64_t signature)
{
    signature |= 1ULL << 55;
    return (signature & -signature) - 1;
}

static inline bool window_holds(const struct stack_window *window, uint64_t address)
{
    return address >= window->start && address < window->end && window->end - address >= 8;
}

static inline enum unspool_end walk_read(struct walk *walk, uint64_t address, uint64_t *word)
{
    if (unlikely(!window_holds(&walk->window, address)))
        return walk->ops->read(walk, address, word);
    *word = peek(address + walk->window.delta);
    return END_NONE;
}

/* The value that lives at `home`; *kept is it, if that is HOME_VALUE. */
static inline enum unspool_end walk_fetch(struct walk *walk, uint64_t home, const uint64_t *kept,
                                          uint64_t *value)
{
    if (home >= HOME_MEMORY)
        return walk_read(walk, home, value);
    if (home - HOME_ORIGIN < REGISTERS_MAX)
        return walk->ops->read_origin(walk, home - HOME_ORIGIN, value);
    if (home != HOME_VALUE)
        return UNSPOOL_END_NO_REGISTER;
    *value = *kept;
    return END_NONE;
}

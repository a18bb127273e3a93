/* All that the engine knows of a machine. It belongs to an address space, not to the build. Code
 * that is inlined with a constant one, as this process's is, pays nothing for it. */
#pragma once
#include "dwarf/row.h"
#include "elf/plt.h"
#include "walk/shape.h"

enum { REGISTERS_MAX = DWARF_COLUMNS, SAVED_MAX = 19 };

struct walk;
struct code_info;
struct code_window;

/* Addresses in the target that hold a function. The end is 0 unless they are its own bounds. */
struct extent {
    uint64_t start, end;
};

enum settled { SETTLED_WITHIN, SETTLED_IN_CALLER, SETTLED_NOWHERE };

struct arch {
    uint16_t machine; /* ELF's e_machine */
    /* A call leaves its return address in the register `link`, and pushes nothing. Such a machine
     * may sign the address, and tag pointers in their top byte. */
    bool is_linked;
    /* Registers are the columns of a row. */
    uint8_t register_count, pc, sp, fp, link;
    uint8_t saved[SAVED_MAX]; /* those that calls preserve, in the order of a shape's saves */
    uint8_t saved_count;
    uint16_t red_zone;       /* bytes below sp that a signal leaves alone */
    uint16_t signal_context; /* from a signal frame's sp to its ucontext_t */
    uint16_t signal_bytes;   /* from a signal frame's sp to the end of what is read of it */
    uint8_t breakpoint;      /* the last byte of what debuggers and uprobes write into code */
    shape_t leaf;            /* at a function's first instruction */

    /* The shape of the row in force at `pc`, an ELF or a run-time address. */
    shape_t (*reduce)(const struct dwarf_row *row, uint64_t pc, bool is_exact);
    /* Optional: a short way to the shape that usp_resolve would give, from an FDE in .eh_frame.
     * SHAPE_GENERAL means that there is none. */
    shape_t (*usual_shape)(struct walk *walk, const struct span *section, uint64_t fde, uint64_t pc,
                           bool is_exact);
    /* The step for a special, signal or unsure shape. */
    enum unspool_end (*step_special)(struct walk *walk, shape_t shape);
    /* A bit for each register whose rule compilers leave standing after it has been restored.
     * Null if they leave none. */
    uint64_t (*stale_rules)(struct walk *walk, const struct dwarf_row *row, uint64_t cfa);

    /* The shape at `pc`, which no FDE covers. A return address that follows no call, and is no
     * known trampoline, gives shape_end(UNSPOOL_END_BAD_ADDRESS). At a return address, fp's save
     * must not lie below the shape's base register. */
    shape_t (*guess)(struct walk *walk, const struct code_info *info, uint64_t pc, bool is_exact);
    /* Whether the instruction that ends at `address` can be a call, or is out of reach. */
    bool (*follows_call)(struct code_window *window, uint64_t address);
    /* Whether a runtime makes a coroutine's first function return to `address`. */
    bool (*is_coroutine_exit)(struct code_window *window, uint64_t address);
    /* How far fp lies above sp at the end of `code`, in a function that starts in it. May be null.
     */
    bool (*fp_distance)(struct span code, uint64_t *distance);

    /* Whether the row, which gave `shape`, is of a kind that is often wrong. It reads no code. */
    bool (*doubts)(const struct dwarf_fde *fde, const struct dwarf_row *row, shape_t shape);
    /* For an address in a doubted row: `shape`, or another if the instructions disagree. */
    shape_t (*audit)(struct walk *walk, const struct code_info *info, shape_t shape, uint64_t pc,
                     bool is_exact);
    /* As `guess`, within a function's bounds. Without evidence it gives UNSPOOL_END_NO_INFO. */
    shape_t (*reread)(struct walk *walk, struct extent function, uint64_t pc, bool is_exact);
    /* Whether the function has no way out, and its instructions bear out `shape` at `pc`. */
    bool (*never_returns)(struct walk *walk, struct extent function, uint64_t pc, shape_t shape);
    /* The last resort, after the step by a guessed sp- or fp-based shape has failed. */
    enum unspool_end (*step_anyhow)(struct walk *walk);

    /* Takes a first frame whose registers are from after the instruction at its pc, and changes
     * copies of its pc and sp so that all agree. Null if the machine takes no such samples. */
    enum settled (*settle)(struct walk *walk, uint64_t *pc, uint64_t *sp);

    /* Takes what it can use of a register set, from a core or from ptrace: NT_PRSTATUS or another.
     * Returns a bit for each register that it has filled in. */
    uint64_t (*read_regset)(unsigned type, struct span bytes, uint64_t *regs);
    struct plt_format plt;
};

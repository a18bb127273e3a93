/* All that the engine knows of a machine. It belongs to an address space, not to the build. Code
 * that is inlined with a constant one, as this process's is, pays nothing for it. */
#pragma once
#include "dwarf/row.h"
#include "elf/plt.h"
#include "walk/shape.h"

enum { REGISTERS_MAX = DWARF_COLUMNS };

struct walk;
struct code_info;

struct arch {
    uint16_t machine; /* ELF's e_machine */
    /* Registers have DWARF's numbers. */
    uint8_t register_count, pc, sp, fp;
    uint8_t saved[SAVE_COUNT]; /* the register behind each of a shape's saves */
    uint16_t red_zone;         /* bytes below sp that a signal leaves alone */
    uint16_t signal_bytes;     /* from a signal frame's sp to the end of what is read of it */
    uint8_t breakpoint;        /* what debuggers and uprobes write into loaded code */
    shape_t leaf;              /* at a function's first instruction */

    /* The shape of the row in force at `pc`, an ELF or a run-time address. */
    shape_t (*reduce)(const struct dwarf_row *row, uint64_t pc, bool is_exact);
    /* The step for a special, signal or unsure shape. */
    enum unspool_end (*step_special)(struct walk *walk, shape_t shape);
    /* A bit for each register whose rule compilers leave standing after it has been restored. */
    uint64_t (*stale_rules)(struct walk *walk, const struct dwarf_row *row, uint64_t cfa);

    /* The shape at `pc`, which no FDE covers. A return address that follows no call, and is no
     * known trampoline, gives shape_end(UNSPOOL_END_BAD_ADDRESS). At a return address, fp's save
     * must not lie below the shape's base register. */
    shape_t (*guess)(struct walk *walk, const struct code_info *info, uint64_t pc, bool is_exact);
    /* Whether the instruction that ends at `address` can be a call, or is out of reach. */
    bool (*follows_call)(struct walk *walk, uint64_t address);
    /* Whether `address` starts the function to which makecontext makes a coroutine return. */
    bool (*is_coroutine_exit)(struct walk *walk, uint64_t address);

    /* From the registers of a core's NT_PRSTATUS; false if they are cut off. */
    bool (*regs_from_prstatus)(struct span bytes, uint64_t *regs);
    struct plt_format plt;
};

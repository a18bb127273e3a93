/* aarch64, as the engine sees it. struct arch gives each function's contract. */
#pragma once
#include "walk/walk.h"

/* A walk's registers: DWARF's numbers up to the pc, and then the columns of dwarf/columns.h. */
enum {
    A64_X19 = 19,
    A64_FP = UNSPOOL_AARCH64_X29,
    A64_LR = UNSPOOL_AARCH64_X30,
    A64_SP = UNSPOOL_AARCH64_SP,
    A64_PC = UNSPOOL_AARCH64_PC,
    A64_VG = COLUMN_VECTOR_LENGTH,
    A64_D8 = COLUMN_VECTORS,
};

shape_t usp_aarch64_reduce(const struct dwarf_row *row, uint64_t pc, bool is_exact);
enum unspool_end usp_aarch64_step_special(struct walk *walk, shape_t shape);
shape_t usp_aarch64_guess(struct walk *walk, const struct code_info *info, uint64_t pc,
                          bool is_exact);
bool usp_aarch64_follows_call(struct code_window *window, uint64_t address);
bool usp_aarch64_is_coroutine_exit(struct code_window *window, uint64_t address);
bool usp_aarch64_doubts(const struct dwarf_fde *fde, const struct dwarf_row *row, shape_t shape);
shape_t usp_aarch64_audit(struct walk *walk, const struct code_info *info, shape_t shape,
                          uint64_t pc, bool is_exact);
shape_t usp_aarch64_reread(struct walk *walk, struct extent function, uint64_t pc, bool is_exact);
bool usp_aarch64_never_returns(struct walk *walk, struct extent function, uint64_t pc,
                               shape_t shape);
enum unspool_end usp_aarch64_step_unsure(struct walk *walk);
enum unspool_end usp_aarch64_step_anyhow(struct walk *walk);
uint64_t usp_aarch64_read_regset(unsigned type, struct span bytes, uint64_t *regs);
bool usp_aarch64_plt_next(struct span *code, struct plt_stub *stub);
bool usp_aarch64_plt_starts(struct span bytes);

/* Defined here, so that the compiler can fold it into a hot loop. Copies differ in address: compare
 * their `machine`. Older headers lack the ELF numbers. */
static const struct arch arch_aarch64 = {
    .machine = UNSPOOL_AARCH64,
    .is_linked = true,
    .register_count = REGISTERS_MAX,
    .pc = A64_PC,
    .sp = A64_SP,
    .fp = A64_FP,
    .link = A64_LR,
    .saved = {A64_FP, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, A64_D8, A64_D8 + 1, A64_D8 + 2,
              A64_D8 + 3, A64_D8 + 4, A64_D8 + 5, A64_D8 + 6, A64_D8 + 7},
    .saved_count = 1 + LINKED_SAVES + VECTOR_COLUMNS,
    .signal_context = 128,
    .signal_bytes = 128 + 448,
    .breakpoint = 0xd4,
    .leaf = (shape_t)SHAPE_LEAF << SHAPE_KIND_SHIFT,
    .reduce = usp_aarch64_reduce,
    .step_special = usp_aarch64_step_special,
    .guess = usp_aarch64_guess,
    .follows_call = usp_aarch64_follows_call,
    .is_coroutine_exit = usp_aarch64_is_coroutine_exit,
    .doubts = usp_aarch64_doubts,
    .audit = usp_aarch64_audit,
    .reread = usp_aarch64_reread,
    .never_returns = usp_aarch64_never_returns,
    .step_anyhow = usp_aarch64_step_anyhow,
    .read_regset = usp_aarch64_read_regset,
    .plt = {usp_aarch64_plt_next, usp_aarch64_plt_starts, .jump_slot = 1026, .glob_dat = 1025,
            .irelative = 1032},
};

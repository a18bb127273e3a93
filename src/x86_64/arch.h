/* x86_64, as the engine sees it. struct arch gives each function's contract. */
#pragma once
#include <elf.h>

#include "walk/walk.h"
#include "x86_64/context.h"
#include "x86_64/shape.h"

shape_t usp_x86_64_reduce(const struct dwarf_row *row, uint64_t pc, bool is_exact);
uint64_t usp_x86_64_stale_rules(struct walk *walk, const struct dwarf_row *row, uint64_t cfa);
enum unspool_end usp_x86_64_step_special(struct walk *walk, shape_t shape);
shape_t usp_x86_64_guess(struct walk *walk, const struct code_info *info, uint64_t pc,
                         bool is_exact);
bool usp_x86_64_follows_call(struct code_window *window, uint64_t address);
bool usp_x86_64_is_coroutine_exit(struct code_window *window, uint64_t address);
shape_t usp_x86_64_audit(struct walk *walk, const struct code_info *info, shape_t shape,
                         uint64_t pc, bool is_exact);
shape_t usp_x86_64_usual_shape(struct walk *walk, const struct span *section, uint64_t fde_address,
                               uint64_t pc, bool is_exact);
/* Whether an audit would pass a function with a bare FDE, at an exact pc. */
bool usp_x86_64_is_true_leaf(struct walk *walk, struct extent function, uint64_t pc);
bool usp_x86_64_doubts(const struct dwarf_fde *fde, const struct dwarf_row *row, shape_t shape);
shape_t usp_x86_64_reread(struct walk *walk, struct extent function, uint64_t pc, bool is_exact);
bool usp_x86_64_never_returns(struct walk *walk, struct extent function, uint64_t pc,
                              shape_t shape);
enum unspool_end usp_x86_64_step_unsure(struct walk *walk, shape_t shape);
enum unspool_end usp_x86_64_step_anyhow(struct walk *walk);
enum settled usp_x86_64_settle(struct walk *walk, uint64_t *pc, uint64_t *sp);
bool usp_x86_64_fp_distance(struct span code, uint64_t *distance);
bool usp_x86_64_plt_next(struct span *code, struct plt_stub *stub);
bool usp_x86_64_plt_starts(struct span bytes);

/* Defined here, so that the compiler can fold it into a hot loop. Copies differ in address: compare
 * their `machine`. */
static const struct arch arch_x86_64 = {
    .machine = EM_X86_64,
    .register_count = UNSPOOL_REG_COUNT,
    .pc = UNSPOOL_RIP,
    .sp = UNSPOOL_RSP,
    .fp = UNSPOOL_RBP,
    .saved = {UNSPOOL_RBP, UNSPOOL_RBX, UNSPOOL_R12, UNSPOOL_R13, UNSPOOL_R14, UNSPOOL_R15},
    .saved_count = SAVE_COUNT,
    .red_zone = 128,
    .signal_bytes = CONTEXT_FAULT + 8 * FAULT_WORDS,
    .breakpoint = 0xcc,
    .leaf = (shape_t)SHAPE_SP << SHAPE_KIND_SHIFT,
    .reduce = usp_x86_64_reduce,
    .usual_shape = usp_x86_64_usual_shape,
    .step_special = usp_x86_64_step_special,
    .stale_rules = usp_x86_64_stale_rules,
    .guess = usp_x86_64_guess,
    .follows_call = usp_x86_64_follows_call,
    .is_coroutine_exit = usp_x86_64_is_coroutine_exit,
    .doubts = usp_x86_64_doubts,
    .audit = usp_x86_64_audit,
    .reread = usp_x86_64_reread,
    .never_returns = usp_x86_64_never_returns,
    .step_anyhow = usp_x86_64_step_anyhow,
    .settle = usp_x86_64_settle,
    .fp_distance = usp_x86_64_fp_distance,
    .read_regset = usp_x86_64_read_regset,
    .plt = {usp_x86_64_plt_next, usp_x86_64_plt_starts, R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT,
            R_X86_64_IRELATIVE},
};

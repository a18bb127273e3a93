/* Ways to read a frame's shape off the code around `pc`. */
#pragma once
#include "x86_64/guess/fetch.h"

/* Code does not say which calls return, or where a computed jump goes. */
enum confidence { INFERRED_NOTHING, INFERRED_POSSIBLE, INFERRED_LIKELY, INFERRED_SURE };

/* What a search saw of the function's ways out. */
struct exits {
    bool need_values;    /* one's stack or address comes from a register or from memory */
    bool go_by_register; /* one is a jump to a register */
    bool are_computed;   /* one is any jump that the code does not give the target of */
};

/* Follows the code from `pc` to a return or a tail call. */
enum confidence usp_infer_ahead(struct code_window *window, struct extent function, bool is_module,
                                uint64_t pc, bool is_exact, shape_t *shape, struct exits *exits);

/* Looks for the prologue that leads to `pc`. This serves code that never returns. */
enum confidence usp_infer_behind(struct code_window *window, struct extent function, uint64_t pc,
                                 bool is_exact, shape_t *shape);

/* Whether the code that runs straight into `pc` has just taken rsp from elsewhere. */
bool usp_infer_switch(struct code_window *window, struct extent function, uint64_t pc);

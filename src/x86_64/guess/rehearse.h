/* Runs a function's last instructions on paper, with the frame's own registers and memory. That
 * finds a caller where no shape can: the old rsp is in a register, the return address is replaced,
 * or the function is half way through a switch of stacks. Safe anywhere. */
#pragma once
#include "walk/walk.h"

/* The registers as a function leaves. Homes and values are a walk's, in the order of the saves. */
struct departure {
    uint64_t pc, sp, pc_home;
    uint64_t homes[SAVE_COUNT], values[SAVE_COUNT];
    bool is_plain_return; /* so `pc` is no function that it goes on to */
};

/* Leaves the walk where it is. `reads` rations the reading of code. */
enum unspool_end usp_rehearse(struct walk *walk, int reads, struct departure *departure);

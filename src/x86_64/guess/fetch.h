/* The instruction at an address of the target. */
#pragma once
#include "walk/code_window.h"
#include "x86_64/guess/decode.h"

bool usp_code_window_decode(struct code_window *window, uint64_t address,
                            struct instruction *instruction);

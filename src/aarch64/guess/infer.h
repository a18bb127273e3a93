/* A frame's shape, read off the instructions around an address. */
#pragma once
#include "aarch64/guess/decode.h"
#include "walk/code_window.h"

/* 0, which is no instruction, if it cannot be read. */
static inline uint32_t word_at(struct code_window *window, uint64_t address)
{
    uint32_t word = 0;
    const uint8_t *code = address % 4 ? NULL : usp_code_window_at(window, address, sizeof word);
    if (code)
        memcpy(&word, code, sizeof word);
    return word;
}

static inline struct instruction instruction_at(struct code_window *window, uint64_t address)
{
    return usp_aarch64_decode(word_at(window, address));
}

/* How far a search may go. */
struct reach {
    struct extent function; /* or only the start of the text, with an end of 0 */
    int instructions;
    bool passes_calls; /* though a call may not return */
};

/* Follows the code from `pc` to a return or a tail call. */
bool usp_aarch64_infer_ahead(struct code_window *window, struct reach reach, uint64_t pc,
                             bool is_exact, shape_t *shape);

/* Looks for the prologue that saved x30 on the way to `pc`. This serves code that never returns. */
bool usp_aarch64_infer_behind(struct code_window *window, struct reach reach, uint64_t pc,
                              bool is_exact, shape_t *shape);

/* The shape at an exact `pc`, if no frame stood where its straight run of instructions began. */
bool usp_aarch64_infer_in_prologue(struct code_window *window, uint64_t start, uint64_t pc,
                                   shape_t *shape);

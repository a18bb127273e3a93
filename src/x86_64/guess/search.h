/* A search for a way out of a function. Each branch is taken on every other visit, which explores
 * the graph with no list of the ways not yet tried. */
#pragma once
#include "x86_64/guess/fetch.h"

enum { SEARCH_STEPS = 4000, SEARCH_TURN_BITS = 1024 };

struct search {
    struct code_window *window;
    uint64_t end; /* of the function, or 0 if that is not known */
    int steps_left;
    bool has_branched;
    uint64_t turns[SEARCH_TURN_BITS / 64];
};

static inline struct search search_start(struct code_window *window, uint64_t end)
{
    return (struct search){.window = window, .end = end, .steps_left = SEARCH_STEPS};
}

static inline bool search_decode(struct search *search, uint64_t address, struct instruction *now)
{
    return search->steps_left-- > 0 && usp_code_window_decode(search->window, address, now);
}

/* Where a path goes after an instruction that does not end it; 0 if off the function's end. */
static inline uint64_t search_next(struct search *search, uint64_t address,
                                   const struct instruction *now)
{
    uint64_t next = address + now->length;
    bool jumps = now->operation == OP_JUMP;
    if (now->operation == OP_BRANCH) {
        unsigned bit = address / 2 % SEARCH_TURN_BITS;
        search->has_branched = true;
        jumps = !((search->turns[bit / 64] ^= 1ULL << bit % 64) >> bit % 64 & 1);
    }
    return jumps ? next + now->value : next == search->end ? 0 : next;
}

/* Whether a path from the start may now go another way. */
static inline bool search_goes_on(const struct search *search)
{
    return search->has_branched && search->steps_left > 0;
}

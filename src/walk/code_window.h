/* A window on the target's code. A read may be a system call, so reads are rationed. */
#pragma once
#include "walk/walk.h"

enum { CODE_WINDOW_BYTES = 256, CODE_WINDOW_BEHIND = 32 };
/* Shapes of code outside modules are not cached, so they get less effort. */
enum { MODULE_READS = 80, OTHER_READS = 6 };

struct code_window {
    struct walk *walk;
    uint64_t start;
    uint32_t size;
    int reads_left;
    uint8_t bytes[CODE_WINDOW_BYTES];
};

static inline void code_window_open(struct code_window *window, struct walk *walk, int reads)
{
    window->walk = walk;
    window->start = window->size = 0;
    window->reads_left = reads;
}

static inline struct span code_window_contents(const struct code_window *window)
{
    return (struct span){window->bytes, window->size, window->start};
}

/* Moves the window to `address`, if a read is left. */
void usp_code_window_fill(struct code_window *window, uint64_t address);

/* `size` bytes, at most half a window, that last until the next call; or null. */
const uint8_t *usp_code_window_at(struct code_window *window, uint64_t address, size_t size);

bool usp_code_window_equals(struct code_window *window, uint64_t address, const void *bytes,
                            size_t size);

/* The pattern is a string literal, without its final zero. */
#define CODE_IS(window, address, pattern) \
    usp_code_window_equals(window, address, pattern, sizeof(pattern) - 1)

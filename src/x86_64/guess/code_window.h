/* A window on the target's code. A read may be a system call, so reads are rationed. */
#pragma once
#include "walk/walk.h"
#include "x86_64/guess/decode.h"

enum { TEXT_BYTES = 256, TEXT_BEHIND = 32 };

struct text {
    struct walk *walk;
    uint64_t start;
    uint32_t size;
    int reads_left;
    uint8_t bytes[TEXT_BYTES];
};

static inline void text_open(struct text *text, struct walk *walk, int reads)
{
    text->walk = walk;
    text->start = text->size = 0;
    text->reads_left = reads;
}

/* `size` bytes, at most TEXT_BEHIND, that last until the next call; or null. */
const uint8_t *usp_text_at(struct text *text, uint64_t address, size_t size);

bool usp_text_equals(struct text *text, uint64_t address, const void *bytes, size_t size);

bool usp_text_decode(struct text *text, uint64_t address, struct instruction *instruction);

/* An image is parsed in pieces of a few bytes. This reads it in blocks, to spare system calls. */
#pragma once
#include "elf/file.h"

enum { READ_AHEAD_BYTES = 2048 };

/* It points into itself. Two blocks, as parsers go to and fro between a table and its strings. */
struct read_ahead {
    struct elf_file elf; /* read through this */
    const struct elf_file *source;
    unsigned newest;
    struct span blocks[2];
    uint8_t bytes[2][READ_AHEAD_BYTES];
};

void usp_read_ahead_start(struct read_ahead *ahead, const struct elf_file *source);

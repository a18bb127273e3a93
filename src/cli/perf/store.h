/* Random access to a stream of any length in a fixed amount of memory. A regular file is mapped,
 * and raises SIGBUS if it shrinks. Bytes from a pipe or a decompressor, if still wanted when the
 * memory is full, go to an unlinked temporary file. Input and output errors end the command. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { STORE_LARGEST_GET = 1 << 16 };

struct store;

/* Takes over the descriptor, or with -1 makes an empty store to append to. */
struct store *store_open(int fd);
void store_close(struct store *store);

/* The length of a regular file, and 0 for anything else. */
uint64_t store_file_size(const struct store *store);

/* Whether the stream has `size` bytes at `position`. Waits for a pipe to deliver them. */
bool store_has(struct store *store, uint64_t position, uint64_t size);

/* At most STORE_LARGEST_GET bytes, valid until the next call on this store; null if they are
 * absent. */
const uint8_t *store_get(struct store *store, uint64_t position, size_t size);

/* A hint that the bytes at `position` will soon be read. */
void store_prefetch(const struct store *store, uint64_t position, size_t size);

/* Any number of bytes, as a new allocation; null if they are absent. */
uint8_t *store_copy(struct store *store, uint64_t position, size_t size);

/* To append: ask for room, which is never empty, and say how much of it was filled. */
uint8_t *store_room(struct store *store, size_t *size);
void store_filled(struct store *store, size_t size);

/* Promises that nothing before `position` will be asked for again. */
void store_release(struct store *store, uint64_t position);

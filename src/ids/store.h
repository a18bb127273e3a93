/* The memory behind stack ids. It is capped, and nothing in it is ever moved or freed, so a reader
 * needs no protection. Safe anywhere. */
#pragma once
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#include "common/compiler.h"

/* A block's offset in the store. It is never 0, so that can mean none. */
typedef uint32_t stored_t;

enum { STORE_BYTES = 256 << 20, STORE_CHUNK_BYTES = 1 << 20 };

extern HIDDEN char *_Atomic usp_store_chunks[STORE_BYTES / STORE_CHUNK_BYTES];

/* Finds `size` zeroed bytes, far fewer than a chunk has. Returns 0, -ENOSPC or -ENOMEM. */
int usp_store_take(size_t size, stored_t *block);

/* Relaxed: the chunk was there before the block was published, which the caller has acquired. */
static ALWAYS_INLINE void *store_at(stored_t block)
{
    return atomic_load_explicit(&usp_store_chunks[block / STORE_CHUNK_BYTES],
                                memory_order_relaxed) +
           block % STORE_CHUNK_BYTES;
}

size_t usp_store_used(void);

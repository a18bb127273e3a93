#include "ids/store.h"

#include <errno.h>

#include "common/pages.h"

/* A page fault costs more than adding all the stacks on that page, so they are taken in batches. */
enum { ALIGNMENT = 8, BATCH_BYTES = 128 << 10 };

char *_Atomic usp_store_chunks[STORE_BYTES / STORE_CHUNK_BYTES];
static _Atomic stored_t used;

int usp_store_take(size_t size, stored_t *block)
{
    stored_t start = used, end;
    size = (size + ALIGNMENT - 1) & -(size_t)ALIGNMENT;
    do {
        *block = start ? start : ALIGNMENT;
        if (*block % STORE_CHUNK_BYTES + size > STORE_CHUNK_BYTES)
            *block += STORE_CHUNK_BYTES - *block % STORE_CHUNK_BYTES;
        end = *block + size;
        if (end > STORE_BYTES)
            return -ENOSPC;
        if (!usp_pages_share(&usp_store_chunks[*block / STORE_CHUNK_BYTES], STORE_CHUNK_BYTES))
            return -ENOMEM;
    } while (!atomic_compare_exchange_weak(&used, &start, end));
    if ((start - 1) / BATCH_BYTES != (end - 1) / BATCH_BYTES && start)
        pages_populate(store_at((end - 1) / BATCH_BYTES * BATCH_BYTES), BATCH_BYTES);
    return 0;
}

size_t usp_store_used(void)
{
    return used;
}

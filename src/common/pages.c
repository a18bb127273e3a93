#include "common/pages.h"

#include <errno.h>
#include <stdatomic.h>

#include "common/signals.h"

void *usp_pages_extend(struct pages *pages, size_t size)
{
    void *data = pages->data;
    if (!data) {
        data = sys_map(mapped_bytes(size));
    } else if (pages->size + size > pages_bytes(pages)) {
        long moved = sys_call(SYS_mremap, (long)data, (long)pages_bytes(pages),
                              (long)mapped_bytes(pages->size + size), MREMAP_MAYMOVE, 0, 0);
        data = moved < 0 ? NULL : (void *)moved;
    }
    if (!data)
        return NULL;
    *pages = (struct pages){data, pages->size + size};
    return (uint8_t *)data + pages->size - size;
}

int usp_pages_new(struct pages *pages, size_t size)
{
    *pages = (struct pages){0};
    return !size || usp_pages_extend(pages, size) ? 0 : -ENOMEM;
}

void usp_pages_shrink(struct pages *pages, size_t size)
{
    if (mapped_bytes(size) < pages_bytes(pages))
        sys_unmap((uint8_t *)pages->data + mapped_bytes(size),
                  pages_bytes(pages) - mapped_bytes(size));
    pages->size = size;
    if (!size)
        pages->data = NULL;
}

char *usp_pages_share(char *_Atomic *place, size_t size)
{
    char *shared = *place;
    if (shared)
        return shared;
    usp_signals_hold();
    char *fresh = sys_map(size);
    if (fresh && !atomic_compare_exchange_strong(place, &shared, fresh))
        sys_unmap(fresh, size);
    usp_signals_release();
    return *place;
}

/* Memory of our own, straight from the kernel. Safe anywhere. */
#pragma once
#include "common/reader.h"
#include "common/sys.h"

struct pages {
    void *data;
    size_t size; /* as asked for */
};

/* What a mapping of that size takes. */
static inline size_t mapped_bytes(size_t size)
{
    return round_up(size, host_page_bytes());
}

/* Zeroed. Returns 0 or -ENOMEM; a size of 0 takes no memory. */
int usp_pages_new(struct pages *pages, size_t size);

/* Makes room for `size` more bytes, which may move the data. Returns that room, or null. */
void *usp_pages_extend(struct pages *pages, size_t size);

/* Gives back all but the first `size` bytes. */
void usp_pages_shrink(struct pages *pages, size_t size);

/* The zeroed memory that *place points to, mapped now if it points to none; or null. Of those who
 * map it at once, all but one give theirs back. */
char *usp_pages_share(char *_Atomic *place, size_t size);

/* Spares a fault per page of what is about to be filled. Kernels before 5.14 refuse, harmlessly. */
static inline void pages_populate(void *data, size_t size)
{
    enum { POPULATE_WRITE = 23 };
    if (size > 4 * PAGE_BYTES)
        sys_call(SYS_madvise, (long)data & -(long)host_page_bytes(), (long)size, POPULATE_WRITE, 0,
                 0, 0);
}

/* Accepts zeroed and freed ones. */
static inline void pages_free(struct pages *pages)
{
    usp_pages_shrink(pages, 0);
}

static inline size_t pages_bytes(const struct pages *pages)
{
    return mapped_bytes(pages->size);
}

static inline struct span pages_span(const struct pages *pages, uint64_t address)
{
    return (struct span){pages->data, pages->size, address};
}

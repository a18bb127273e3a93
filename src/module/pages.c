#include "module/pages.h"

#include <errno.h>

int usp_pages_new(struct pages *pages, size_t size)
{
    *pages = (struct pages){0};
    if (!size)
        return 0;
    pages->data = sys_map(size);
    if (!pages->data)
        return -ENOMEM;
    pages->size = size;
    return 0;
}

int usp_pages_read(struct pages *pages, const struct elf_file *file, struct elf_extent extent)
{
    *pages = (struct pages){0};
    /* A size that is a lie must not pass for a shortage of memory. */
    uint8_t last;
    if (extent.size > PART_BYTES_MAX ||
        (extent.size && !usp_elf_read(file, extent.position + extent.size - 1, &last, 1)))
        return -UNSPOOL_ENOTELF;

    int error = usp_pages_new(pages, extent.size);
    if (error)
        return error;
    pages_populate(pages->data, pages->size);
    if (usp_elf_read(file, extent.position, pages->data, extent.size))
        return 0;
    pages_free(pages);
    return -UNSPOOL_ENOTELF;
}

void usp_pages_shrink(struct pages *pages, size_t size)
{
    if (page_up(size) < pages_bytes(pages))
        sys_unmap((uint8_t *)pages->data + page_up(size), pages_bytes(pages) - page_up(size));
    pages->size = size;
    if (!size)
        pages->data = NULL;
}

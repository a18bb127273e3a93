#include "image/pages.h"

#include <errno.h>

void *usp_pages_extend(struct pages *pages, size_t size)
{
    void *data = pages->data;
    if (!data) {
        data = sys_map(size);
    } else if (pages->size + size > pages_bytes(pages)) {
        long moved = sys_call(SYS_mremap, (long)data, (long)pages_bytes(pages),
                              (long)page_up(pages->size + size), MREMAP_MAYMOVE, 0, 0);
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

int usp_pages_append(struct pages *pages, const struct elf_file *file, struct elf_extent extent)
{
    if (!extent.size)
        return 0;
    /* A size that is a lie must not pass for a shortage of memory. */
    uint8_t last;
    if (extent.size > SECTION_BYTES_MAX ||
        !usp_elf_read(file, extent.position + extent.size - 1, &last, 1))
        return -UNSPOOL_ENOTELF;

    void *room = usp_pages_extend(pages, extent.size);
    if (!room)
        return -ENOMEM;
    pages_populate(room, extent.size);
    if (usp_elf_read(file, extent.position, room, extent.size))
        return 0;
    usp_pages_shrink(pages, pages->size - extent.size);
    return -UNSPOOL_ENOTELF;
}

int usp_pages_read(struct pages *pages, const struct elf_file *file, struct elf_extent extent)
{
    *pages = (struct pages){0};
    return usp_pages_append(pages, file, extent);
}

void usp_pages_shrink(struct pages *pages, size_t size)
{
    if (page_up(size) < pages_bytes(pages))
        sys_unmap((uint8_t *)pages->data + page_up(size), pages_bytes(pages) - page_up(size));
    pages->size = size;
    if (!size)
        pages->data = NULL;
}

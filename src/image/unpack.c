#include "image/unpack.h"

#include <errno.h>

#include "elf/section.h"
#include "image/contents.h"
#include "image/decompressors.h"

int usp_unpack_section(struct pages *bytes, const struct elf_file *file, const Elf64_Shdr *shdr)
{
    struct contents contents;
    *bytes = (struct pages){0};
    int error = usp_contents_open(&contents, file, shdr);
    size_t size = contents.bytes.size;
    if (size)
        error = size > SECTION_BYTES_MAX ? -UNSPOOL_ENOTELF
                                         : usp_contents_fill(&contents, file, 0, size);
    if (!error) {
        *bytes = contents.bytes;
        contents.bytes = (struct pages){0};
    }
    usp_contents_free(&contents);
    return error;
}

static int run_xz(const struct xz *xz, const struct pages *packed, struct pages *bytes)
{
    enum { BYTES_MAX = 1 << 28 };
    struct xz_stream stream = {
        .input = packed->data, .input_size = packed->size, .allocator = &usp_xz_allocator};

    int status = xz->start(&stream, BYTES_MAX, 0);
    while (status == XZ_OK && stream.output_total < BYTES_MAX) {
        if (!stream.output_size) {
            stream.output_size = MAX(bytes->size, 8 * packed->size);
            stream.output = usp_pages_extend(bytes, stream.output_size);
        }
        status = stream.output ? xz->code(&stream, XZ_FINISH) : XZ_NO_MEMORY;
    }
    usp_pages_shrink(bytes, status == XZ_END ? stream.output_total : 0);
    xz->end(&stream);
    if (status == XZ_NO_MEMORY)
        return -ENOMEM;
    return status == XZ_END ? 0 : -UNSPOOL_ENOTELF;
}

int usp_unpack_debugdata(struct pages *bytes, const struct elf_file *file)
{
    *bytes = (struct pages){0};
    Elf64_Shdr shdr;
    if (!usp_elf_section_find(file, SECTION_DEBUGDATA, &shdr))
        return -ENOENT;
    const struct xz *xz = usp_xz;
    if (!xz)
        return -UNSPOOL_ENOLZMA;
    struct pages packed;
    int error = usp_image_copy(&packed, file, usp_elf_shdr_extent(file, &shdr));
    if (!error)
        error = run_xz(xz, &packed, bytes);
    pages_free(&packed);
    return error;
}

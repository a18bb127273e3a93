#include "image/unpack.h"

#include <errno.h>

#ifdef UNSPOOL_WITH_ZLIB
#define ZLIB_CONST
#include <zlib.h>
#endif
#ifdef UNSPOOL_WITH_LZMA
#include <lzma.h>
#endif

#include "elf/section.h"

#if defined(UNSPOOL_WITH_ZLIB) || defined(UNSPOOL_WITH_LZMA)

/* Each block starts with the record of its own pages. The libraries ask for a handful. */
static void *block_new(void *unused, size_t count, size_t size)
{
    (void)unused;
    struct pages pages;
    if (usp_pages_new(&pages, sizeof pages + count * size))
        return NULL;
    struct pages *head = pages.data;
    *head = pages;
    return head + 1;
}

static void block_free(void *unused, void *block)
{
    (void)unused;
    if (block) {
        struct pages pages = ((struct pages *)block)[-1];
        pages_free(&pages);
    }
}

#endif

#ifdef UNSPOOL_WITH_ZLIB

static void *zlib_block_new(void *unused, unsigned count, unsigned size)
{
    return block_new(unused, count, size);
}

static int run_zlib(const struct pages *packed, const struct pages *contents)
{
    z_stream stream = {.next_in = packed->data,
                       .avail_in = packed->size,
                       .next_out = contents->data,
                       .avail_out = contents->size,
                       .zalloc = zlib_block_new,
                       .zfree = block_free};
    int status = inflateInit(&stream);
    if (status == Z_OK) {
        status = inflate(&stream, Z_FINISH);
        inflateEnd(&stream);
    }
    if (status == Z_MEM_ERROR)
        return -ENOMEM;
    return status == Z_STREAM_END && !stream.avail_out ? 0 : -UNSPOOL_ENOTELF;
}

/* Distributions link zlib for lazy binding. This binds its calls now, and not inside a trace. */
static __attribute__((constructor)) void bind_zlib(void)
{
    uint8_t stored_zero[] = {0x78, 0x01, 0x01, 0x01, 0x00, 0xfe,
                             0xff, 0x00, 0x00, 0x01, 0x00, 0x01};
    uint8_t byte;
    run_zlib(&(struct pages){stored_zero, sizeof stored_zero}, &(struct pages){&byte, 1});
}

static int inflate_extent(struct pages *contents, const struct elf_file *file,
                          struct elf_extent extent, uint64_t size)
{
    enum { DEFLATE_RATIO_MAX = 1032 };
    if (size > SECTION_BYTES_MAX || size / DEFLATE_RATIO_MAX > extent.size)
        return -UNSPOOL_ENOTELF;
    struct pages packed;
    int error = usp_image_copy(&packed, file, extent);
    if (!error)
        error = usp_pages_new(contents, size);
    if (!error)
        error = run_zlib(&packed, contents);
    if (error)
        pages_free(contents);
    pages_free(&packed);
    return error;
}

#else

static int inflate_extent(struct pages *contents, const struct elf_file *file,
                          struct elf_extent extent, uint64_t size)
{
    (void)contents, (void)file, (void)extent, (void)size;
    return -ENOTSUP;
}

#endif

int usp_unpack_section(struct pages *contents, const struct elf_file *file, const Elf64_Shdr *shdr)
{
    *contents = (struct pages){0};
    struct elf_extent whole = usp_elf_shdr_extent(file, shdr), rest = whole;
    if (shdr->sh_flags & SHF_COMPRESSED) {
        Elf64_Chdr head;
        if (!usp_elf_take(file, &rest, &head, sizeof head, 1))
            return -UNSPOOL_ENOTELF;
        if (head.ch_type != ELFCOMPRESS_ZLIB)
            return -ENOTSUP;
        return inflate_extent(contents, file, rest, head.ch_size);
    }

    /* The older form: "ZLIB", and the size in big-endian order. */
    uint8_t head[12];
    if (usp_elf_take(file, &rest, head, sizeof head, 1) && !memcmp(head, "ZLIB", 4)) {
        uint64_t size;
        memcpy(&size, head + 4, sizeof size);
        return inflate_extent(contents, file, rest, __builtin_bswap64(size));
    }
    return usp_image_copy(contents, file, whole);
}

#ifdef UNSPOOL_WITH_LZMA

static int run_lzma(const struct pages *packed, struct pages *contents)
{
    enum { BYTES_MAX = 1 << 28 };
    static const lzma_allocator allocator = {block_new, block_free, NULL};
    lzma_stream stream = {.next_in = packed->data, .avail_in = packed->size};
    stream.allocator = &allocator;

    lzma_ret status = lzma_stream_decoder(&stream, BYTES_MAX, 0);
    while (status == LZMA_OK && stream.total_out < BYTES_MAX) {
        if (!stream.avail_out) {
            stream.avail_out = MAX(contents->size, 8 * packed->size);
            stream.next_out = usp_pages_extend(contents, stream.avail_out);
        }
        status = stream.next_out ? lzma_code(&stream, LZMA_FINISH) : LZMA_MEM_ERROR;
    }
    usp_pages_shrink(contents, status == LZMA_STREAM_END ? stream.total_out : 0);
    lzma_end(&stream);
    if (status == LZMA_MEM_ERROR)
        return -ENOMEM;
    return status == LZMA_STREAM_END ? 0 : -UNSPOOL_ENOTELF;
}

int usp_unpack_debugdata(struct pages *contents, const struct elf_file *file)
{
    *contents = (struct pages){0};
    Elf64_Shdr shdr;
    if (!usp_elf_section_find(file, SECTION_DEBUGDATA, &shdr))
        return -ENOENT;
    struct pages packed;
    int error = usp_image_copy(&packed, file, usp_elf_shdr_extent(file, &shdr));
    if (!error)
        error = run_lzma(&packed, contents);
    pages_free(&packed);
    return error;
}

#else

int usp_unpack_debugdata(struct pages *contents, const struct elf_file *file)
{
    (void)file;
    *contents = (struct pages){0};
    return -ENOTSUP;
}

#endif

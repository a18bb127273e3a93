#include "image/contents.h"

#include <errno.h>

#include "elf/section.h"
#include "image/decompressors.h"

enum {
    COMPRESS_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older headers lack */
    PLAIN_SHIFT = 15,
    ZLIB_SHIFT = 17,
    ZSTD_SHIFT = 62, /* one block: libzstd cannot save its place */
    /* A smaller section keeps all that was inflated on the way to a block. A larger one keeps
     * zlib's state instead, at every so many blocks. */
    LARGE_BYTES = 32 << 20,
    MARK_BLOCKS = 8,
    STREAM_BYTES = 44 << 10, /* what zlib allocates for a stream */
};

struct inflater {
    struct zlib_stream live;
    uint8_t input[1 << 16];
    uint8_t skipped[1 << ZLIB_SHIFT];
    size_t mark_count;
    struct zlib_stream marks[]; /* mark n stands before block (n + 1) * MARK_BLOCKS */
};

static int read_header(struct contents *contents, const struct elf_file *file,
                       const Elf64_Shdr *shdr, uint64_t *size)
{
    struct elf_extent rest = contents->stored = usp_elf_shdr_extent(file, shdr);
    uint8_t old[12]; /* "ZLIB", and the size in big-endian order */
    *size = rest.size;
    if (shdr->sh_flags & SHF_COMPRESSED) {
        Elf64_Chdr head;
        if (!usp_elf_take(file, &rest, &head, sizeof head, 1) ||
            (head.ch_type != ELFCOMPRESS_ZLIB && head.ch_type != COMPRESS_ZSTD))
            return -UNSPOOL_ENOTELF;
        contents->packing = head.ch_type == COMPRESS_ZSTD ? PACKING_ZSTD : PACKING_ZLIB;
        *size = head.ch_size;
    } else if (usp_elf_take(file, &rest, old, sizeof old, 1) && !memcmp(old, "ZLIB\0\0\0", 7)) {
        memcpy(size, old + 4, sizeof *size);
        *size = __builtin_bswap64(*size);
        contents->packing = PACKING_ZLIB;
    } else {
        return 0;
    }
    contents->stored = rest;

    /* A size that is a lie must not pass for a shortage of memory. */
    enum { ZLIB_RATIO_MAX = 1032, ZSTD_RATIO_MAX = 1 << 15 };
    if (contents->packing == PACKING_ZLIB)
        return *size / ZLIB_RATIO_MAX > rest.size || *size > UINT32_MAX ? -UNSPOOL_ENOTELF
               : usp_zlib                                               ? 0
                                                                        : -UNSPOOL_ENOZLIB;
    return *size / ZSTD_RATIO_MAX > rest.size || *size > SECTION_BYTES_MAX ? -UNSPOOL_ENOTELF
           : usp_zstd                                                      ? 0
                                                                           : -UNSPOOL_ENOZSTD;
}

int usp_contents_open(struct contents *contents, const struct elf_file *file,
                      const Elf64_Shdr *shdr)
{
    static const uint8_t shifts[] = {
        [PACKING_NONE] = PLAIN_SHIFT, [PACKING_ZLIB] = ZLIB_SHIFT, [PACKING_ZSTD] = ZSTD_SHIFT};
    uint64_t size;
    *contents = (struct contents){0};
    int error = read_header(contents, file, shdr, &size);
    contents->block_shift = shifts[contents->packing];
    contents->sound_size = size;
    if (!error)
        error = usp_pages_new(&contents->bytes, size);
    if (!error)
        error = usp_pages_new(&contents->present, (size >> contents->block_shift) + 1);
    if (error)
        usp_contents_free(contents);
    else if (size > LARGE_BYTES) /* a huge page for each block would undo the laziness */
        sys_call(SYS_madvise, (long)contents->bytes.data, (long)size, MADV_NOHUGEPAGE, 0, 0, 0);
    return error;
}

static uint8_t *is_present(const struct contents *contents, uint64_t block)
{
    return (uint8_t *)contents->present.data + block;
}

/* The bytes of the blocks from `first` up to `end`. */
static struct pages blocks(const struct contents *contents, uint64_t first, uint64_t end)
{
    uint64_t offset = first << contents->block_shift;
    return (struct pages){(uint8_t *)contents->bytes.data + offset,
                          MIN(end << contents->block_shift, contents->bytes.size) - offset};
}

static void mark_present(struct contents *contents, uint64_t first, uint64_t end)
{
    memset(is_present(contents, first), true, end - first);
    contents->held += blocks(contents, first, end).size;
}

static int read_blocks(struct contents *contents, const struct elf_file *file, uint64_t first,
                       uint64_t end)
{
    struct pages room = blocks(contents, first, end);
    pages_populate(room.data, room.size);
    if (!usp_elf_read(file, contents->stored.position + (first << PLAIN_SHIFT), room.data,
                      room.size))
        return -EIO;
    mark_present(contents, first, end);
    return 0;
}

/* ---- zlib ---- */

static void end_stream(struct zlib_stream *stream)
{
    if (stream->state)
        usp_zlib->end(stream);
    stream->state = NULL;
}

/* Puts the live stream at the nearest place that is not past `block`. */
static int seek(struct inflater *inflater, uint64_t block)
{
    struct zlib_stream *live = &inflater->live;
    size_t marks = MIN(block / MARK_BLOCKS, inflater->mark_count);
    uint64_t at = (live->output_total + (1 << ZLIB_SHIFT) - 1) >> ZLIB_SHIFT;
    if (live->state && at <= block && at >= marks * MARK_BLOCKS)
        return 0;
    end_stream(live);
    if ((marks ? usp_zlib->copy(live, &inflater->marks[marks - 1])
               : usp_zlib_start(usp_zlib, live)) != ZLIB_OK)
        return -ENOMEM;
    live->input_size = 0;
    return 0;
}

/* The last block goes on to the stream's end, where the checksum is. */
static int inflate_block(const struct contents *contents, const struct elf_file *file,
                         struct pages room, bool is_last)
{
    struct inflater *inflater = contents->inflater.data;
    struct zlib_stream *live = &inflater->live;
    live->output = room.data;
    live->output_size = room.size;
    int status = ZLIB_OK;
    while (status == ZLIB_OK && (live->output_size || is_last)) {
        struct elf_extent rest = extent_skip(contents->stored, live->input_total);
        if (!live->input_size && rest.size) {
            live->input = inflater->input;
            live->input_size =
                usp_elf_take(file, &rest, inflater->input, 1, sizeof inflater->input);
            if (!live->input_size)
                return -EIO;
        }
        status = usp_zlib->inflate(live, 0);
    }
    if (status == ZLIB_NO_MEMORY)
        return -ENOMEM;
    return !live->output_size && status == (is_last ? ZLIB_END : ZLIB_OK) ? 0 : -UNSPOOL_ENOTELF;
}

static int inflate_blocks(struct contents *contents, const struct elf_file *file, uint64_t first,
                          uint64_t end)
{
    uint64_t last = (contents->bytes.size - 1) >> ZLIB_SHIFT;
    bool is_large = contents->bytes.size > LARGE_BYTES;
    if (!contents->inflater.data &&
        usp_pages_new(&contents->inflater,
                      sizeof(struct inflater) + last / MARK_BLOCKS * sizeof(struct zlib_stream)))
        return -ENOMEM;
    struct inflater *inflater = contents->inflater.data;
    struct zlib_stream *live = &inflater->live;

    int error = seek(inflater, first);
    for (uint64_t block = live->output_total >> ZLIB_SHIFT; !error && block < end; block++) {
        if (is_large && block == (inflater->mark_count + 1) * MARK_BLOCKS &&
            usp_zlib->copy(&inflater->marks[inflater->mark_count], live) == ZLIB_OK) {
            inflater->mark_count++;
            contents->held += STREAM_BYTES;
        }
        struct pages room = blocks(contents, block, block + 1);
        bool is_kept = !*is_present(contents, block) && (block >= first || !is_large);
        if (is_kept)
            pages_populate(room.data, room.size);
        else
            room.data = inflater->skipped;
        error = inflate_block(contents, file, room, block == last);
        if (!error && is_kept)
            mark_present(contents, block, block + 1);
        if (error == -UNSPOOL_ENOTELF)
            contents->sound_size = block << ZLIB_SHIFT;
    }
    if (error || end > last)
        end_stream(live);
    return error;
}

/* ---- zstd ---- */

static int decompress_all(struct contents *contents, const struct elf_file *file)
{
    const struct zstd *zstd = usp_zstd;
    struct pages packed;
    int error = usp_image_copy(&packed, file, contents->stored);
    if (error)
        return error == -ENOMEM ? error : -EIO;
    void *context = zstd->start(usp_zstd_allocator);
    if (!context) {
        error = -ENOMEM;
    } else if (zstd->decompress(context, contents->bytes.data, contents->bytes.size, packed.data,
                                packed.size) == contents->bytes.size) {
        mark_present(contents, 0, 1);
    } else {
        contents->sound_size = 0;
        error = -UNSPOOL_ENOTELF;
    }
    zstd->end(context);
    pages_free(&packed);
    return error;
}

int usp_contents_fill(struct contents *contents, const struct elf_file *file, uint64_t offset,
                      uint64_t size)
{
    if (offset + size > contents->sound_size)
        return -UNSPOOL_ENOTELF;
    uint64_t last = (offset + size - 1) >> contents->block_shift;
    int error = 0;
    for (uint64_t first = offset >> contents->block_shift; !error && first <= last; first++) {
        uint64_t end = first;
        while (end <= last && !*is_present(contents, end))
            end++;
        if (end > first)
            error = contents->packing == PACKING_NONE   ? read_blocks(contents, file, first, end)
                    : contents->packing == PACKING_ZLIB ? inflate_blocks(contents, file, first, end)
                                                        : decompress_all(contents, file);
        first = end;
    }
    return error;
}

void usp_contents_shed(struct contents *contents)
{
    const struct inflater *inflater = contents->inflater.data;
    if (!contents->held)
        return;
    sys_call(SYS_madvise, (long)contents->bytes.data, (long)contents->bytes.size, MADV_DONTNEED, 0,
             0, 0);
    memset(contents->present.data, false, contents->present.size);
    contents->held = inflater ? inflater->mark_count * STREAM_BYTES : 0;
}

size_t usp_contents_bytes(const struct contents *contents)
{
    return contents->held + pages_bytes(&contents->present) +
           (contents->inflater.data ? pages_bytes(&contents->inflater) + STREAM_BYTES : 0);
}

void usp_contents_free(struct contents *contents)
{
    struct inflater *inflater = contents->inflater.data;
    if (inflater) {
        end_stream(&inflater->live);
        for (size_t i = 0; i < inflater->mark_count; i++)
            end_stream(&inflater->marks[i]);
    }
    pages_free(&contents->inflater);
    pages_free(&contents->present);
    pages_free(&contents->bytes);
    *contents = (struct contents){0};
}

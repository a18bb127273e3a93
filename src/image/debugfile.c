#include "image/debugfile.h"

#include <errno.h>
#include <limits.h>

#include "common/pages.h"
#include "elf/note.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"

/* It lives in pages, as a signal stack has no room for a path. */
struct search {
    struct image_file *debug;
    enum elf_section wanted;
    int error; /* what to say if nothing is found */
    struct build_id id, other_id;
    char link[NAME_MAX + 1];
    uint32_t link_crc;
    size_t length; /* of `path`; PATH_MAX once it has overflowed */
    char path[PATH_MAX];
    uint32_t crc_table[8][256];
    uint8_t block[1 << 16];
};

static void add_bytes(struct search *search, const char *text, size_t length)
{
    if (length >= PATH_MAX - search->length) {
        search->length = PATH_MAX;
        return;
    }
    memcpy(search->path + search->length, text, length);
    search->length += length;
    search->path[search->length] = '\0';
}

static void add(struct search *search, const char *text)
{
    add_bytes(search, text, strlen(text));
}

static void fill_crc_table(uint32_t table[8][256])
{
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
        table[0][byte] = crc;
    }
    for (int row = 1; row < 8; row++)
        for (int byte = 0; byte < 256; byte++)
            table[row][byte] = table[row - 1][byte] >> 8 ^ table[0][table[row - 1][byte] & 0xff];
}

/* CRC-32 as in zlib, eight bytes at a step. */
static bool has_link_crc(struct search *search)
{
    uint32_t(*table)[256] = search->crc_table;
    fill_crc_table(table);

    const struct elf_file *file = &search->debug->elf;
    struct elf_extent rest = {.size = file->size};
    uint32_t crc = UINT32_MAX;
    for (size_t size; (size = usp_elf_take(file, &rest, search->block, 1, sizeof search->block));) {
        const uint8_t *bytes = search->block;
        for (uint64_t word; size >= sizeof word; size -= sizeof word, bytes += sizeof word) {
            memcpy(&word, bytes, sizeof word);
            word ^= crc;
            crc = 0;
            for (int i = 0; i < 8; i++)
                crc ^= table[7 - i][word >> 8 * i & 0xff];
        }
        for (; size; size--)
            crc = crc >> 8 ^ table[0][(crc ^ *bytes++) & 0xff];
    }
    return !rest.size && ~crc == search->link_crc;
}

static bool has_build_id(struct search *search)
{
    usp_elf_build_id(&search->debug->elf, &search->other_id);
    return build_id_is(&search->id, search->other_id.bytes, search->other_id.size);
}

/* Opens the path that has been put together, and starts a new one. */
static bool try_path(struct search *search, bool (*is_genuine)(struct search *))
{
    int error = search->length < PATH_MAX ? usp_image_file_open(search->debug, search->path)
                                          : -ENAMETOOLONG;
    search->length = 0;
    if (usp_error_may_pass(error))
        search->error = error;
    if (error)
        return false;

    Elf64_Shdr shdr;
    if (usp_elf_section_find(&search->debug->elf, search->wanted, &shdr) && is_genuine(search))
        return true;
    usp_image_file_close(search->debug);
    return false;
}

static bool try_build_id(struct search *search, const char *root)
{
    static const char digits[] = "0123456789abcdef";
    if (search->id.size < 2)
        return false;
    add(search, root);
    add(search, DEBUG_DIRECTORY "/.build-id/");
    for (size_t i = 0; i < search->id.size; i++) {
        add_bytes(search, &digits[search->id.bytes[i] >> 4], 1);
        add_bytes(search, &digits[search->id.bytes[i] & 0xf], 1);
        add(search, i ? "" : "/");
    }
    add(search, ".debug");
    return try_path(search, has_build_id);
}

/* The places that GDB documents. */
static bool try_link(struct search *search, const char *root, const char *path)
{
    static const struct {
        const char *before, *after;
    } places[] = {{"", ""}, {"", ".debug/"}, {DEBUG_DIRECTORY, ""}};

    const char *slash = strrchr(path, '/');
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        add(search, root);
        add(search, places[i].before);
        if (search->length && path[0] != '/')
            add(search, "/");
        add_bytes(search, path, slash ? slash + 1 - path : 0);
        add(search, places[i].after);
        add(search, search->link);
        if (try_path(search, has_link_crc))
            return true;
    }
    return false;
}

/* The section holds a file's name, padding to four bytes, and that file's CRC. */
static bool read_link(struct search *search, const struct elf_file *image)
{
    Elf64_Shdr shdr;
    if (!usp_elf_section_find(image, SECTION_DEBUGLINK, &shdr))
        return false;
    struct elf_extent link = usp_elf_shdr_extent(image, &shdr);
    size_t length = usp_elf_string(image, link, 0, search->link, sizeof search->link);
    link = extent_skip(link, (length + 4) & ~(size_t)3);
    return length && length < sizeof search->link && !strchr(search->link, '/') &&
           usp_elf_take(image, &link, &search->link_crc, sizeof search->link_crc, 1);
}

static bool try_everywhere(struct search *search, const struct elf_file *image,
                           const struct origin *origin)
{
    const char *root = origin->root && origin->root[0] ? origin->root : NULL;
    usp_elf_build_id(image, &search->id);
    if ((root && try_build_id(search, root)) || try_build_id(search, ""))
        return true;
    return origin->path && read_link(search, image) &&
           ((root && try_link(search, root, origin->path)) || try_link(search, "", origin->path));
}

int usp_debugfile_open(struct image_file *debug, const struct elf_file *image,
                       const struct origin *origin, enum elf_section wanted)
{
    struct pages pages;
    int error = usp_pages_new(&pages, sizeof(struct search));
    if (error)
        return error;
    struct search *search = pages.data;
    search->debug = debug;
    search->wanted = wanted;
    search->error = -ENOENT;
    error = try_everywhere(search, image, origin) ? 0 : search->error;
    pages_free(&pages);
    return error;
}

#include "image/debugfile.h"

#include <errno.h>
#include <limits.h>
#include <stdatomic.h>

#include "common/hex.h"
#include "common/pages.h"
#include "elf/note.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"

/* A signal handler may be reading a former path at any time, so none is ever given back. */
static const char *_Atomic debug_path = DEBUG_DIRECTORY;
static atomic_uint path_changes;

int usp_debug_path_set(const char *directories)
{
    directories = directories ? directories : DEBUG_DIRECTORY;
    if (strcmp(directories, debug_path) != 0) {
        struct pages copy;
        if (usp_pages_new(&copy, strlen(directories) + 1))
            return -ENOMEM;
        debug_path = memcpy(copy.data, directories, copy.size);
    }
    path_changes++;
    return 0;
}

unsigned usp_debug_path_changes(void)
{
    return path_changes;
}

/* Takes the next directory off a path; false at its end. */
static bool next_directory(const char **rest, struct span *directory)
{
    while (**rest == ':')
        ++*rest;
    const char *end = strchrnul(*rest, ':');
    *directory = (struct span){(const uint8_t *)*rest, end - *rest, 0};
    *rest = end;
    return directory->size;
}

/* It lives in pages, as a signal stack has no room for a path. */
struct search {
    struct image_file *debug;
    const struct elf_file *image;
    const char *image_path;
    enum elf_section wanted;
    const struct split_name *split;
    int error; /* what to say if nothing is found */
    struct build_id id, other_id;
    char link[PATH_MAX], target[PATH_MAX];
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

static void add_span(struct search *search, struct span text)
{
    add_bytes(search, (const char *)text.data, text.size);
}

/* Adds a path's directory with its slash, if it has one. */
static void add_directory_of(struct search *search, const char *path)
{
    const char *slash = strrchr(path, '/');
    add_bytes(search, path, slash ? slash + 1 - path : 0);
}

static void add_id(struct search *search, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++) {
        const char digits[] = {hex_digit(search->id.bytes[i] >> 4), hex_digit(search->id.bytes[i])};
        add_bytes(search, digits, sizeof digits);
    }
}

/* Starts a path at the root; whatever is added next lies under it. */
static void add_root(struct search *search, const char *root, char next)
{
    add(search, root);
    if (root[0] && next != '/')
        add(search, "/");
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
static bool has_crc(struct search *search)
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

static bool has_wanted(const struct search *search)
{
    Elf64_Shdr shdr;
    return usp_elf_section_find(&search->debug->elf, search->wanted, &shdr);
}

static bool has_build_id(struct search *search)
{
    usp_elf_build_id(&search->debug->elf, &search->other_id);
    return build_id_is(&search->id, search->other_id.bytes, search->other_id.size);
}

typedef bool test_fn(struct search *search);

/* Opens the path that has been put together, and starts a new one. */
static bool try_path(struct search *search, test_fn *is_right)
{
    int error = search->length < PATH_MAX ? usp_image_file_open(search->debug, search->path)
                                          : -ENAMETOOLONG;
    search->length = 0;
    if (usp_error_may_pass(error))
        search->error = error;
    if (error)
        return false;
    if (is_right(search))
        return true;
    usp_image_file_close(search->debug);
    return false;
}

/* In the layout of distributions, and in that of debuginfod's cache. */
static bool try_id(struct search *search, const char *root, test_fn *is_right)
{
    struct span directory;
    for (const char *rest = debug_path; search->id.size > 1 && next_directory(&rest, &directory);) {
        add_root(search, root, (char)directory.data[0]);
        add_span(search, directory);
        add(search, "/.build-id/");
        add_id(search, 0, 1);
        add(search, "/");
        add_id(search, 1, search->id.size);
        add(search, ".debug");
        if (try_path(search, is_right))
            return true;
        if (directory.size == strlen(DEBUG_DIRECTORY) &&
            !memcmp(directory.data, DEBUG_DIRECTORY, directory.size))
            continue;
        add_root(search, root, (char)directory.data[0]);
        add_span(search, directory);
        add(search, "/");
        add_id(search, 0, search->id.size);
        add(search, "/debuginfo");
        if (try_path(search, is_right))
            return true;
    }
    return false;
}

/* Seeks the file named `link` where GDB does, and right in each debug directory. */
static bool try_name(struct search *search, const char *root, test_fn *is_right)
{
    const char *path = search->image_path;
    for (int is_hidden = 0; path && is_hidden < 2; is_hidden++) {
        add_root(search, root, path[0]);
        add_directory_of(search, path);
        add(search, is_hidden ? ".debug/" : "");
        add(search, search->link);
        if (try_path(search, is_right))
            return true;
    }
    struct span directory;
    for (const char *rest = debug_path; next_directory(&rest, &directory);) {
        for (int is_flat = !path; is_flat < 2; is_flat++) {
            add_root(search, root, (char)directory.data[0]);
            add_span(search, directory);
            add(search, is_flat || path[0] != '/' ? "/" : "");
            add_directory_of(search, is_flat ? "" : path);
            add(search, search->link);
            if (try_path(search, is_right))
                return true;
        }
    }
    return false;
}

/* ---- The debug file ---- */

static bool is_debug_file_by_id(struct search *search)
{
    return has_wanted(search) && has_build_id(search);
}

static bool is_debug_file_by_crc(struct search *search)
{
    return has_wanted(search) && has_crc(search);
}

static bool try_debug_id(struct search *search, const char *root)
{
    usp_elf_build_id(search->image, &search->id);
    return try_id(search, root, is_debug_file_by_id);
}

/* The section holds a file's name, padding to four bytes, and that file's CRC. */
static bool try_debug_link(struct search *search, const char *root)
{
    const struct elf_file *image = search->image;
    Elf64_Shdr shdr;
    if (!search->image_path || !usp_elf_section_find(image, SECTION_DEBUGLINK, &shdr))
        return false;
    struct elf_extent link = usp_elf_shdr_extent(image, &shdr);
    size_t length = usp_elf_string(image, link, 0, search->link, sizeof search->link);
    link = extent_skip(link, (length + 4) & ~(size_t)3);
    return length && length <= NAME_MAX && !strchr(search->link, '/') &&
           usp_elf_take(image, &link, &search->link_crc, sizeof search->link_crc, 1) &&
           try_name(search, root, is_debug_file_by_crc);
}

/* ---- The file that dwz shares among debug files ---- */

/* .gnu_debugaltlink holds a path and a build-id. .debug_sup holds a version, a flag, a path, and a
 * checksum behind its length. `path` may be null. */
static bool read_shared_link(const struct elf_file *file, char *path, struct build_id *id)
{
    enum { SUP_HEADER_BYTES = 3 };
    Elf64_Shdr shdr;
    bool is_gnu = usp_elf_section_find(file, SECTION_DEBUGALTLINK, &shdr);
    if (!is_gnu && !usp_elf_section_find(file, SECTION_DEBUG_SUP, &shdr))
        return false;
    struct elf_extent rest =
        extent_skip(usp_elf_shdr_extent(file, &shdr), is_gnu ? 0 : SUP_HEADER_BYTES);
    size_t length = usp_elf_string(file, rest, 0, path, path ? PATH_MAX : 0);
    rest = extent_skip(rest, length + (is_gnu ? 1 : 2));
    id->size = usp_elf_take(file, &rest, id->bytes, 1, sizeof id->bytes);
    return id->size && length < PATH_MAX;
}

static bool is_shared_file(struct search *search)
{
    return has_build_id(search) ||
           (read_shared_link(&search->debug->elf, NULL, &search->other_id) &&
            build_id_is(&search->id, search->other_id.bytes, search->other_id.size));
}

/* A relative path starts at the debug file itself, and not at the link by which that was found. */
static bool try_beside(struct search *search, const char *path)
{
    long length = sys_call(SYS_readlinkat, AT_FDCWD, (long)path, (long)search->target,
                           sizeof search->target - 1, 0, 0);
    search->target[MAX(length, 0)] = '\0';
    add_directory_of(search, search->target[0] == '/' ? "" : path);
    add_directory_of(search, search->target);
    add(search, search->link);
    return try_path(search, is_shared_file);
}

static bool try_shared(struct search *search, const char *root)
{
    if (!read_shared_link(search->image, search->link, &search->id))
        return false;
    const char *link = search->link, *path = search->image_path;
    if (link[0] == '/') {
        add(search, root);
        add(search, link);
        if (try_path(search, is_shared_file))
            return true;
    } else if (path) {
        char *whole = (char *)search->block;
        add_root(search, root, path[0]);
        add(search, path);
        bool fits = search->length < PATH_MAX;
        memcpy(whole, search->path, PATH_MAX);
        search->length = 0;
        if (fits && try_beside(search, whole))
            return true;
    }

    /* A package of debug files may have been unpacked into another directory. */
    size_t prefix = strlen(DEBUG_DIRECTORY);
    struct span directory;
    for (const char *rest = debug_path;
         !strncmp(link, DEBUG_DIRECTORY "/", prefix + 1) && next_directory(&rest, &directory);) {
        add_root(search, root, (char)directory.data[0]);
        add_span(search, directory);
        add(search, link + prefix);
        if (try_path(search, is_shared_file))
            return true;
    }
    return try_id(search, root, is_shared_file);
}

/* ---- Split DWARF ---- */

static bool is_split_file(struct search *search)
{
    return search->split->is_right(search->split->arg, search->path);
}

static bool try_split(struct search *search, const char *root)
{
    const struct split_name *split = search->split;
    const char *name = split->name ? split->name : search->image_path;
    if (!name)
        return false;
    if (split->name) {
        const char *directory = name[0] != '/' && split->directory ? split->directory : "";
        add_root(search, root, (directory[0] ? directory : name)[0]);
        add(search, directory);
        add(search, directory[0] ? "/" : "");
        add(search, name);
        if (try_path(search, is_split_file))
            return true;
    }
    const char *slash = strrchr(name, '/');
    name = slash ? slash + 1 : name;
    if (strlen(name) > NAME_MAX)
        return false;
    char *end = mempcpy(search->link, name, strlen(name) + 1);
    if (!split->name)
        memcpy(end - 1, ".dwp", sizeof ".dwp");
    return try_name(search, root, is_split_file);
}

/* ---- Searching ---- */

typedef bool way_fn(struct search *search, const char *root);

struct request {
    const struct elf_file *image;
    enum elf_section wanted;
    const struct split_name *split;
    way_fn *ways[2];
};

static int search_for(struct image_file *debug, const struct origin *origin, char *path,
                      const struct request *request)
{
    struct pages pages;
    if (usp_pages_new(&pages, sizeof(struct search)))
        return -ENOMEM;
    struct search *search = pages.data;
    search->debug = debug;
    search->image = request->image;
    search->image_path = origin->path;
    search->wanted = request->wanted;
    search->split = request->split;
    search->error = -ENOENT;
    bool is_found = false;
    for (size_t i = 0; !is_found && i < COUNT_OF(request->ways) && request->ways[i]; i++)
        is_found = (origin->root && origin->root[0] && request->ways[i](search, origin->root)) ||
                   request->ways[i](search, "");
    if (is_found && path)
        memcpy(path, search->path, strlen(search->path) + 1);
    int error = is_found ? 0 : search->error;
    pages_free(&pages);
    return error;
}

int usp_debugfile_open(struct image_file *debug, const struct elf_file *image,
                       const struct origin *origin, enum elf_section wanted, char *path)
{
    return search_for(debug, origin, path,
                      &(struct request){image, wanted, NULL, {try_debug_id, try_debug_link}});
}

int usp_debugfile_open_shared(struct image_file *shared, const struct elf_file *debug,
                              const struct origin *origin, char *path)
{
    return search_for(shared, origin, path, &(struct request){debug, .ways = {try_shared}});
}

int usp_debugfile_open_split(struct image_file *split, const struct split_name *name,
                             const struct origin *origin)
{
    return search_for(split, origin, NULL, &(struct request){.split = name, .ways = {try_split}});
}

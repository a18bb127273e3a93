/* Looks up source lines in arbitrary bytes. From a second ELF header on, they are the image's other
 * file: its .dwp package, and under the name "part" its .dwo file or dwz's. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "image/decompressors.h"
#include "lines/lines.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static char folder[PATH_MAX - 16], image_path[PATH_MAX], part[PATH_MAX], package[PATH_MAX];
static int part_fd = -1;
static struct elf_file image;

static void require(bool holds)
{
    if (!holds)
        abort();
}

static void clean_up(void)
{
    unlink(part);
    unlink(package);
    rmdir(folder);
}

static void set_up(void)
{
    const char *temporary = getenv("TMPDIR");
    snprintf(folder, sizeof folder, "%s/unspool-fuzz.XXXXXX", temporary ? temporary : "/tmp");
    require(mkdtemp(folder));
    snprintf(image_path, sizeof image_path, "%s/image", folder);
    snprintf(part, sizeof part, "%s/part", folder);
    snprintf(package, sizeof package, "%s/image.dwp", folder);
    part_fd = open(part, O_WRONLY | O_CREAT, 0600);
    require(part_fd >= 0 && !link(part, package) && !atexit(clean_up));
    usp_debug_path_set("");
    usp_decompressor_load(-UNSPOOL_ENOZLIB);
    usp_decompressor_load(-UNSPOOL_ENOZSTD);
}

static int open_image(struct image_access *access, const struct elf_file **file,
                      struct origin *origin)
{
    (void)access;
    *file = &image;
    *origin = (struct origin){.path = image_path};
    return 0;
}

static bool close_image(struct image_access *access)
{
    return access;
}

/* ASan does not watch our own pages. */
static bool is_in_table(const struct unit_table *table, const char *text)
{
    size_t offset = (uintptr_t)text - (uintptr_t)table, end = table->offsets[PART_COUNT];
    return !text || (offset >= table->offsets[PART_TEXT] && offset < end &&
                     memchr(text, '\0', end - offset));
}

static int visit(void *table, const struct unspool_source *source)
{
    require(table ? is_in_table(table, source->name) && is_in_table(table, source->file)
                  : source->error && !source->name && !source->file && !source->is_inlined);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    enum { CODE_START = 0x1000, CODE_BYTES = 0x200 }; /* of the seeds */
    if (part_fd < 0)
        set_up();
    if (usp_elf_open_bytes(&image, data, size))
        return 0;
    const uint8_t *second = memmem(data + 1, size - 1, ELFMAG, SELFMAG);
    ssize_t second_size = second ? data + size - second : 0;
    require(!second || pwrite(part_fd, second, second_size, 0) == second_size);
    require(!ftruncate(part_fd, second_size));

    struct image_access access = {open_image, close_image};
    struct lines *lines = usp_lines_new();
    for (uint64_t address = CODE_START; lines && address < CODE_START + CODE_BYTES; address += 7) {
        struct place place;
        usp_lines_find(lines, address, &access, &place);
        usp_lines_report(place, NULL, &(struct unspool_source){0}, visit,
                         (void *)place.cursor.table);
        if (size % 2)
            usp_lines_shed(lines, 0);
    }
    usp_lines_free(lines);
    return 0;
}

#include "remote/core_links.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/sort.h"
#include "elf/dynamic.h"
#include "image/identity.h"

enum {
    HEADER_REACH = 64, /* how many segments back a module's ELF header is sought */
    NAMESPACES_MAX = 64,
    ENVIRONMENT_BYTES = 1 << 18 /* how much of its end is searched */
};

/* The public heads of the loader's r_debug and link_map. */
struct loader_list {
    uint32_t version, padding;
    uint64_t first, breakpoint, state, loader;
    uint64_t next_list; /* from version 2 */
};

struct link {
    uint64_t bias, name, dynamic, next;
};

struct lister {
    struct core *core;
    /* For each of the core's segments. Names stand as offsets in `names`, plus 1. */
    struct shown {
        uint64_t offset;
        long name;
    } * shown;
    FILE *names;
    char directories[2][PATH_MAX]; /* from which a relative path may count */
};

struct loaded_image {
    const struct core_segment *header;
    struct elf_file elf;
    struct identity identity;
};

/* Empty if it cannot be read. */
static const char *read_text(struct core *core, uint64_t address, char text[PATH_MAX])
{
    text[usp_corefile_read(core, address, text, PATH_MAX - 1)] = '\0';
    return text;
}

/* The environment lies just below the program's name. */
static void read_working_directory(struct core *core, char directory[PATH_MAX])
{
    static const char key[] = "\0PWD=/";
    const struct core_segment *stack =
        sorted_floor(core->segments, core->segment_count, sizeof *stack, core->exec_name);
    char *bytes = stack ? malloc(ENVIRONMENT_BYTES) : NULL;
    if (!bytes)
        return;
    size_t size = MIN(core->exec_name - stack->address, ENVIRONMENT_BYTES);
    uint64_t start = core->exec_name - size;
    const char *found =
        memmem(bytes, usp_corefile_read(core, start, bytes, size), key, sizeof key - 1);
    if (found)
        read_text(core, start + (found - bytes) + sizeof key - 2, directory);
    free(bytes);
}

/* A core has the first page of each ELF file. Every segment of a small one may show that page, so
 * the bias must agree, if it is known. */
static bool find_image(struct core *core, uint64_t inside, const uint64_t *bias,
                       struct loaded_image *image)
{
    const struct core_segment *last =
        sorted_floor(core->segments, core->segment_count, sizeof *last, inside);
    for (long back = 0; last && back <= MIN(last - core->segments, HEADER_REACH); back++) {
        image->header = last - back;
        uint64_t address = image->header->address;
        if (!usp_identity_of_loaded(&image->identity, usp_corefile_read, core, address) &&
            !usp_elf_open_loaded(&image->elf, usp_corefile_read, core, address) &&
            (!bias || image->elf.bias == *bias))
            return identity_segment(&image->identity, inside - image->elf.bias);
    }
    return false;
}

static bool holds_image(const char *path, const struct loaded_image *image)
{
    struct image_file file;
    struct identity identity;
    if (usp_image_file_open(&file, path))
        return false;
    bool is_same = !usp_identity_of_file(&identity, &file.elf) &&
                   usp_identity_agrees(&identity, &image->identity);
    return usp_image_file_close(&file) && is_same;
}

/* Leaves an absolute path, whether or not the image's file is there. */
static bool find_file(const struct lister *lister, const char *name,
                      const struct loaded_image *image, char path[PATH_MAX])
{
    char joined[2 * PATH_MAX];
    for (size_t i = 0; i < COUNT_OF(lister->directories); i++) {
        if (*name == '/')
            snprintf(joined, sizeof joined, "%s", name);
        else
            snprintf(joined, sizeof joined, "%s/%s", lister->directories[i], name);
        if (holds_image(joined, image) && realpath(joined, path))
            return true;
    }
    snprintf(path, PATH_MAX, "%.*s", PATH_MAX - 1, joined);
    return false;
}

/* What was given to execve may be a script, or the loader. The program is then an argument. */
static void find_program(const struct lister *lister, const struct loaded_image *image,
                         char path[PATH_MAX])
{
    char name[PATH_MAX], command[sizeof lister->core->command], *rest = command;
    memcpy(command, lister->core->command, sizeof command);
    if (find_file(lister, read_text(lister->core, lister->core->exec_name, name), image, path))
        return;
    for (const char *word; (word = strsep(&rest, " "));)
        if (find_file(lister, word, image, path))
            return;
    find_file(lister, name, image, path);
}

static void add_image(struct lister *lister, const struct loaded_image *image, const char *path)
{
    const struct core *core = lister->core;
    const struct elf_layout *layout = &image->identity.layout;
    uint64_t page = core->page_bytes;
    long name = 1 + ftell(lister->names);
    fwrite(path, 1, strlen(path) + 1, lister->names);
    for (const struct elf_load *load = layout->segments; load < layout->segments + layout->count;
         load++) {
        uint64_t start = (image->elf.bias + load->address) & -page;
        uint64_t size = load->address % page + load->file_size;
        const struct core_segment *first =
            sorted_floor(core->segments, core->segment_count, sizeof *first, start);
        for (size_t i = first ? (size_t)(first - core->segments) : SIZE_MAX;
             i < core->segment_count && core->segments[i].address - start < size &&
             !lister->shown[i].name;
             i++)
            lister->shown[i] =
                (struct shown){(load->offset & -page) + (core->segments[i].address - start), name};
    }
}

static void add_link(struct lister *lister, const struct link *link)
{
    struct core *core = lister->core;
    struct loaded_image image;
    char name[PATH_MAX], path[PATH_MAX];
    if (!find_image(core, link->dynamic, &link->bias, &image) ||
        image.header->address == core->vdso || lister->shown[image.header - core->segments].name)
        return;
    if (*read_text(core, link->name, name))
        find_file(lister, name, &image, path);
    else
        find_program(lister, &image, path);
    add_image(lister, &image, path);
}

/* The address of the loader's list, or 0. A loader that ran as the program has no DT_DEBUG. */
static uint64_t find_list(const struct loaded_image *program, const char *path)
{
    struct elf_dynamic dynamic;
    struct image_file file;
    usp_elf_dynamic(&program->elf, &dynamic);
    if (dynamic.debug || usp_image_file_open(&file, path))
        return dynamic.debug;
    usp_elf_dynamic(&file.elf, &dynamic);
    uint64_t address = usp_elf_variable(&file.elf, &dynamic.symbols, "_r_debug", 0);
    usp_image_file_close(&file);
    return address ? address + program->elf.bias : 0;
}

static void add_all(struct lister *lister)
{
    struct core *core = lister->core;
    struct loaded_image program;
    char path[PATH_MAX];
    if (!find_image(core, core->phdrs, NULL, &program))
        return;
    find_program(lister, &program, path);
    add_image(lister, &program, path);

    /* The lists may be damaged into cycles. A module has a segment, but for copies of the loader.
     */
    size_t budget = core->segment_count + NAMESPACES_MAX;
    struct loader_list list = {.version = 2, .next_list = find_list(&program, path)};
    for (int i = 0; i < NAMESPACES_MAX && list.version >= 2 &&
                    usp_corefile_read(core, list.next_list, &list, sizeof list) >=
                        offsetof(struct loader_list, breakpoint);
         i++)
        for (struct link link = {.next = list.first};
             budget && usp_corefile_read(core, link.next, &link, sizeof link) == sizeof link;
             budget--)
            add_link(lister, &link);
}

int usp_core_links_list(struct core *core, const char *path)
{
    size_t size;
    struct lister lister = {.core = core,
                            .shown = calloc(core->segment_count + 1, sizeof *lister.shown),
                            .names = open_memstream(&core->file_names, &size)};
    core->files = calloc(core->segment_count + 1, sizeof *core->files);
    bool is_listed = lister.shown && lister.names && core->files;
    if (is_listed) {
        /* By default the kernel writes a core in the working directory. */
        char *slash =
            realpath(path, lister.directories[1]) ? strrchr(lister.directories[1], '/') : NULL;
        *(slash ? slash : lister.directories[1]) = '\0';
        read_working_directory(core, lister.directories[0]);
        add_all(&lister);
        is_listed = !ferror(lister.names);
    }
    if (lister.names && (fclose(lister.names) || !core->file_names))
        is_listed = false;
    for (size_t i = 0; is_listed && i < core->segment_count; i++) {
        const struct core_segment *segment = &core->segments[i];
        if (lister.shown[i].name)
            core->files[core->file_count++] =
                (struct area){.start = segment->address,
                              .end = segment->address + segment->memory_size,
                              .offset = lister.shown[i].offset,
                              .name = core->file_names + lister.shown[i].name - 1};
    }
    free(lister.shown);
    return is_listed ? 0 : -ENOMEM;
}

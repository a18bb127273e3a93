#include "lines/files.h"

#include <errno.h>

#include "image/decompressors.h"

#define EACH_FILE(files)                                                     \
    {                                                                        \
        &(files)->main, &(files)->shared, &(files)->package, &(files)->split \
    }
enum { FILE_COUNT = 4 };

/* ---- Opening and closing ---- */

void usp_debug_begin(struct debug_files *files, struct image_access *access)
{
    files->access = access;
    files->failure = files->flaw = 0;
    files->main.files = files->shared.files = files->package.files = files->split.files = files;
}

static const struct elf_file *open_image(struct debug_files *files)
{
    if (!files->image && !files->failure) {
        const struct elf_file *image;
        files->failure = files->access->open(files->access, &image, &files->origin);
        files->image = files->failure ? NULL : image;
    }
    return files->image;
}

static const struct elf_file *reopen(struct debug_file *file)
{
    if (!file->path[0]) {
        /* Once a module's file is gone, what is loaded of it stands in, and has no sections. */
        const struct elf_file *image = open_image(file->files);
        return image && (image->size == file->stamp.size || debug_failure(file->files, -ESTALE))
                   ? image
                   : NULL;
    }
    if (!file->is_open) {
        int error = usp_image_file_open(&file->opened, file->path);
        file->is_open = !error;
        if (error || !file_stamp_equal(&file->opened.stamp, &file->stamp))
            debug_failure(file->files, usp_error_may_pass(error) ? error : -ESTALE);
    }
    return file->files->failure ? NULL : &file->opened.elf;
}

static void close_file(struct debug_file *file)
{
    if (file->is_open && !usp_image_file_close(&file->opened))
        debug_failure(file->files, -ESTALE);
    file->is_open = false;
}

static void forget(struct debug_file *file)
{
    for (int i = 0; i < DEBUG_SECTIONS; i++)
        usp_contents_free(&file->sections[i]);
    vector_free(&file->unit_starts);
    file->units_end = 0;
}

int usp_debug_end(struct debug_files *files)
{
    struct debug_file *all[] = EACH_FILE(files);
    for (int i = 0; i < FILE_COUNT; i++)
        close_file(all[i]);
    if (files->split.is_sought)
        forget(&files->split);
    files->split.is_sought = false;
    if (files->image && !files->access->close(files->access))
        debug_failure(files, -ESTALE);
    files->image = NULL;
    return files->failure;
}

/* ---- Listing the sections ---- */

/* DEBUG_SECTIONS if it is none of ours. */
static enum debug_section section_named(char *name, bool is_split)
{
    static const char names[][12] = {
        [DEBUG_INFO] = "info",         [DEBUG_ABBREV] = "abbrev",
        [DEBUG_LINE] = "line",         [DEBUG_STR] = "str",
        [DEBUG_LINE_STR] = "line_str", [DEBUG_STR_OFFSETS] = "str_offsets",
        [DEBUG_ADDR] = "addr",         [DEBUG_RANGES] = "ranges",
        [DEBUG_RNGLISTS] = "rnglists", [DEBUG_ARANGES] = "aranges",
        [DEBUG_CU_INDEX] = "cu_index",
    };
    size_t prefix = !strncmp(name, ".debug_", 7) ? 7 : !strncmp(name, ".zdebug_", 8) ? 8 : 0;
    if (!prefix)
        return DEBUG_SECTIONS;
    char *suffix = strchrnul(name + prefix, '.');
    bool is_for_split = !strcmp(suffix, ".dwo");
    *suffix = '\0';
    enum debug_section section = 0;
    while (section < DEBUG_SECTIONS && strcmp(name + prefix, names[section]) != 0)
        section++;
    return is_for_split == is_split || section == DEBUG_CU_INDEX ? section : DEBUG_SECTIONS;
}

/* Of several sections with one name the last counts: in a .dwo file, the others hold types. */
static int list_sections(struct debug_file *file, const struct elf_file *elf, bool is_split)
{
    int error = 0;
    file->code_start = UINT64_MAX;
    file->code_end = 0;
    for (struct elf_sections sections = {0}; !error && usp_elf_section_next(elf, &sections);) {
        char name[SECTION_NAME_MAX];
        if (sections.shdr.sh_flags & SHF_ALLOC)
            continue;
        usp_elf_section_name(elf, &sections, name);
        enum debug_section section = section_named(name, is_split);
        if (section == DEBUG_SECTIONS)
            continue;
        usp_contents_free(&file->sections[section]);
        error = usp_contents_open(&file->sections[section], elf, &sections.shdr);
    }
    Elf64_Shdr shdr;
    for (uint32_t i = 0; file == &file->files->main && usp_elf_shdr(elf, i, &shdr); i++) {
        if (shdr.sh_flags & SHF_EXECINSTR && shdr.sh_size) {
            file->code_start = MIN(file->code_start, shdr.sh_addr);
            file->code_end = MAX(file->code_end, shdr.sh_addr + shdr.sh_size);
        }
    }
    if (error)
        forget(file);
    return error == -UNSPOOL_ENOTELF ? -UNSPOOL_EDWARF : error;
}

/* ---- Seeking the files ---- */

/* Takes the result of a search, in which -ENOENT stands for `absence`. */
static void settle(struct debug_file *file, int error, int absence)
{
    file->is_sought = true;
    file->error = error == -ENOENT ? absence : error;
    if (usp_error_may_pass(error))
        debug_failure(file->files, error);
}

static int adopt(struct debug_file *file, bool is_split)
{
    file->is_open = true;
    file->stamp = file->opened.stamp;
    return list_sections(file, &file->opened.elf, is_split);
}

static struct debug_file *if_usable(struct debug_file *file)
{
    if (file->error)
        debug_flaw(file->files, file->error);
    return file->is_sought && !file->error ? file : NULL;
}

struct debug_file *usp_debug_main(struct debug_files *files)
{
    struct debug_file *file = &files->main;
    if (!file->is_sought && open_image(files)) {
        file->stamp.size = files->image->size;
        int error = list_sections(file, files->image, false);
        if (!error && !debug_size(file, DEBUG_INFO)) {
            forget(file);
            error = usp_debugfile_open(&file->opened, files->image, &files->origin,
                                       SECTION_DEBUG_INFO, file->path);
            error = error ? error : adopt(file, false);
        }
        settle(file, error, -UNSPOOL_ENOLINES);
    }
    return if_usable(file);
}

struct debug_file *usp_debug_shared(struct debug_files *files)
{
    struct debug_file *file = &files->shared;
    const struct elf_file *debug;
    if (!file->is_sought && open_image(files) && (debug = reopen(&files->main))) {
        /* A debug file's path has its root in front already. */
        struct origin origin = files->origin;
        size_t root = origin.root ? strlen(origin.root) : 0;
        if (files->main.path[0])
            origin.path = files->main.path +
                          (root && !strncmp(files->main.path, origin.root, root) ? root : 0);
        int error = usp_debugfile_open_shared(&file->opened, debug, &origin, file->path);
        settle(file, error ? error : adopt(file, false), -UNSPOOL_ENOPART);
    }
    return if_usable(file);
}

struct candidate {
    struct debug_file *file;
    bool (*is_right)(struct debug_file *file, void *arg);
    void *arg;
    int error;
};

static bool try_candidate(void *arg, const char *path)
{
    struct candidate *candidate = arg;
    struct debug_file *file = candidate->file;
    int flaw = file->files->flaw;
    memcpy(file->path, path, strlen(path) + 1);
    int error = adopt(file, true);
    if (!error && candidate->is_right(file, candidate->arg))
        return true;
    if (usp_error_may_pass(error) || usp_error_is_lack(error))
        candidate->error = error;
    forget(file);
    file->is_open = false; /* the search closes it */
    file->files->flaw = flaw;
    return false;
}

static void seek_split(struct candidate *candidate, const char *directory, const char *name)
{
    struct debug_file *file = candidate->file;
    const struct split_name split = {directory, name, try_candidate, candidate};
    if (!open_image(file->files))
        return;
    int error = usp_debugfile_open_split(&file->opened, &split, &file->files->origin);
    settle(file, error == -ENOENT && candidate->error ? candidate->error : error, -UNSPOOL_ENOPART);
}

static bool is_package(struct debug_file *file, void *unused)
{
    (void)unused;
    return debug_size(file, DEBUG_CU_INDEX);
}

struct debug_file *usp_debug_package(struct debug_files *files)
{
    struct debug_file *file = &files->package;
    if (!file->is_sought)
        seek_split(&(struct candidate){file, is_package, NULL, 0}, NULL, NULL);
    return file->error == -UNSPOOL_ENOPART ? NULL : if_usable(file);
}

struct debug_file *usp_debug_split(struct debug_files *files, const char *directory,
                                   const char *name,
                                   bool (*is_right)(struct debug_file *file, void *arg), void *arg)
{
    struct debug_file *file = &files->split;
    close_file(file);
    forget(file);
    file->is_sought = false;
    seek_split(&(struct candidate){file, is_right, arg, 0}, directory, name);
    return if_usable(file);
}

/* ---- Reading ---- */

bool usp_debug_fill(struct debug_file *file, enum debug_section section, uint64_t offset,
                    uint64_t size)
{
    const struct elf_file *elf = file->files->failure ? NULL : reopen(file);
    if (!elf)
        return false;
    int error = usp_contents_fill(&file->sections[section], elf, offset, size);
    if (error == -UNSPOOL_ENOTELF)
        return debug_flaw(file->files, -UNSPOOL_EDWARF);
    return !error || debug_failure(file->files, error);
}

const char *usp_debug_string(struct debug_file *file, enum debug_section section, uint64_t offset)
{
    enum { STRING_BYTES_MAX = 1 << 20 };
    for (size_t size = 256; size <= STRING_BYTES_MAX; size *= 8) {
        struct span text = debug_reader(file, section, offset, size).rest;
        if (text.size && memchr(text.data, '\0', text.size))
            return (const char *)text.data;
    }
    debug_flaw(file->files, -UNSPOOL_EDWARF);
    return NULL;
}

/* ---- Memory ---- */

size_t usp_debug_bytes(const struct debug_files *files)
{
    const struct debug_file *all[] = EACH_FILE(files);
    size_t bytes = 0;
    for (int i = 0; i < FILE_COUNT; i++) {
        bytes += mapped_bytes(all[i]->unit_starts.size);
        for (int section = 0; all[i]->is_sought && section < DEBUG_SECTIONS; section++)
            bytes += usp_contents_bytes(&all[i]->sections[section]);
    }
    return bytes;
}

void usp_debug_shed(struct debug_files *files)
{
    struct debug_file *all[] = EACH_FILE(files);
    for (int i = 0; i < FILE_COUNT; i++)
        for (int section = 0; section < DEBUG_SECTIONS; section++)
            usp_contents_shed(&all[i]->sections[section]);
}

void usp_debug_free(struct debug_files *files)
{
    struct debug_file *all[] = EACH_FILE(files);
    for (int i = 0; i < FILE_COUNT; i++)
        forget(all[i]);
}

#include "local/backing.h"

#include <errno.h>
#include <limits.h>

#include "common/checked.h"
#include "common/hex.h"
#include "common/signals.h"
#include "elf/note.h"
#include "local/host.h"
#include "local/selfmaps.h"

static size_t read_loaded(void *arg, uint64_t address, void *buffer, size_t size)
{
    /* The program headers are read over and over, and are known to be there. */
    const struct loaded *module = arg;
    struct span phdrs = {.size = module->phdr_count * sizeof(Elf64_Phdr),
                         .address = (uint64_t)module->phdrs};
    if (!span_holds(phdrs, address, size))
        return usp_checked_copy(buffer, address, size);
    memcpy(buffer, (const void *)address, size);
    return size;
}

/* The module as it lies in memory. */
static void open_image(const struct loaded *module, struct elf_file *image)
{
    *image = (struct elf_file){.read = read_loaded,
                               .arg = (void *)module,
                               .size = UINT64_MAX,
                               .bias = module->bias,
                               .phdr_position = (uint64_t)module->phdrs,
                               .phdr_count = module->phdr_count,
                               .is_loaded = true};
}

static bool is_program(const struct loaded *module)
{
    return !module->path[0] && module->is_permanent;
}

const char *usp_backing_name(const struct loaded *module)
{
    const char *name = is_program(module) ? (const char *)usp_auxv(AT_EXECFN) : NULL;
    return name ? name : module->path;
}

static NOINLINE bool has_same_phdrs(const struct loaded *module, const struct elf_file *file)
{
    Elf64_Phdr phdr;
    for (uint32_t i = 0; i < module->phdr_count; i++)
        if (!usp_elf_phdr(file, i, &phdr) || memcmp(&phdr, &module->phdrs[i], sizeof phdr) != 0)
            return false;
    return file->phdr_count == module->phdr_count;
}

static NOINLINE bool has_build_id(const struct elf_file *file, struct span wanted)
{
    struct build_id id;
    usp_elf_build_id(file, &id);
    return build_id_is(&id, wanted.data, wanted.size);
}

enum { BLOCK = 1 << 16 };

/* Debuggers and uprobes write breakpoints into loaded code. */
static bool is_same_block(const uint8_t *loaded, const uint8_t *stored, size_t size, bool is_code)
{
    if (!memcmp(loaded, stored, size))
        return true;
    for (size_t i = 0; i < size; i++)
        if (loaded[i] != stored[i] &&
            !(is_code && loaded[MIN(i | (HOST_CODE_ALIGNMENT - 1), size - 1)] == HOST->breakpoint))
            return false;
    return true;
}

static bool is_same_segment(const struct loaded *module, const struct elf_file *file,
                            const Elf64_Phdr *phdr, uint8_t *blocks)
{
    struct elf_extent rest = usp_elf_phdr_extent(file, phdr);
    while (rest.size) {
        uint64_t address = module->bias + rest.address;
        size_t size = usp_elf_take(file, &rest, blocks, 1, BLOCK);
        if (!size || usp_checked_copy_steady(blocks + BLOCK, address, size) != size ||
            !is_same_block(blocks + BLOCK, blocks, size, phdr->p_flags & PF_X))
            return false;
    }
    return true;
}

static NOINLINE int compare_contents(const struct loaded *module, const struct elf_file *file)
{
    struct pages blocks;
    int error = usp_pages_new(&blocks, 2 * BLOCK);
    for (const Elf64_Phdr *phdr = module->phdrs;
         !error && phdr < module->phdrs + module->phdr_count; phdr++)
        if (phdr->p_type == PT_LOAD && (phdr->p_flags & (PF_R | PF_W)) == PF_R &&
            !is_same_segment(module, file, phdr, blocks.data))
            error = -ENOENT;
    pages_free(&blocks);
    return error;
}

static int verify(const struct loaded *module, const struct image_file *file,
                  const struct self_mapping *mapping)
{
    if (!has_same_phdrs(module, &file->elf))
        return -ENOENT;
    struct span id = usp_loaded_build_id(module);
    if (id.size && id.size <= BUILD_ID_MAX)
        return has_build_id(&file->elf, id) ? 0 : -ENOENT;
    /* Not the device too: on overlay and btrfs mounts a mapping's differs from its file's. */
    if (mapping->inode && mapping->inode == file->stamp.inode)
        return 0;
    /* A replacement can load the same bytes and yet name them otherwise. */
    return mapping->is_deleted ? -ENOENT : compare_contents(module, &file->elf);
}

struct attempt {
    const struct loaded *module;
    struct image_file *file;
    struct self_mapping mapping;
    int error;
};

static bool try_path(struct attempt *attempt, const char *path)
{
    int error = usp_image_file_open(attempt->file, path);
    if (!error) {
        error = verify(attempt->module, attempt->file, &attempt->mapping);
        if (error)
            usp_image_file_close(attempt->file);
    }
    if (usp_error_may_pass(error))
        attempt->error = error;
    return !error;
}

/* This opens even a deleted file or a closed memfd, for a process with CAP_CHECKPOINT_RESTORE. */
static NOINLINE bool try_map_files(struct attempt *attempt)
{
    char path[64] = "/proc/self/map_files/";
    char *end = put_hex(path + strlen(path), attempt->mapping.start);
    *end++ = '-';
    put_hex(end, attempt->mapping.end);
    return try_path(attempt, path);
}

int usp_backing_open(struct backing *backing, const struct loaded *module)
{
    struct attempt attempt = {module, &backing->file, {0}, 0};
    const struct self_mapping *mapping = &attempt.mapping;
    const char *name = usp_backing_name(module);
    usp_signals_hold();
    backing->origin = (struct origin){.path = name};

    attempt.error = usp_pages_new(&backing->path, PATH_MAX);
    char *path = backing->path.data;
    int error = usp_selfmaps_find(module, &attempt.mapping, path, backing->path.size);
    if (usp_error_may_pass(error))
        attempt.error = error;
    bool has_path = !error && mapping->inode && mapping->path_length < backing->path.size;
    if (has_path) {
        if (mapping->is_deleted)
            path[mapping->path_length - strlen(DELETED_MARK)] = '\0';
        backing->origin.path = path;
    }

    if ((is_program(module) && try_path(&attempt, "/proc/thread-self/exe")) ||
        (has_path && try_path(&attempt, path)) || try_path(&attempt, name) ||
        (mapping->inode && try_map_files(&attempt)))
        return 0;
    open_image(module, &backing->file.elf);
    backing->file.fd = -1;
    return attempt.error;
}

bool usp_backing_close(struct backing *backing)
{
    pages_free(&backing->path);
    bool is_same = backing->file.fd < 0 || usp_image_file_close(&backing->file);
    usp_signals_release();
    return is_same;
}

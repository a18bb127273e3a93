#include "remote/pinned_file.h"

#include <errno.h>
#include <stdlib.h>

#include "common/checked.h"
#include "common/hash.h"
#include "elf/dynamic.h"

/* Most of vm.max_map_count, 65,530 by default, is left to the program. */
enum { PINS_MAX = 8192, NO_DESCRIPTOR = -1 };

static struct hashtable files;
static atomic_int pins;

static uint64_t stamp_key(const struct file_stamp *stamp, uint64_t base)
{
    return hash_bytes(hash_word(0, base), stamp, sizeof *stamp);
}

static uint64_t image_size(const struct pinned_file *file)
{
    return file->stamp.size - file->base;
}

static uint64_t hash_extent(uint64_t hash, const struct elf_file *image, struct elf_extent rest)
{
    uint8_t bytes[4 * PAGE_BYTES];
    for (size_t size; (size = usp_elf_take(image, &rest, bytes, 1, sizeof bytes));)
        hash = hash_bytes(hash, bytes, size);
    return hash;
}

/* A stamp misses a write within the clock's tick, through a mapping, or whose time was set back,
 * and a deleted file has none. Without a build-id, only the names themselves can tell. */
static uint64_t hash_names(const struct identity *identity, const struct elf_file *image)
{
    if (identity->build_id.size)
        return 0;
    struct elf_symbols symbols;
    if (!usp_elf_symtab(image, &symbols)) {
        struct elf_dynamic dynamic;
        usp_elf_dynamic(image, &dynamic);
        symbols = dynamic.symbols;
    }
    return hash_extent(hash_extent(0, image, symbols.table), image, symbols.strings);
}

bool usp_pinned_file_has_same_names(const struct pinned_file *file, const struct elf_file *image)
{
    return hash_names(&file->module->identity, image) == file->names;
}

/* With a build-id, copies of a file are one module, as they are in many containers. The size tells
 * a stripped copy from a whole one. */
static uint64_t module_key(const struct identity *identity, const struct pinned_file *file)
{
    if (!identity->build_id.size)
        return hash_word(hash_word(identity->headers, file->node.key), file->names);
    return hash_bytes(hash_word(identity->headers, image_size(file)), identity->build_id.bytes,
                      identity->build_id.size);
}

static void *pin(const struct pinned_file *file, int fd)
{
    long address = -1;
    if (pins++ < PINS_MAX)
        address = sys_call(SYS_mmap, 0, (long)image_size(file), PROT_READ, MAP_PRIVATE, fd,
                           (long)file->base);
    if (address >= 0)
        return (void *)address;
    pins--;
    return NULL;
}

static void destroy(struct pinned_file *file)
{
    if (file->pin) {
        sys_unmap(file->pin, image_size(file));
        pins--;
    }
    if (file->module)
        usp_modules_release(file->module);
    free(file);
}

static int fill(struct pinned_file *file, const char *path, uint16_t machine)
{
    struct image_file opened;
    struct identity identity;
    int error = usp_image_file_open_at(&opened, path, file->base);
    if (error)
        return error;
    error = opened.elf.machine == machine ? usp_identity_of_file(&identity, &opened.elf)
                                          : -UNSPOOL_EFOREIGN;
    file->stamp = opened.stamp;
    file->node.key = stamp_key(&opened.stamp, file->base);
    if (!error) {
        file->pin = pin(file, opened.fd);
        file->names = hash_names(&identity, &opened.elf);
    }
    if (!usp_image_file_close(&opened))
        return -ESTALE;
    if (error)
        return error;
    file->module = usp_modules_acquire(module_key(&identity, file), &identity, (struct span){0});
    return file->module ? 0 : -ENOMEM;
}

/* The file with that key, or else `fresh`, which may be null. */
static struct pinned_file *share(uint64_t key, struct pinned_file *fresh)
{
    usp_lock(LOCK_FILES);
    struct pinned_file *file = (struct pinned_file *)usp_hashtable_find(&files, key);
    if (!file && fresh && usp_hashtable_add(&files, &fresh->node))
        file = fresh;
    if (file)
        file->users++;
    usp_unlock(LOCK_FILES);
    return file;
}

int usp_pinned_file_acquire(const char *path, uint64_t base, uint16_t machine,
                            struct pinned_file **file)
{
    struct file_stamp stamp;
    int error = usp_image_file_stamp(path, &stamp);
    *file = error ? NULL : share(stamp_key(&stamp, base), NULL);
    if (error || *file)
        return error;

    struct pinned_file *fresh = calloc(1, sizeof *fresh);
    if (!fresh)
        return -ENOMEM;
    fresh->base = base;
    error = fill(fresh, path, machine);
    if (!error)
        *file = share(fresh->node.key, fresh);
    if (*file != fresh)
        destroy(fresh);
    return error || *file ? error : -ENOMEM;
}

void usp_pinned_file_release(struct pinned_file *file)
{
    usp_lock(LOCK_FILES);
    bool is_last = !--file->users;
    if (is_last)
        usp_hashtable_remove(&files, &file->node);
    usp_unlock(LOCK_FILES);
    if (is_last)
        destroy(file);
}

/* Checked, because the file may have been truncated. */
static size_t read_pin(void *arg, uint64_t offset, void *buffer, size_t size)
{
    return usp_checked_copy(buffer, (uint64_t)arg + offset, size);
}

/* A pin has no time stamp to compare, so its contents must do. */
static bool is_pin_intact(const struct pinned_file *file, const struct elf_file *image)
{
    struct identity now;
    uint8_t last;
    return !usp_identity_of_file(&now, image) && now.headers == file->module->identity.headers &&
           usp_identity_agrees(&now, &file->module->identity) &&
           usp_elf_read(image, image->size - 1, &last, 1);
}

int usp_pinned_file_open(const struct pinned_file *file, const char *path,
                         struct image_file *opened)
{
    int error = usp_image_file_open_at(opened, path, file->base);
    if (!error) {
        if (file_stamp_equal(&opened->stamp, &file->stamp))
            return 0;
        usp_image_file_close(opened);
        error = -ESTALE;
        /* Written to in place, or merely touched: only a build-id can tell which. */
        if (opened->stamp.device == file->stamp.device &&
            opened->stamp.inode == file->stamp.inode && !file->module->identity.build_id.size)
            return error;
    }
    if (!file->pin)
        return error;
    opened->fd = NO_DESCRIPTOR;
    if (usp_elf_open(&opened->elf, read_pin, file->pin, image_size(file)) ||
        !is_pin_intact(file, &opened->elf))
        return -ESTALE;
    return 0;
}

bool usp_pinned_file_close(const struct pinned_file *file, struct image_file *opened)
{
    if (opened->fd != NO_DESCRIPTOR)
        return usp_image_file_close(opened);
    bool is_intact = is_pin_intact(file, &opened->elf);
    /* What was read through the pin would otherwise count as resident. */
    sys_call(SYS_madvise, (long)file->pin, (long)image_size(file), MADV_DONTNEED, 0, 0, 0);
    return is_intact;
}

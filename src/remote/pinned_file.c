#include "remote/pinned_file.h"

#include <errno.h>
#include <stdlib.h>

#include "common/checked.h"
#include "common/hash.h"

/* Most of vm.max_map_count, 65,530 by default, is left to the program. */
enum { PINS_MAX = 8192, NO_DESCRIPTOR = -1 };

static struct keyed_table files;
static atomic_int pins;

static uint64_t stamp_key(const struct file_stamp *stamp)
{
    return hash_bytes(0, stamp, sizeof *stamp);
}

/* With a build-id, copies of a file are one module, as they are in many containers. The size tells
 * a stripped copy from a whole one. */
static uint64_t module_key(const struct summary *summary, const struct file_stamp *stamp)
{
    if (!summary->build_id.size)
        return hash_word(summary->headers, stamp_key(stamp));
    return hash_bytes(hash_word(summary->headers, stamp->size), summary->build_id.bytes,
                      summary->build_id.size);
}

static void *pin(const struct source *source)
{
    long address = -1;
    if (pins++ < PINS_MAX)
        address =
            sys_call(SYS_mmap, 0, (long)source->stamp.size, PROT_READ, MAP_PRIVATE, source->fd, 0);
    if (address >= 0)
        return (void *)address;
    pins--;
    return NULL;
}

static void destroy(struct held_file *file)
{
    if (file->pin) {
        sys_unmap(file->pin, file->stamp.size);
        pins--;
    }
    if (file->module)
        usp_registry_release(file->module);
    free(file);
}

static int fill(struct held_file *file, const char *path)
{
    struct source source;
    struct summary summary;
    int error = usp_source_open(&source, path);
    if (error)
        return error;
    error = usp_summary_of_file(&summary, &source.elf);
    file->stamp = source.stamp;
    file->keyed.key = stamp_key(&source.stamp);
    if (!error)
        file->pin = pin(&source);
    if (!usp_source_close(&source))
        return -ESTALE;
    if (error)
        return error;
    file->module =
        usp_registry_acquire(module_key(&summary, &file->stamp), &summary, (struct span){0});
    return file->module ? 0 : -ENOMEM;
}

/* The file with that key, or else `fresh`, which may be null. */
static struct held_file *share(uint64_t key, struct held_file *fresh)
{
    usp_registry_lock();
    struct held_file *file = (struct held_file *)usp_keyed_find(&files, key);
    if (!file && fresh && usp_keyed_add(&files, &fresh->keyed))
        file = fresh;
    if (file)
        file->users++;
    usp_registry_unlock();
    return file;
}

int usp_held_acquire(const char *path, const struct file_stamp *stamp, struct held_file **file)
{
    *file = share(stamp_key(stamp), NULL);
    if (*file)
        return 0;

    struct held_file *fresh = calloc(1, sizeof *fresh);
    if (!fresh)
        return -ENOMEM;
    int error = fill(fresh, path);
    if (!error)
        *file = share(fresh->keyed.key, fresh);
    if (*file != fresh)
        destroy(fresh);
    return error || *file ? error : -ENOMEM;
}

void usp_held_release(struct held_file *file)
{
    usp_registry_lock();
    bool is_last = !--file->users;
    if (is_last)
        usp_keyed_remove(&files, &file->keyed);
    usp_registry_unlock();
    if (is_last)
        destroy(file);
}

/* Checked, because the file may have been truncated. */
static size_t read_pin(void *arg, uint64_t offset, void *buffer, size_t size)
{
    return usp_checked_copy(buffer, (uint64_t)arg + offset, size);
}

/* A pin has no time stamp to compare, so its contents must do. */
static bool is_pin_intact(const struct held_file *file, const struct elf_file *image)
{
    struct summary now;
    uint8_t last;
    return !usp_summary_of_file(&now, image) && now.headers == file->module->summary.headers &&
           usp_summary_agrees(&now, &file->module->summary) &&
           usp_elf_read(image, image->size - 1, &last, 1);
}

int usp_held_open(const struct held_file *file, const char *path, struct source *source)
{
    int error = usp_source_open(source, path);
    if (!error) {
        if (file_stamp_equal(&source->stamp, &file->stamp))
            return 0;
        usp_source_close(source);
        error = -ESTALE;
        /* Written to in place, or merely touched: only a build-id can tell which. */
        if (source->stamp.device == file->stamp.device &&
            source->stamp.inode == file->stamp.inode && !file->module->summary.build_id.size)
            return error;
    }
    if (!file->pin)
        return error;
    source->fd = NO_DESCRIPTOR;
    if (usp_elf_open(&source->elf, read_pin, file->pin, file->stamp.size) ||
        !is_pin_intact(file, &source->elf))
        return -ESTALE;
    return 0;
}

bool usp_held_close(const struct held_file *file, struct source *source)
{
    if (source->fd != NO_DESCRIPTOR)
        return usp_source_close(source);
    bool is_intact = is_pin_intact(file, &source->elf);
    /* What was read through the pin would otherwise count as resident. */
    sys_call(SYS_madvise, (long)file->pin, (long)file->stamp.size, MADV_DONTNEED, 0, 0, 0);
    return is_intact;
}

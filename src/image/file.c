#include "image/file.h"

#include <errno.h>
#include <sys/stat.h>

#include "common/sys.h"

/* On 64-bit Linux the C libraries' struct stat is the kernel's. A null path means `fd` itself. */
static NOINLINE int take_stamp(int fd, const char *path, struct file_stamp *stamp)
{
    struct stat status = {0};
    long error = sys_call(SYS_newfstatat, fd, (long)(path ? path : ""), (long)&status,
                          path ? 0 : AT_EMPTY_PATH, 0, 0);
    if (error)
        return (int)error;
    if (!S_ISREG(status.st_mode))
        return -UNSPOOL_ENOTELF;
    *stamp = (struct file_stamp){status.st_dev, status.st_ino, status.st_size,
                                 status.st_mtim.tv_sec * 1000000000ULL + status.st_mtim.tv_nsec};
    return 0;
}

int usp_image_file_stamp(const char *path, struct file_stamp *stamp)
{
    return take_stamp(AT_FDCWD, path, stamp);
}

/* `arg` holds a descriptor and, above it, the page at which the image starts: so an open file can
 * be moved. */
static size_t read_file(void *arg, uint64_t offset, void *buffer, size_t size)
{
    offset += ((uint64_t)arg >> 32) * PAGE_BYTES;
    size_t done = 0;
    while (done < size) {
        long count =
            sys_pread((int)(intptr_t)arg, (uint8_t *)buffer + done, size - done, offset + done);
        if (count > 0)
            done += count;
        else if (count != -EINTR)
            break;
    }
    return done;
}

static int open_regular(struct image_file *file, const char *path)
{
    /* Merely opening a device may set something off. */
    int error = usp_image_file_stamp(path, &file->stamp);
    if (error)
        return error;
    file->fd = sys_open(path);
    if (file->fd < 0)
        return file->fd;

    error = take_stamp(file->fd, NULL, &file->stamp);
    if (error)
        sys_close(file->fd);
    return error;
}

static int open_image(struct image_file *file, uint64_t base)
{
    uint64_t page = base / PAGE_BYTES;
    if (base % PAGE_BYTES || page > UINT32_MAX || base > file->stamp.size)
        return -UNSPOOL_ENOTELF;
    return usp_elf_open(&file->elf, read_file, (void *)(page << 32 | (unsigned)file->fd),
                        file->stamp.size - base);
}

int usp_image_file_open_at(struct image_file *file, const char *path, uint64_t base)
{
    int error = open_regular(file, path);
    if (!error && (error = open_image(file, base)))
        sys_close(file->fd);
    return error;
}

int usp_image_file_open(struct image_file *file, const char *path)
{
    return usp_image_file_open_at(file, path, 0);
}

/* A mapping starts at a page, which may be as large as the segment's alignment allows. */
static bool has_code_at(const struct elf_file *image, uint64_t offset, uint64_t size)
{
    Elf64_Phdr phdr;
    for (uint32_t i = 0; usp_elf_phdr(image, i, &phdr); i++) {
        uint64_t page = MIN(MAX(phdr.p_align, PAGE_BYTES), PAGE_BYTES_MAX);
        if (phdr.p_type == PT_LOAD && phdr.p_flags & PF_X &&
            offset >= phdr.p_offset - phdr.p_offset % page &&
            offset < phdr.p_offset + phdr.p_filesz &&
            size <= round_up(phdr.p_offset + phdr.p_filesz, page) - offset)
            return true;
    }
    return false;
}

uint64_t usp_image_file_find_member(const char *path, uint64_t offset, uint64_t size,
                                    uint64_t reach)
{
    struct image_file file;
    if (open_regular(&file, path))
        return 0;
    uint64_t base = offset < file.stamp.size ? page_down(offset) : 0;
    while (base && (open_image(&file, base) || !has_code_at(&file.elf, offset - base, size)))
        base = offset - base < reach ? base - PAGE_BYTES : 0;
    sys_close(file.fd);
    return base;
}

bool usp_image_file_close(struct image_file *file)
{
    struct file_stamp now;
    bool is_same = !take_stamp(file->fd, NULL, &now) && file_stamp_equal(&now, &file->stamp);
    sys_close(file->fd);
    return is_same;
}

bool usp_error_may_pass(int error)
{
    return error == -ENOMEM || error == -EMFILE || error == -ENFILE || error == -EINTR ||
           error == -EAGAIN;
}

int usp_image_append(struct pages *pages, const struct elf_file *file, struct elf_extent extent)
{
    if (!extent.size)
        return 0;
    /* A size that is a lie must not pass for a shortage of memory. */
    uint8_t last;
    if (extent.size > SECTION_BYTES_MAX ||
        !usp_elf_read(file, extent.position + extent.size - 1, &last, 1))
        return -UNSPOOL_ENOTELF;

    void *room = usp_pages_extend(pages, extent.size);
    if (!room)
        return -ENOMEM;
    pages_populate(room, extent.size);
    if (usp_elf_read(file, extent.position, room, extent.size))
        return 0;
    usp_pages_shrink(pages, pages->size - extent.size);
    return -UNSPOOL_ENOTELF;
}

int usp_image_copy(struct pages *pages, const struct elf_file *file, struct elf_extent extent)
{
    *pages = (struct pages){0};
    return usp_image_append(pages, file, extent);
}

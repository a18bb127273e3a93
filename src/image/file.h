/* An ELF file that is open for a moment. It is read, never mapped, so a file that is truncated
 * cannot raise SIGBUS. Safe anywhere.
 *
 * Tables and names load from a struct elf_file: the one in here, or one over bytes or over a
 * process's memory (elf/file.h). What they load is a copy, and outlives its file. */
#pragma once
#include "common/pages.h"
#include "elf/file.h"

/* Tells a file from its replacement, and from itself once rewritten. No padding: it may be hashed.
 * It leaves out ctime, which also moves when the file is merely linked, renamed or deleted. */
struct file_stamp {
    uint64_t device, inode, size, modified_ns;
};

static inline bool file_stamp_equal(const struct file_stamp *a, const struct file_stamp *b)
{
    return !memcmp(a, b, sizeof *a);
}

struct image_file {
    struct elf_file elf;
    struct file_stamp stamp;
    int fd;
};

/* These return 0, a negated errno value, -UNSPOOL_ENOTELF (also for anything but a regular file,
 * which is never opened) or -UNSPOOL_EFOREIGN. After a failure there is nothing to close. */
int usp_image_file_stamp(const char *path, struct file_stamp *stamp);
int usp_image_file_open(struct image_file *file, const char *path);

/* The same for a member: an image that starts at a later page, as in a zip or a program's tail. */
int usp_image_file_open_at(struct image_file *file, const char *path, uint64_t base);

/* The start of the member whose code is mapped by `size` bytes from that offset of the file, or 0.
 * It is sought up to `reach` bytes back. */
uint64_t usp_image_file_find_member(const char *path, uint64_t offset, uint64_t size,
                                    uint64_t reach);

/* Returns false if the file was written to while it was open: drop what was loaded from it. */
bool usp_image_file_close(struct image_file *file);

/* The largest section that is loaded. */
enum { SECTION_BYTES_MAX = 1 << 30 };

/* A copy of part of an image. Returns 0, -ENOMEM, or -UNSPOOL_ENOTELF if it cannot be read. */
int usp_image_copy(struct pages *pages, const struct elf_file *file, struct elf_extent extent);

/* As usp_image_copy, but onto the end of what is there. A failure adds nothing. */
int usp_image_append(struct pages *pages, const struct elf_file *file, struct elf_extent extent);

/* Whether an error says more about this moment (no memory, no free descriptor) than about the file,
 * and so should not be remembered. */
bool usp_error_may_pass(int error);

/* For a loader that does without whatever is missing or malformed. */
static inline int error_if_passing(int error)
{
    return usp_error_may_pass(error) ? error : 0;
}

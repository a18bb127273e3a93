/* Finding an image's separate debug file. Safe anywhere. */
#pragma once
#include "elf/section.h"
#include "image/file.h"

/* Where an image came from. Either may be null. */
struct origin {
    const char *root; /* such as /proc/PID/root or a symfs; tried first, and then our own root */
    const char *path; /* as its process sees it, without `root`; needed for .gnu_debuglink */
};

/* Opens the debug file that has the section `wanted`: by build-id under
 * /usr/lib/debug, or by .gnu_debuglink with its CRC checked. Returns 0, -ENOENT, or an error for
 * which usp_error_may_pass holds. */
int usp_debugfile_open(struct image_file *debug, const struct elf_file *image,
                       const struct origin *origin, enum elf_section wanted);

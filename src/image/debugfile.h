/* Finding the files that hold an image's debug information. Safe anywhere. */
#pragma once
#include "elf/section.h"
#include "image/file.h"

/* Where an image came from. Either may be null. */
struct origin {
    const char *root; /* such as /proc/PID/root or a symfs; tried first, and then our own root */
    const char *path; /* as its process sees it, without `root`; needed for .gnu_debuglink */
};

/* As unspool_set_debug_path. */
int usp_debug_path_set(const char *directories);

/* How often it has been set. A search that failed is worth repeating once this has changed. */
unsigned usp_debug_path_changes(void);

/* The calls below return 0, -ENOENT, or an error for which usp_error_may_pass holds. `path` is
 * null, or PATH_MAX bytes that are told where the file is. */

/* Opens the debug file that has the section `wanted`: by build-id, or by .gnu_debuglink with its
 * CRC checked. */
int usp_debugfile_open(struct image_file *debug, const struct elf_file *image,
                       const struct origin *origin, enum elf_section wanted, char *path);

/* Opens the file into which dwz moved a part of `debug`, whose own origin is given. */
int usp_debugfile_open_shared(struct image_file *shared, const struct elf_file *debug,
                              const struct origin *origin, char *path);

struct split_name {
    const char *directory; /* of the compilation; may be null */
    const char *name;      /* of a .dwo file; null for the image's .dwp package */
    bool (*is_right)(void *arg, const char *path); /* asked of each file, once it is open */
    void *arg;
};

int usp_debugfile_open_split(struct image_file *split, const struct split_name *name,
                             const struct origin *origin);

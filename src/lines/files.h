/* The files that hold one image's DWARF, and their sections. A file is open only from the first
 * read of a job to its end. Safe anywhere, for one user at a time. */
#pragma once
#include <limits.h>

#include "common/vector.h"
#include "image/contents.h"
#include "image/debugfile.h"

/* How the owner of an image lets us read it. */
struct image_access {
    /* Returns 0 or an error. Only after 0 does `close` follow. */
    int (*open)(struct image_access *access, const struct elf_file **image, struct origin *origin);
    /* False if the image changed meanwhile. */
    bool (*close)(struct image_access *access);
};

enum debug_section {
    DEBUG_INFO,
    DEBUG_ABBREV,
    DEBUG_LINE,
    DEBUG_STR,
    DEBUG_LINE_STR,
    DEBUG_STR_OFFSETS,
    DEBUG_ADDR,
    DEBUG_RANGES,
    DEBUG_RNGLISTS,
    DEBUG_ARANGES,
    DEBUG_CU_INDEX,
    DEBUG_SECTIONS
};

struct debug_file {
    struct debug_files *files;
    struct contents sections[DEBUG_SECTIONS];
    uint64_t code_start, code_end; /* the span of the executable sections */
    struct vector unit_starts; /* uint64_t: the units of .debug_info, as far as they are known */
    uint64_t units_end;
    bool is_sought, is_open;
    int error; /* why it could not be used, once it has been sought */
    struct image_file opened;
    struct file_stamp stamp;
    char path[PATH_MAX]; /* empty for the image itself */
};

struct debug_files {
    struct image_access *access;
    const struct elf_file *image; /* null until this job needs it */
    struct origin origin;
    int failure; /* of this job, for a reason that may pass: nothing that it read may be kept */
    int flaw;    /* the first reason why what this job read is incomplete */
    struct debug_file main, shared, package, split;
};

/* A job lies between these two. The second returns its failure, or 0. Start with zeroed files. */
void usp_debug_begin(struct debug_files *files, struct image_access *access);
int usp_debug_end(struct debug_files *files);

/* Each gives a file, which is sought the first time; or null, with a failure or a flaw noted. The
 * main file is the image or its debug file, and the shared one is dwz's. */
struct debug_file *usp_debug_main(struct debug_files *files);
struct debug_file *usp_debug_shared(struct debug_files *files);

/* The .dwp package, or null. That there is none is no flaw. */
struct debug_file *usp_debug_package(struct debug_files *files);

/* The first .dwo file of that name that passes the test. It takes the place of the one before. */
struct debug_file *usp_debug_split(struct debug_files *files, const char *directory,
                                   const char *name,
                                   bool (*is_right)(struct debug_file *file, void *arg), void *arg);

size_t usp_debug_bytes(const struct debug_files *files);

/* Drops what has been read of the sections. */
void usp_debug_shed(struct debug_files *files);
void usp_debug_free(struct debug_files *files);

/* Both return false, for the caller to pass on. */
static inline bool debug_flaw(struct debug_files *files, int error)
{
    files->flaw = files->flaw ? files->flaw : error;
    return false;
}

static inline bool debug_failure(struct debug_files *files, int error)
{
    files->failure = files->failure ? files->failure : error;
    return false;
}

static inline uint64_t debug_size(const struct debug_file *file, enum debug_section section)
{
    return file->sections[section].bytes.size;
}

bool usp_debug_fill(struct debug_file *file, enum debug_section section, uint64_t offset,
                    uint64_t size);

/* Reads up to `size` bytes at an offset, which is also their address. They last until the sections
 * are shed. */
static inline struct reader debug_reader(struct debug_file *file, enum debug_section section,
                                         uint64_t offset, uint64_t size)
{
    const struct contents *contents = &file->sections[section];
    struct span span = span_from(pages_span(&contents->bytes, 0), offset);
    span.size = MIN(span.size, size);
    if (span.size && !contents_have(contents, offset, span.size) &&
        !usp_debug_fill(file, section, offset, span.size))
        span.size = 0;
    return (struct reader){span, false};
}

/* Null if there is none at that offset. */
const char *usp_debug_string(struct debug_file *file, enum debug_section section, uint64_t offset);

/* A linker leaves the DWARF of a function that it discards, at an address where there is no code.
 */
static inline bool debug_is_code(const struct debug_files *files, uint64_t address)
{
    return address >= files->main.code_start && address < files->main.code_end;
}

/* The file behind a module of this process. Safe anywhere. */
#pragma once
#include "common/pages.h"
#include "image/debugfile.h"
#include "local/phdrs.h"

struct backing {
    struct image_file file; /* without a file, `elf` is the loaded image and `fd` is -1 */
    struct origin origin;
    struct pages path;
};

/* Opens the very file that the module was loaded from, never one that has taken its place. The
 * loaded image stands in when there is none, or none just now: then the result is an error for
 * which usp_error_may_pass holds, and otherwise 0. Close it either way: signals wait until then. */
int usp_backing_open(struct backing *backing, const struct loaded *module);

/* Returns false if the file changed meanwhile. */
bool usp_backing_close(struct backing *backing);

/* The loader's name for the module, or the one that the program was started by. It may be relative
 * to a former working directory. */
const char *usp_backing_name(const struct loaded *module);

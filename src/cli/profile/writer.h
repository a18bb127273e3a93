/* The formats of a profile, and the options that choose one: -o, --format and --order. */
#pragma once
#include "cli/output.h"
#include "cli/profile/calltree.h"

#include <stdbool.h>

/* Write errors are left in the stream. */
typedef void write_profile_fn(FILE *file, const struct profile *profile, enum order order);
write_profile_fn write_folded, write_pprof, write_svg, write_tree;

/* Zero it to start. */
struct writer {
    const char *path; /* null or "-" for standard output */
    const struct format {
        const char *name, *ending;
        write_profile_fn *write;
        bool binary;
    } * format;
    enum order order;
    struct output output;
    char default_path[64];
};

/* For a command's table of long options; "o:" goes among its letters. */
enum { OPTION_FORMAT = 0x100, OPTION_ORDER, OPTION_AFTER_WRITER };
/* clang-format off */
#define WRITER_OPTIONS                                  \
    {"output", required_argument, NULL, 'o'},           \
    {"format", required_argument, NULL, OPTION_FORMAT}, \
    {"order", required_argument, NULL, OPTION_ORDER}
/* clang-format on */

/* Takes one of WRITER_OPTIONS, and dies if its value is wrong. */
void writer_option(struct writer *writer, int option, const char *value);

/* Settles the format: --format, else the path's ending, else the one named `fallback`. With no -o
 * and a `stem`, the path is the stem and the format's ending. Dies if it cannot be written. */
void writer_prepare(struct writer *writer, const char *fallback, const char *stem);

/* Dies if the profile cannot be written whole. */
void writer_write(struct writer *writer, const struct profile *profile);

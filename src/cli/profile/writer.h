/* The formats of a profile, and the options that choose one and its details. */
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
        unsigned details; /* by default */
    } * format;
    enum order order;
    unsigned shown, hidden; /* details that options have asked for, or declined */
    unsigned details;       /* settled by writer_prepare: give them to the profile */
    bool is_gzipped;
    struct output output;
    char default_path[64];
};

/* For a command's table of long options; "o:" goes among its letters. */
enum {
    OPTION_FORMAT = 0x100,
    OPTION_ORDER,
    OPTION_SHOW = 0x200, /* plus a detail */
    OPTION_HIDE = 0x300,
    OPTION_AFTER_WRITER = 0x400
};
/* clang-format off */
#define DETAIL_OPTIONS(word, detail)                   \
    {word, no_argument, NULL, OPTION_SHOW + (detail)}, \
    {"no-" word, no_argument, NULL, OPTION_HIDE + (detail)}
#define WRITER_OPTIONS                                  \
    {"output", required_argument, NULL, 'o'},           \
    {"format", required_argument, NULL, OPTION_FORMAT}, \
    {"order", required_argument, NULL, OPTION_ORDER},   \
    DETAIL_OPTIONS("weights", DETAIL_WEIGHTS),          \
    DETAIL_OPTIONS("inlines", DETAIL_INLINES),          \
    DETAIL_OPTIONS("lines", DETAIL_LINES),              \
    DETAIL_OPTIONS("programs", DETAIL_PROGRAMS),        \
    DETAIL_OPTIONS("threads", DETAIL_THREADS),          \
    DETAIL_OPTIONS("group-nameless", DETAIL_GROUPS),    \
    DETAIL_OPTIONS("short-names", DETAIL_SHORT_NAMES)
/* clang-format on */

#define DETAILS_HELP                                                                               \
    "Details, which --no-DETAIL turns off. Folded lines have none unless asked; the tree and\n"    \
    "the flame graph have all but lines and threads, and pprof all but threads and short names.\n" \
    "  --weights         count each sample by its period\n"                                        \
    "  --inlines         add inlined functions\n"                                                  \
    "  --lines           keep source lines apart\n"                                                \
    "  --programs        keep programs apart, under their names\n"                                 \
    "  --threads         keep threads apart\n"                                                     \
    "  --group-nameless  name code without a symbol after the start of its function\n"             \
    "  --short-names     leave out return types, template arguments and parameters\n"

/* Takes one of WRITER_OPTIONS, and dies if its value is wrong. */
void writer_option(struct writer *writer, int option, const char *value);

/* Settles the format: --format, else the path's ending, else the one named `fallback`. With no -o
 * and a `stem`, the path is the stem and the format's ending. Dies if it cannot be written. */
void writer_prepare(struct writer *writer, const char *fallback, const char *stem);

/* Dies if the profile cannot be written whole. */
void writer_write(struct writer *writer, const struct profile *profile);

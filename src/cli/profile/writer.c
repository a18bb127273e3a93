#include "cli/profile/writer.h"
#include "cli/options.h"
#include "config.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef HAVE_ZLIB
#include <zlib.h>
#endif

enum {
    TRUE_DETAILS = DETAIL_WEIGHTS | DETAIL_INLINES | DETAIL_PROGRAMS | DETAIL_GROUPS,
    READABLE_DETAILS = TRUE_DETAILS | DETAIL_SHORT_NAMES
};

static const struct format formats[] = {
    {"tree", ".txt", write_tree, false, READABLE_DETAILS},
    {"folded", ".folded", write_folded, false, 0},
    {"svg", ".svg", write_svg, false, READABLE_DETAILS},
    {"pprof", ".pb", write_pprof, true, TRUE_DETAILS | DETAIL_LINES},
    {0},
};

static const struct format *format_named(const char *name)
{
    for (const struct format *format = formats; format->name; format++)
        if (strcmp(format->name, name) == 0)
            return format;
    die_usage("unknown format '%s': choose tree, folded, svg or pprof", name);
}

static bool ends_with(const char *path, size_t length, const char *ending)
{
    size_t size = strlen(ending);
    return length >= size && strncasecmp(path + length - size, ending, size) == 0;
}

static void follow_path(struct writer *writer)
{
    size_t length = strlen(writer->path);
    writer->is_gzipped = ends_with(writer->path, length, ".gz");
    length -= writer->is_gzipped ? strlen(".gz") : 0;
    for (const struct format *format = formats; !writer->format && format->name; format++)
        if (ends_with(writer->path, length, format->ending))
            writer->format = format;
#ifndef HAVE_ZLIB
    if (writer->is_gzipped)
        die("this unspool was built without zlib; leave out .gz, and run gzip afterwards");
#endif
}

void writer_option(struct writer *writer, int option, const char *value)
{
    if (option >= OPTION_HIDE) {
        writer->hidden |= option - OPTION_HIDE;
    } else if (option >= OPTION_SHOW) {
        writer->shown |= option - OPTION_SHOW;
        writer->hidden &= ~(option - OPTION_SHOW);
    } else if (option == 'o')
        writer->path = value;
    else if (option == OPTION_FORMAT)
        writer->format = format_named(value);
    else if (strcmp(value, "caller") == 0)
        writer->order = ORDER_CALLER;
    else if (strcmp(value, "callee") == 0)
        writer->order = ORDER_CALLEE;
    else
        die_usage("unknown order '%s': choose caller or callee", value);
}

void writer_prepare(struct writer *writer, const char *fallback, const char *stem)
{
    if (writer->path)
        follow_path(writer);
    if (!writer->format)
        writer->format = format_named(fallback);
    writer->details = (writer->format->details | writer->shown) & ~writer->hidden;
    if (!writer->path && stem) {
        snprintf(writer->default_path, sizeof writer->default_path, "%s%s", stem,
                 writer->format->ending);
        writer->path = writer->default_path;
    }
    output_prepare(&writer->output, writer->path);
    if (writer->format->binary && writer->output.fd >= 0 && isatty(writer->output.fd))
        die_usage("%s is a binary format: name a file with -o", writer->format->name);
}

#ifdef HAVE_ZLIB
static void write_gzipped(FILE *file, const struct writer *writer, const struct profile *profile)
{
    char *bytes;
    size_t size;
    FILE *plain = open_memstream(&bytes, &size);
    if (plain)
        writer->format->write(plain, profile, writer->order);
    if (!plain || ferror(plain) || fclose(plain) != 0)
        die("out of memory");
    gzFile packed = gzdopen(dup(fileno(file)), "wb");
    if (!packed || gzfwrite(bytes, 1, size, packed) != size || gzclose(packed) != Z_OK)
        die("cannot write %s: %s; choose another file with -o", writer->output.name,
            strerror(errno));
    free(bytes);
}
#endif

void writer_write(struct writer *writer, const struct profile *profile)
{
    FILE *file = output_begin(&writer->output);
    if (!writer->is_gzipped)
        writer->format->write(file, profile, writer->order);
#ifdef HAVE_ZLIB
    else
        write_gzipped(file, writer, profile);
#endif
    output_commit(&writer->output);
}

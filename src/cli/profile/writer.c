#include "cli/profile/writer.h"
#include "cli/options.h"

#include <string.h>
#include <unistd.h>

static const struct format formats[] = {
    {"tree", ".txt", write_tree, false}, {"folded", ".folded", write_folded, false},
    {"svg", ".svg", write_svg, false},   {"pprof", ".pb", write_pprof, true},
    {NULL, NULL, NULL, false},
};

static const struct format *format_named(const char *name)
{
    for (const struct format *format = formats; format->name; format++)
        if (strcmp(format->name, name) == 0)
            return format;
    die_usage("unknown format '%s': choose tree, folded, svg or pprof", name);
}

static const struct format *format_of_path(const char *path)
{
    const char *ending = strrchr(path, '.');
    for (const struct format *format = formats; ending && format->name; format++)
        if (strcasecmp(format->ending, ending) == 0)
            return format;
    return NULL;
}

void writer_option(struct writer *writer, int option, const char *value)
{
    if (option == 'o')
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
    if (!writer->format && writer->path)
        writer->format = format_of_path(writer->path);
    if (!writer->format)
        writer->format = format_named(fallback);
    if (!writer->path && stem) {
        snprintf(writer->default_path, sizeof writer->default_path, "%s%s", stem,
                 writer->format->ending);
        writer->path = writer->default_path;
    }
    output_prepare(&writer->output, writer->path);
    if (writer->format->binary && writer->output.fd >= 0 && isatty(writer->output.fd))
        die_usage("%s is a binary format: name a file with -o", writer->format->name);
}

void writer_write(struct writer *writer, const struct profile *profile)
{
    writer->format->write(output_begin(&writer->output), profile, writer->order);
    output_commit(&writer->output);
}

/* An output file that appears whole or not at all. Every call dies with a message if it fails. */
#pragma once
#include <stdio.h>

struct output {
    const char *name; /* for messages */
    char *target;     /* the regular file to replace, links followed; null for a stream */
    int fd;           /* a stream's descriptor, or -1 */
    FILE *file;
};

/* Checks, before the work is done, that `path` can be written, and changes no file. Null and "-"
 * mean standard output. A device, FIFO or /dev/fd/N is opened now, and written in place. */
void output_prepare(struct output *output, const char *path);

/* Only one output at a time may be between output_begin and output_commit. */
FILE *output_begin(struct output *output);
void output_commit(struct output *output);

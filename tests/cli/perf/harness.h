/* Runs the reader on a recording in memory. */
#pragma once
#include "builder.h"
#include "cli/perf/replay.h"
#include "cli/profile/written.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

enum channel { FROM_FILE, FROM_PIPE };

struct replay *replay_bytes(struct bytes bytes, enum channel channel, const char *symfs);

/* Reads the recording in both layouts, each from a file and from a pipe, and requires one result
 * of all four. Returns that, and frees the builder. */
struct replay *replay_every_way(struct builder *builder, const char *symfs);

/* These free the replay, or the builder. */
void expect_folded(struct replay *replay, const char *expected);
void expect_built(struct builder *builder, const char *expected);

/* Compresses the records so far as perf does, into pieces of at most `piece` bytes. Skips the test
 * in a build without libzstd. */
void compress_records(struct builder *builder, size_t piece, bool padded);

/* A directory that lasts as long as the program; it also stands in for the home directory. */
const char *scratch_directory(void);

/* Makes the file, and the directories above it, in the scratch directory. */
void write_scratch_file(const char *name, const void *data, size_t size);

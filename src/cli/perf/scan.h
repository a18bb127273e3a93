/* Reads a recording from start to end: file or pipe mode, plain or compressed. */
#pragma once
#include "cli/perf/header.h"

typedef void record_handler(void *arg, const struct record *record);

/* Hands the kernel's records to `handle` in time order, and sets the recording's error or damage.
 * `fd` is a file, a pipe, or the directory of 'perf record --threads'; it is closed. */
void recording_read(struct recording *recording, int fd, record_handler *handle, void *arg);

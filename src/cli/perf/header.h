/* What a recording says about itself. A file has it before and after the records; in pipe mode it
 * comes as records. See tools/perf/Documentation/perf.data-file-format.txt in Linux. */
#pragma once
#include "cli/perf/record.h"

/* perf keeps only the start of a longer build-id. */
static inline bool is_recorded_build_id(const struct build_id *recorded, const uint8_t *id,
                                        size_t size)
{
    return build_id_is(recorded, id, size < PERF_BUILD_ID_MAX ? size : PERF_BUILD_ID_MAX);
}

/* Zero it to start. */
struct recording {
    struct events events;
    char *os_release, *command; /* null if absent */
    bool is_directory;          /* perf record --threads: the records are in data.0, data.1... */

    struct intern paths;
    struct build_id *build_ids; /* numbered as `paths` */
    size_t build_id_capacity;

    uint64_t clock_offset;    /* from the time of a sample to that since 1970; 0 if unknown */
    uint64_t size, size_done; /* for progress; the size of a pipe is 0 */
    char *error;              /* why the recording cannot be read, and the remedy */
    char *damage;             /* why only a part could be read */
};

/* A recording keeps only its first error and its first damage. Each call takes over the string. */
void recording_fail(struct recording *recording, char *error);
void recording_damaged(struct recording *recording, char *damage);

/* Reads all but the records, and says where they lie: `end` is UINT64_MAX for "to the end". */
void recording_read_header(struct recording *recording, struct store *store, uint64_t *start,
                           uint64_t *end);

/* Takes a pipe's record of an event, a build-id or a feature, and ignores any other. */
void recording_read_record(struct recording *recording, const struct record *record);

struct build_id recording_build_id(const struct recording *recording, const char *path);

/* Whether the recording comes from the kernel release that is running, as far as it tells. */
bool recording_is_of_this_release(const struct recording *recording);

void recording_free(struct recording *recording);

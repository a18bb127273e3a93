#include "cli/perf/scan.h"
#include "cli/alloc.h"
#include "cli/perf/sorter.h"
#include "config.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef HAVE_ZSTD
#include <zstd.h>
#endif

/* perf's own record types. The kernel's lie below them. */
enum {
    FIRST_PERF_RECORD = 64,
    RECORD_TRACING_DATA = 66,
    RECORD_FINISHED_ROUND = 68,
    RECORD_AUXTRACE = 71,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED_PADDED = 83
};

enum { RELEASE_INTERVAL = 1 << 20 };

struct stream {
    struct store *store;
    uint64_t position, released;
};

struct scan {
    struct recording *recording;
    record_handler *handle;
    void *arg;
    struct sorter sorter;
    struct stream unpacked; /* what the compressed records hold */
    void *decompressor;
    struct store **files;
    size_t file_count, file_capacity;
};

static void deliver(void *arg, const struct record *record, const struct store *store)
{
    struct scan *scan = arg;
    if (store != scan->unpacked.store)
        scan->recording->size_done += record->size;
    if (!scan->recording->error)
        scan->handle(scan->arg, record);
}

static void release(struct scan *scan, struct stream *stream)
{
    if (stream->position - stream->released < RELEASE_INTERVAL)
        return;
    stream->released = stream->position;
    store_release(stream->store,
                  sorter_first_needed(&scan->sorter, stream->store, stream->position));
}

/* Deals with any record but a compressed one, and moves past it. */
static void consume(struct scan *scan, struct stream *stream, const struct record *record)
{
    struct reader body = record->body;
    uint64_t trailer = 0; /* bytes after the record that its header does not count */
    if (record->type < FIRST_PERF_RECORD) {
        if (scan->recording->events.count)
            sorter_add(&scan->sorter, stream->store, stream->position, record);
    } else if (record->type == RECORD_FINISHED_ROUND) {
        /* The rounds of one file of a directory say nothing about the others. */
        if (!scan->recording->is_directory)
            sorter_end_round(&scan->sorter);
    } else if (record->type == RECORD_TRACING_DATA) {
        trailer = reader_uint(&body, 4);
    } else if (record->type == RECORD_AUXTRACE) {
        trailer = reader_uint(&body, 8);
    } else {
        recording_read_record(scan->recording, record);
    }
    stream->position += record->size;
    if (__builtin_add_overflow(stream->position, trailer, &stream->position))
        stream->position = UINT64_MAX;
    release(scan, stream);
}

#ifdef HAVE_ZSTD
/* A file's compressed records are pieces of one stream, cut without regard to what it holds. */
static bool unpack(struct scan *scan, const uint8_t *bytes, size_t size)
{
    struct stream *stream = &scan->unpacked;
    if (!scan->decompressor)
        scan->decompressor = ZSTD_createDStream();
    if (!scan->decompressor)
        die("out of memory");

    /* Delivering a record may reuse the memory in which `bytes` lie. */
    void *copy = xmemdup(bytes, size);
    ZSTD_inBuffer input = {copy, size, 0};
    bool good = true;
    for (bool more = true; good && more;) {
        ZSTD_outBuffer output = {0};
        output.dst = store_room(stream->store, &output.size);
        good = !ZSTD_isError(ZSTD_decompressStream(scan->decompressor, &output, &input));
        store_filled(stream->store, output.pos);
        more = input.pos < input.size || output.pos == output.size;

        struct record record;
        enum record_status status;
        while ((status = record_read(stream->store, stream->position, &record)) == RECORD_READ)
            consume(scan, stream, &record);
        good = good && status == RECORD_ABSENT;
    }
    free(copy);
    return good;
}

static void end_unpacking(struct scan *scan)
{
    ZSTD_freeDStream(scan->decompressor);
    scan->decompressor = NULL;
    struct stream *stream = &scan->unpacked;
    if (store_has(stream->store, stream->position, 1))
        recording_damaged(scan->recording, xstrdup("its compressed data is cut off"));
    while (store_has(stream->store, stream->position, 1))
        stream->position++;
}
#else
static bool unpack(struct scan *scan, const uint8_t *bytes, size_t size)
{
    (void)bytes, (void)size;
    recording_fail(scan->recording,
                   xstrdup("it is compressed, and this unspool was built without libzstd; record "
                           "without -z, or install libzstd-dev and build again"));
    return false;
}

static void end_unpacking(struct scan *scan)
{
    (void)scan;
}
#endif

static bool consume_compressed(struct scan *scan, struct stream *stream,
                               const struct record *record)
{
    struct reader body = record->body;
    uint64_t size =
        record->type == RECORD_COMPRESSED_PADDED ? reader_uint(&body, 8) : body.rest.size;
    const uint8_t *bytes = take(&body, size, 1);
    if (!bytes || !unpack(scan, bytes, size))
        return false;
    scan->recording->size_done += record->size;
    stream->position += record->size;
    release(scan, stream);
    return true;
}

static void read_records(struct scan *scan, struct store *store, uint64_t start, uint64_t end)
{
    struct stream stream = {store, start, start};
    enum record_status status = RECORD_READ;
    while (stream.position < end && status == RECORD_READ && !scan->recording->error) {
        struct record record;
        status = record_read(store, stream.position, &record);
        if (status != RECORD_READ)
            break;
        if (record.type != RECORD_COMPRESSED && record.type != RECORD_COMPRESSED_PADDED)
            consume(scan, &stream, &record);
        else if (!consume_compressed(scan, &stream, &record))
            status = RECORD_DAMAGED;
    }

    bool ends_here = end == UINT64_MAX && store_has(store, stream.position, 0) &&
                     !store_has(store, stream.position, 1);
    if (status == RECORD_DAMAGED)
        recording_damaged(scan->recording,
                          xformat("it is damaged at byte %" PRIu64, stream.position));
    else if (stream.position != end && !ends_here)
        recording_damaged(scan->recording,
                          xformat("it is cut off at byte %" PRIu64, stream.position));
    end_unpacking(scan);
}

static struct store *add_file(struct scan *scan, int fd)
{
    struct store *store = store_open(fd);
    scan->files =
        xreserve(scan->files, &scan->file_capacity, scan->file_count + 1, sizeof(struct store *));
    scan->files[scan->file_count++] = store;
    scan->recording->size += store_file_size(store);
    return store;
}

static void read_main_file(struct scan *scan, int fd)
{
    uint64_t start, end;
    struct store *store = add_file(scan, fd);
    recording_read_header(scan->recording, store, &start, &end);
    if (!scan->recording->error)
        read_records(scan, store, start, end);
}

/* "data" has the header, and data.0, data.1... have bare records. */
static void read_directory(struct scan *scan, int directory)
{
    struct recording *recording = scan->recording;
    int fd = openat(directory, "data", O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        recording_fail(recording, xformat("it is a directory, and its 'data' cannot be opened: %s; "
                                          "name the file that 'perf record' wrote",
                                          strerror(errno)));
        return;
    }
    recording->is_directory = true;
    read_main_file(scan, fd);
    for (unsigned number = 0; fd >= 0 && !recording->error; number++) {
        char *name = xformat("data.%u", number);
        fd = openat(directory, name, O_RDONLY | O_CLOEXEC);
        if (fd >= 0)
            read_records(scan, add_file(scan, fd), 0, UINT64_MAX);
        else if (errno != ENOENT)
            recording_damaged(recording, xformat("%s cannot be opened: %s", name, strerror(errno)));
        free(name);
    }
}

void recording_read(struct recording *recording, int fd, record_handler *handle, void *arg)
{
    struct scan scan = {
        .recording = recording,
        .handle = handle,
        .arg = arg,
        .sorter = {.events = &recording->events, .deliver = deliver, .arg = &scan},
        .unpacked = {.store = store_open(-1)},
    };
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISDIR(status.st_mode)) {
        read_directory(&scan, fd);
        close(fd);
    } else {
        read_main_file(&scan, fd);
        if (recording->is_directory)
            recording_fail(recording, xstrdup("it is one part of a 'perf record --threads' "
                                              "recording; name the directory that holds it"));
    }
    sorter_finish(&scan.sorter);

    for (size_t i = 0; i < scan.file_count; i++)
        store_close(scan.files[i]);
    free(scan.files);
    store_close(scan.unpacked.store);
}

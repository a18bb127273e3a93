#include "cli/perf/reader.h"
#include "cli/alloc.h"
#include "cli/perf/order.h"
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

struct reader {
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
    struct reader *reader = arg;
    if (store != reader->unpacked.store)
        reader->recording->size_done += record->size;
    if (!reader->recording->error)
        reader->handle(reader->arg, record);
}

static void release(struct reader *reader, struct stream *stream)
{
    if (stream->position - stream->released < RELEASE_INTERVAL)
        return;
    stream->released = stream->position;
    store_release(stream->store,
                  sorter_first_needed(&reader->sorter, stream->store, stream->position));
}

/* Deals with any record but a compressed one, and moves past it. */
static void consume(struct reader *reader, struct stream *stream, const struct record *record)
{
    struct cursor body = record->body;
    uint64_t trailer = 0; /* bytes after the record that its header does not count */
    if (record->type < FIRST_PERF_RECORD) {
        if (reader->recording->events.count)
            sorter_add(&reader->sorter, stream->store, stream->position, record);
    } else if (record->type == RECORD_FINISHED_ROUND) {
        /* The rounds of one file of a directory say nothing about the others. */
        if (!reader->recording->is_directory)
            sorter_end_round(&reader->sorter);
    } else if (record->type == RECORD_TRACING_DATA) {
        trailer = take_u32(&body);
    } else if (record->type == RECORD_AUXTRACE) {
        trailer = take_u64(&body);
    } else {
        recording_read_record(reader->recording, record);
    }
    stream->position += record->size;
    if (__builtin_add_overflow(stream->position, trailer, &stream->position))
        stream->position = UINT64_MAX;
    release(reader, stream);
}

#ifdef HAVE_ZSTD
/* A file's compressed records are pieces of one stream, cut without regard to what it holds. */
static bool unpack(struct reader *reader, const uint8_t *bytes, size_t size)
{
    struct stream *stream = &reader->unpacked;
    if (!reader->decompressor)
        reader->decompressor = ZSTD_createDStream();
    if (!reader->decompressor)
        die("out of memory");

    /* Delivering a record may reuse the memory in which this one lies. */
    void *copy = xmemdup(bytes, size);
    ZSTD_inBuffer input = {copy, size, 0};
    bool good = true;
    for (bool more = true; good && more;) {
        ZSTD_outBuffer output = {0};
        output.dst = store_room(stream->store, &output.size);
        good = !ZSTD_isError(ZSTD_decompressStream(reader->decompressor, &output, &input));
        store_filled(stream->store, output.pos);
        more = input.pos < input.size || output.pos == output.size;

        struct record record;
        enum record_status status;
        while ((status = record_read(stream->store, stream->position, &record)) == RECORD_READ)
            consume(reader, stream, &record);
        good = good && status == RECORD_ABSENT;
    }
    free(copy);
    return good;
}

static void end_unpacking(struct reader *reader)
{
    ZSTD_freeDStream(reader->decompressor);
    reader->decompressor = NULL;
    struct stream *stream = &reader->unpacked;
    if (store_has(stream->store, stream->position, 1))
        recording_damaged(reader->recording, xstrdup("its compressed data is cut off"));
    while (store_has(stream->store, stream->position, 1))
        stream->position++;
}
#else
static bool unpack(struct reader *reader, const uint8_t *bytes, size_t size)
{
    (void)bytes, (void)size;
    recording_fail(reader->recording,
                   xstrdup("it is compressed, and this unspool was built without libzstd; record "
                           "without -z, or install libzstd-dev and build again"));
    return false;
}

static void end_unpacking(struct reader *reader)
{
    (void)reader;
}
#endif

static bool consume_compressed(struct reader *reader, struct stream *stream,
                               const struct record *record)
{
    struct cursor body = record->body;
    uint64_t size = record->type == RECORD_COMPRESSED_PADDED ? take_u64(&body) : body.left;
    const uint8_t *bytes = take(&body, size, 1);
    if (!bytes || !unpack(reader, bytes, size))
        return false;
    reader->recording->size_done += record->size;
    stream->position += record->size;
    release(reader, stream);
    return true;
}

static void read_records(struct reader *reader, struct store *store, uint64_t start, uint64_t end)
{
    struct stream stream = {store, start, start};
    enum record_status status = RECORD_READ;
    while (stream.position < end && status == RECORD_READ && !reader->recording->error) {
        struct record record;
        status = record_read(store, stream.position, &record);
        if (status != RECORD_READ)
            break;
        if (record.type != RECORD_COMPRESSED && record.type != RECORD_COMPRESSED_PADDED)
            consume(reader, &stream, &record);
        else if (!consume_compressed(reader, &stream, &record))
            status = RECORD_DAMAGED;
    }

    bool ends_here = end == UINT64_MAX && store_has(store, stream.position, 0) &&
                     !store_has(store, stream.position, 1);
    if (status == RECORD_DAMAGED)
        recording_damaged(reader->recording,
                          xformat("it is damaged at byte %" PRIu64, stream.position));
    else if (stream.position != end && !ends_here)
        recording_damaged(reader->recording,
                          xformat("it is cut off at byte %" PRIu64, stream.position));
    end_unpacking(reader);
}

static struct store *add_file(struct reader *reader, int fd)
{
    struct store *store = store_open(fd);
    reader->files = xreserve(reader->files, &reader->file_capacity, reader->file_count + 1,
                             sizeof(struct store *));
    reader->files[reader->file_count++] = store;
    reader->recording->size += store_file_size(store);
    return store;
}

static void read_main_file(struct reader *reader, int fd)
{
    uint64_t start, end;
    struct store *store = add_file(reader, fd);
    recording_read_header(reader->recording, store, &start, &end);
    if (!reader->recording->error)
        read_records(reader, store, start, end);
}

/* "data" has the header, and data.0, data.1... have bare records. */
static void read_directory(struct reader *reader, int directory)
{
    struct recording *recording = reader->recording;
    int fd = openat(directory, "data", O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        recording_fail(recording, xformat("it is a directory, and its 'data' cannot be opened: %s; "
                                          "name the file that 'perf record' wrote",
                                          strerror(errno)));
        return;
    }
    recording->is_directory = true;
    read_main_file(reader, fd);
    for (unsigned number = 0; fd >= 0 && !recording->error; number++) {
        char *name = xformat("data.%u", number);
        fd = openat(directory, name, O_RDONLY | O_CLOEXEC);
        if (fd >= 0)
            read_records(reader, add_file(reader, fd), 0, UINT64_MAX);
        else if (errno != ENOENT)
            recording_damaged(recording, xformat("%s cannot be opened: %s", name, strerror(errno)));
        free(name);
    }
}

void recording_read(struct recording *recording, int fd, record_handler *handle, void *arg)
{
    struct reader reader = {
        .recording = recording,
        .handle = handle,
        .arg = arg,
        .sorter = {.events = &recording->events, .deliver = deliver, .arg = &reader},
        .unpacked = {.store = store_open(-1)},
    };
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISDIR(status.st_mode)) {
        read_directory(&reader, fd);
        close(fd);
    } else {
        read_main_file(&reader, fd);
        if (recording->is_directory)
            recording_fail(recording, xstrdup("it is one part of a 'perf record --threads' "
                                              "recording; name the directory that holds it"));
    }
    sorter_finish(&reader.sorter);

    for (size_t i = 0; i < reader.file_count; i++)
        store_close(reader.files[i]);
    free(reader.files);
    store_close(reader.unpacked.store);
}

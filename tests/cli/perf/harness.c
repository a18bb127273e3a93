#include "harness.h"
#include "cli/alloc.h"
#include "config.h"

#include <ftw.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef HAVE_ZSTD
#include <zstd.h>
#endif

struct feeder {
    struct bytes bytes;
    int fd;
};

/* In pieces of an odd size, so that records straddle reads. */
static void *feed(void *arg)
{
    const struct feeder *feeder = arg;
    ssize_t count = 0;
    for (size_t done = 0; done < feeder->bytes.size && count >= 0; done += count) {
        size_t left = feeder->bytes.size - done;
        count = write(feeder->fd, feeder->bytes.data + done, left < 50021 ? left : 50021);
    }
    close(feeder->fd);
    return NULL;
}

struct replay *replay_bytes(struct bytes bytes, enum channel channel, const char *symfs)
{
    scratch_directory();
    if (channel == FROM_FILE) {
        int fd = memfd_create("recording", 0);
        assert_int_equal(write(fd, bytes.data, bytes.size), bytes.size);
        return replay_recording(fd, symfs, NULL, 0);
    }
    int ends[2];
    signal(SIGPIPE, SIG_IGN);
    assert_int_equal(pipe(ends), 0);
    struct feeder feeder = {bytes, ends[1]};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, feed, &feeder), 0);
    struct replay *replay = replay_recording(ends[0], symfs, NULL, 0);
    pthread_join(thread, NULL);
    return replay;
}

struct replay *replay_every_way(struct builder *builder, const char *symfs)
{
    struct replay *result = NULL;
    for (enum layout layout = LAYOUT_FILE; layout <= LAYOUT_PIPE; layout++) {
        struct bytes bytes = builder_output(builder, layout);
        for (enum channel channel = FROM_FILE; channel <= FROM_PIPE; channel++) {
            struct replay *replay = replay_bytes(bytes, channel, symfs);
            assert_null(replay->recording.damage);
            if (result) {
                char *text = folded_text(&replay->profile);
                assert_int_equal(!result->recording.error, !replay->recording.error);
                expect_folded(result, text);
                free(text);
            }
            result = replay;
        }
        free(bytes.data);
    }
    builder_free(builder);
    return result;
}

void expect_folded(struct replay *replay, const char *expected)
{
    char *text = folded_text(&replay->profile);
    assert_string_equal(text, expected);
    free(text);
    replay_free(replay);
}

void expect_built(struct builder *builder, const char *expected)
{
    expect_folded(replay_every_way(builder, NULL), expected);
}

void compress_records(struct builder *builder, size_t piece, bool padded)
{
#ifdef HAVE_ZSTD
    size_t size = ZSTD_compressBound(builder->records.size);
    uint8_t *packed = xcalloc(size, 1);
    size = ZSTD_compress(packed, size, builder->records.data, builder->records.size, 1);
    builder->records.size = 0;
    for (size_t done = 0; done < size; done += piece) {
        uint64_t part = size - done < piece ? size - done : piece;
        struct bytes body = {0};
        bytes_add(&body, &part, padded ? sizeof part : 0);
        bytes_add(&body, packed + done, part);
        bytes_add(&body, NULL, padded ? -part % 8 : 0);
        add_record(builder, padded ? 83 : 81, 0, body.data, body.size);
        free(body.data);
    }
    free(packed);
#else
    (void)piece, (void)padded;
    builder_free(builder);
    print_message("built without libzstd\n");
    skip();
#endif
}

static char scratch[4096];

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static void remove_scratch(void)
{
    nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_directory(void)
{
    if (!*scratch) {
        const char *parent = getenv("TMPDIR");
        snprintf(scratch, sizeof scratch, "%s/unspool-test.XXXXXX", parent ? parent : "/tmp");
        assert_non_null(mkdtemp(scratch));
        atexit(remove_scratch);
        setenv("HOME", scratch, 1);
        unsetenv("PERF_BUILDID_DIR");
    }
    return scratch;
}

void write_scratch_file(const char *name, const void *data, size_t size)
{
    char *path = xformat("%s/%s", scratch_directory(), name);
    for (char *slash = path + strlen(scratch); (slash = strchr(slash + 1, '/')) != NULL;) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    assert_int_equal(fwrite(data, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
    free(path);
}

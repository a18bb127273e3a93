#include "cli/perf/store.h"
#include "cli/alloc.h"
#include "common/compiler.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CACHE_LINE = 64 };
enum { RING_SIZE = 8 << 20, BLOCK = 1 << 16, LEAST_READ = 4096, MAPPED_BUDGET = 16 << 20 };

struct store {
    int file; /* the regular file, or the temporary one once it is needed */
    int pipe; /* where more bytes come from, or -1 */
    bool regular;
    uint64_t size, released;

    uint8_t *map;   /* a regular file's bytes, if it can be mapped */
    size_t touched; /* bytes of `map` read since its pages were last given back */

    uint8_t *ring;       /* the newest bytes of a stream that is no regular file */
    uint64_t ring_start; /* older bytes are in `file` */

    uint8_t copy[STORE_LARGEST_GET]; /* of bytes that are not in memory in one piece */
    uint64_t copy_start, copy_end;
};

struct store *store_open(int fd)
{
    struct store *store = xcalloc(1, sizeof *store);
    struct stat status;
    store->file = store->pipe = -1;
    if (fd < 0 || fstat(fd, &status) != 0 || !S_ISREG(status.st_mode)) {
        store->pipe = fd;
        return store;
    }
    store->regular = true;
    store->file = fd;
    store->size = store->ring_start = status.st_size;
    void *map = mmap(NULL, store->size, PROT_READ, MAP_PRIVATE, fd, 0);
    store->map = map == MAP_FAILED ? NULL : map;
    return store;
}

void store_close(struct store *store)
{
    if (store->map)
        munmap(store->map, store->size);
    if (store->file >= 0)
        close(store->file);
    if (store->pipe >= 0)
        close(store->pipe);
    free(store->ring);
    free(store);
}

uint64_t store_file_size(const struct store *store)
{
    return store->regular ? store->size : 0;
}

static const char *temporary_directory(void)
{
    const char *directory = getenv("TMPDIR");
    return directory && *directory ? directory : "/tmp";
}

static _Noreturn void die_of_temporary_file(void)
{
    die("cannot keep records in %s until they are in order: %s; set TMPDIR to a folder with room",
        temporary_directory(), strerror(errno));
}

static void save_oldest_block(struct store *store)
{
    if (store->file < 0) {
        char *path = xformat("%s/unspool-XXXXXX", temporary_directory());
        store->file = mkostemp(path, O_CLOEXEC);
        if (store->file < 0)
            die_of_temporary_file();
        unlink(path);
        free(path);
    }
    for (size_t done = 0; done < BLOCK;) {
        uint64_t position = store->ring_start + done;
        ssize_t count =
            pwrite(store->file, store->ring + position % RING_SIZE, BLOCK - done, (off_t)position);
        if (count < 0)
            die_of_temporary_file();
        done += count;
    }
}

uint8_t *store_room(struct store *store, size_t *size)
{
    if (!store->ring)
        store->ring = xrealloc(NULL, RING_SIZE, 1);
    if (store->size - store->ring_start == RING_SIZE) {
        if (store->ring_start >= store->released)
            save_oldest_block(store);
        store->ring_start += BLOCK;
    }
    *size = BLOCK - store->size % BLOCK;
    return store->ring + store->size % RING_SIZE;
}

void store_filled(struct store *store, size_t size)
{
    store->size += size;
}

static void read_pipe(struct store *store)
{
    size_t size;
    uint8_t *room = store_room(store, &size);
    ssize_t count = read(store->pipe, room, size);
    if (count < 0 && errno != EINTR)
        die("cannot read the recording: %s", strerror(errno));
    if (count > 0)
        store_filled(store, count);
    if (count == 0) {
        close(store->pipe);
        store->pipe = -1;
    }
}

bool store_has(struct store *store, uint64_t position, uint64_t size)
{
    uint64_t end;
    if (__builtin_add_overflow(position, size, &end))
        return false;
    while (end > store->size && store->pipe >= 0)
        read_pipe(store);
    return end <= store->size;
}

static uint8_t *gather(const struct store *store, uint64_t position, size_t size, uint8_t *copy)
{
    for (size_t done = 0, part; done < size; done += part, position += part) {
        bool in_ring = position >= store->ring_start;
        uint64_t limit = in_ring ? RING_SIZE - position % RING_SIZE : store->ring_start - position;
        part = size - done < limit ? size - done : limit;
        if (in_ring) {
            memcpy(copy + done, store->ring + position % RING_SIZE, part);
            continue;
        }
        ssize_t count = pread(store->file, copy + done, part, (off_t)position);
        if (count <= 0)
            die("cannot read the recording: %s", count ? strerror(errno) : "it has shrunk");
        part = count;
    }
    return copy;
}

const uint8_t *store_get(struct store *store, uint64_t position, size_t size)
{
    if (!store_has(store, position, size))
        return NULL;
    if (store->map) {
        store->touched += size;
        if (store->touched > MAPPED_BUDGET) {
            madvise(store->map + store->released, store->size - store->released, MADV_DONTNEED);
            store->touched = 0;
        }
        return store->map + position;
    }
    if (position >= store->ring_start && position % RING_SIZE + size <= RING_SIZE)
        return store->ring + position % RING_SIZE;
    if (position < store->copy_start || position + size > store->copy_end) {
        /* What follows is likely to be asked for next. */
        if (size < LEAST_READ && store->size - position >= LEAST_READ)
            size = LEAST_READ;
        gather(store, position, size, store->copy);
        store->copy_start = position;
        store->copy_end = position + size;
    }
    return store->copy + (position - store->copy_start);
}

void store_prefetch(const struct store *store, uint64_t position, size_t size)
{
    for (size_t at = 0; store->map && at < size && position + at < store->size; at += CACHE_LINE)
        __builtin_prefetch(store->map + position + at, 0, 2);
}

uint8_t *store_copy(struct store *store, uint64_t position, size_t size)
{
    if (!store_has(store, position, size))
        return NULL;
    return gather(store, position, size, xrealloc(NULL, size, 1));
}

void store_release(struct store *store, uint64_t position)
{
    position = MIN(position, store->size);
    position -= position % BLOCK;
    if (position <= store->released)
        return;
    /* If either call fails, the space comes back when the command ends. */
    if (store->map)
        madvise(store->map + store->released, position - store->released, MADV_DONTNEED);
    else if (!store->regular && store->file >= 0)
        fallocate(store->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)store->released,
                  (off_t)(position - store->released));
    store->released = position;
}

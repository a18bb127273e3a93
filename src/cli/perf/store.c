#include "cli/perf/store.h"
#include "cli/alloc.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct block {
    uint8_t *bytes;
    uint64_t number;
    bool unsaved;
};

struct store {
    int file; /* the regular file, or the temporary one once it is needed */
    int pipe; /* where more bytes come from, or -1 */
    bool temporary;
    uint64_t size, released;
    uint8_t joined[STORE_BLOCK]; /* for bytes that straddle two blocks */
    size_t block_count;
    struct block blocks[]; /* block n can only be at n % block_count */
};

struct store *store_open(int fd, size_t blocks)
{
    struct store *store = xcalloc(1, sizeof *store + blocks * sizeof *store->blocks);
    struct stat status;
    store->temporary = fd < 0 || fstat(fd, &status) != 0 || !S_ISREG(status.st_mode);
    store->file = store->temporary ? -1 : fd;
    store->pipe = store->temporary ? fd : -1;
    store->size = store->temporary ? 0 : status.st_size;
    store->block_count = blocks;
    return store;
}

void store_close(struct store *store)
{
    for (size_t i = 0; i < store->block_count; i++)
        free(store->blocks[i].bytes);
    if (store->file >= 0)
        close(store->file);
    if (store->pipe >= 0)
        close(store->pipe);
    free(store);
}

uint64_t store_file_size(const struct store *store)
{
    return store->temporary ? 0 : store->size;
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

static void save(struct store *store, const struct block *block)
{
    if (store->file < 0) {
        char *path = xformat("%s/unspool-XXXXXX", temporary_directory());
        store->file = mkostemp(path, O_CLOEXEC);
        if (store->file < 0)
            die_of_temporary_file();
        unlink(path);
        free(path);
    }
    for (size_t done = 0; done < STORE_BLOCK;) {
        ssize_t count = pwrite(store->file, block->bytes + done, STORE_BLOCK - done,
                               (off_t)(block->number * STORE_BLOCK + done));
        if (count < 0)
            die_of_temporary_file();
        done += count;
    }
}

static void load(const struct store *store, const struct block *block)
{
    uint64_t start = block->number * STORE_BLOCK;
    for (size_t done = 0; done < STORE_BLOCK && start + done < store->size;) {
        ssize_t count =
            pread(store->file, block->bytes + done, STORE_BLOCK - done, (off_t)(start + done));
        if (count <= 0)
            die("cannot read the recording: %s",
                count ? strerror(errno) : "it shrank while it was being read");
        done += count;
    }
}

static struct block *block_at(struct store *store, uint64_t position)
{
    uint64_t number = position / STORE_BLOCK;
    struct block *block = &store->blocks[number % store->block_count];
    if (block->bytes && block->number == number)
        return block;
    if (!block->bytes)
        block->bytes = xcalloc(1, STORE_BLOCK);
    else if (block->unsaved && block->number >= store->released / STORE_BLOCK)
        save(store, block);
    block->number = number;
    block->unsaved = false;
    load(store, block);
    return block;
}

uint8_t *store_room(struct store *store, size_t *size)
{
    struct block *block = block_at(store, store->size);
    block->unsaved = true;
    *size = STORE_BLOCK - store->size % STORE_BLOCK;
    return block->bytes + store->size % STORE_BLOCK;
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

static uint8_t *gather(struct store *store, uint64_t position, size_t size, uint8_t *copy)
{
    for (size_t done = 0, part; done < size; done += part) {
        size_t offset = (position + done) % STORE_BLOCK;
        part = size - done < STORE_BLOCK - offset ? size - done : STORE_BLOCK - offset;
        memcpy(copy + done, block_at(store, position + done)->bytes + offset, part);
    }
    return copy;
}

const uint8_t *store_get(struct store *store, uint64_t position, size_t size)
{
    if (!store_has(store, position, size))
        return NULL;
    if (position % STORE_BLOCK + size <= STORE_BLOCK)
        return block_at(store, position)->bytes + position % STORE_BLOCK;
    return gather(store, position, size, store->joined);
}

uint8_t *store_copy(struct store *store, uint64_t position, size_t size)
{
    if (!store_has(store, position, size))
        return NULL;
    return gather(store, position, size, xrealloc(NULL, size, 1));
}

void store_release(struct store *store, uint64_t position)
{
    position = position < store->size ? position : store->size;
    position -= position % STORE_BLOCK;
    if (position <= store->released)
        return;
    /* If the file system cannot punch holes, the space comes back when the command ends. */
    if (store->temporary && store->file >= 0)
        fallocate(store->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)store->released,
                  (off_t)(position - store->released));
    store->released = position;
}

/* Opens the input as a core, and walks and names its threads. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <unspool.h>

enum { THREADS = 4, FRAMES = 32 };

static void walk(const unspool_space *space, const struct unspool_snapshot *snapshot)
{
    uint64_t ips[FRAMES];
    enum unspool_end end = 0;
    int count = unspool_space_unwind(space, snapshot, ips, NULL, FRAMES, &end);
    if (count < 1 || count > FRAMES || !end || end == UNSPOOL_END_INVALID)
        abort();
    for (int i = 0; i < count; i++) {
        struct unspool_location found;
        if (unspool_space_locate(space, ips[i], &found, sizeof found))
            continue;
        if (ips[i] - found.map_start >= found.map_size || (found.symbol && !found.module))
            abort();
        /* So that ASan checks them to their ends. */
        volatile size_t length =
            strlen(found.module ? found.module : "") + strlen(found.symbol ? found.symbol : "");
        (void)length;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char path[32];
    int fd = memfd_create("core", MFD_CLOEXEC);
    if (fd < 0 || write(fd, data, size) != (ssize_t)size)
        abort();
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);

    unspool_space *space;
    if (!unspool_space_open_core(path, &space)) {
        struct unspool_snapshot snapshot;
        for (int i = 0; i < THREADS && unspool_space_thread(space, i, &snapshot) >= 0; i++)
            walk(space, &snapshot);
        unspool_space_free(space);
    }
    close(fd);
    /* Nothing may outlive the space, or carry over to the next input. */
    unspool_set_memory_limit(unspool_set_memory_limit(0));
    if (unspool_stat(UNSPOOL_STAT_MODULE_BYTES))
        abort();
    return 0;
}

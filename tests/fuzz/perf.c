/* The perf.data reader, from bytes to the text of a profile. */
#include "cli/perf/replay.h"
#include "cli/profile/writer.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("recording", 0);
    if (fd < 0 || write(fd, data, size) != (ssize_t)size)
        abort();
    /* Nothing lies under a device, so no path in the input leads to a file of this machine. */
    unsetenv("PERF_BUILDID_DIR");
    struct replay *replay = replay_recording(fd, "/dev/null", NULL, size % 128);

    uint64_t explained = 0;
    for (int outcome = 0; outcome < OUTCOME_COUNT; outcome++)
        explained += replay->stacks.outcomes[outcome];
    if (explained != replay->profile.samples || (explained == 0 && !replay->recording.error))
        abort();

    FILE *sink = fopen("/dev/null", "w");
    if (!sink)
        abort();
    write_profile_fn *const writers[] = {write_folded, write_tree, write_svg, write_pprof};
    for (int i = 0; i < 4 && !replay->recording.error; i++)
        writers[i](sink, &replay->profile, i % 2 ? ORDER_CALLEE : ORDER_CALLER);
    fclose(sink);
    replay_free(replay);
    return 0;
}

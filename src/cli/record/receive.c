#include "cli/record/receive.h"
#include "cli/alloc.h"
#include "common/sys.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/shm.h>
#include <unistd.h>

enum { SPARE_LANES = 24 };

void receiver_open(struct receiver *receiver, int64_t period)
{
    long processors = sysconf(_SC_NPROCESSORS_ONLN);
    uint32_t lanes = SPARE_LANES + (processors > 0 ? (uint32_t)processors : 1);
    size_t size = sizeof(struct channel) + lanes * sizeof(struct lane);
    int id = shmget(IPC_PRIVATE, size, SHM_NORESERVE | 0600);
    struct channel *channel = id < 0 ? (void *)-1 : shmat(id, NULL, 0);
    int error = errno;
    /* The segment can still be attached, and goes away with its last user, however we end. */
    shmctl(id, IPC_RMID, NULL);
    if (channel == (void *)-1)
        die("cannot get %zu MiB of System V shared memory: %s; see kernel.shmmax and kernel.shmmni",
            size >> 20, strerror(error));

    channel->cookie = host_ticks();
    channel->period = period;
    channel->lane_count = lanes;
    *receiver = (struct receiver){channel, id, lanes, xcalloc(lanes, sizeof *receiver->writers),
                                  xcalloc(MAX_PACKET + 1, 1)};
    char *setting = xformat("%d:%" PRIu64, id, channel->cookie);
    setenv(CHANNEL_VARIABLE, setting, 1);
    free(setting);
}

/* A program with a stray pointer can write anything here, so nothing is taken on trust. */
static void drain_lane(struct receiver *receiver, struct lane *lane, receive_fn *receive, void *arg)
{
    uint64_t written = lane->written, read = lane->read;
    while (read != written) {
        const uint8_t *bytes = &lane->bytes[read % LANE_SIZE];
        uint32_t size;
        memcpy(&size, bytes, sizeof size);
        if (size < sizeof(struct packet) || size > MAX_PACKET || size > written - read ||
            written - read > LANE_SIZE) {
            receiver->channel->dropped++;
            lane->read = written;
            return;
        }
        memcpy(receiver->copy, bytes, size);
        receiver->copy->size = size;
        ((char *)receiver->copy)[size] = '\0';
        lane->read = read += size;
        receive(arg, receiver->copy);
    }
}

void receiver_drain(struct receiver *receiver, receive_fn *receive, void *arg)
{
    for (uint32_t i = 0; i < receiver->lane_count; i++) {
        struct lane *lane = &receiver->channel->lanes[i];
        int32_t writer = lane->writer;
        /* A thread that was killed while it wrote never gives its lane back. */
        if (writer > 0 && writer == receiver->writers[i] && kill(writer, 0) != 0 && errno == ESRCH)
            atomic_compare_exchange_strong(&lane->writer, &writer, 0);
        receiver->writers[i] = writer;
        drain_lane(receiver, lane, receive, arg);
    }
}

unsigned long receiver_stop(struct receiver *receiver)
{
    struct shmid_ds status;
    receiver->channel->closed = true;
    return shmctl(receiver->id, IPC_STAT, &status) == 0 ? status.shm_nattch - 1 : 0;
}

void receiver_free(struct receiver *receiver)
{
    shmdt(receiver->channel);
    free(receiver->writers);
    free(receiver->copy);
}

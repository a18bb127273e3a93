/* Writing messages to the channel, with no lock and no allocation. */
#include "sampler.h"

#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unspool.h>

static struct lane *claim_lane(pid_t tid)
{
    unsigned first = (unsigned)sched_getcpu();

    for (unsigned i = 0; i < channel->lane_count; i++) {
        struct lane *lane = &channel->lanes[(first + i) % channel->lane_count];
        int32_t nobody = 0;

        if (!atomic_compare_exchange_strong(&lane->writer, &nobody, tid))
            continue;
        if (lane->written - lane->read <= LANE_SIZE - MAX_MESSAGE)
            return lane;
        lane->writer = 0;
    }
    return NULL;
}

static struct message *next_message(struct lane *lane)
{
    return (struct message *)&lane->bytes[lane->written % LANE_SIZE];
}

static void publish(struct lane *lane, const struct message *message)
{
    lane->written += message->size;
    lane->writer = 0;
}

static bool is_described(const uint8_t *at, const uint8_t *end, uint64_t address)
{
    while (at < end) {
        const struct segment *segment = (const struct segment *)at;

        if (address - segment->start < segment->size)
            return true;
        at += segment->length;
    }
    return false;
}

void send_sample(const void *ucontext, uint32_t count)
{
    struct lane *lane = claim_lane(self.tid);

    if (!lane) {
        channel->dropped += count;
        return;
    }

    struct message *message = next_message(lane);
    void **ips = (void **)(message + 1);
    enum unspool_end end;
    int frames = unspool_trace(ucontext, 0, ips, lane->flags, MAX_FRAMES, &end);

    memcpy(ips + frames, lane->flags, frames);

    /* Only now is it certain which library these addresses belong to. */
    uint8_t *base = (uint8_t *)message;
    size_t first = segments_offset(frames), size = first;

    for (int i = 0; i < frames; i++) {
        uint64_t address = (uint64_t)ips[i] - !(lane->flags[i] & UNSPOOL_FRAME_EXACT);
        struct segment *segment = (struct segment *)(base + size);

        if (!is_described(base + first, base + size, address) &&
            segment_describe(address, segment, MAX_MESSAGE - size))
            size += segment->length;
    }
    *message = (struct message){size, MESSAGE_SAMPLE, self.pid, count, frames, end};
    publish(lane, message);
}

void send_name(enum message_kind kind, const char *name)
{
    struct lane *lane = claim_lane((pid_t)syscall(SYS_gettid));

    if (!lane)
        return;

    struct message *message = next_message(lane);
    size_t size = store_path((char *)(message + 1), MAX_MESSAGE - sizeof *message, name,
                             strchr(name, '/') != NULL);

    *message = (struct message){.size = sizeof *message + size, .kind = kind};
    publish(lane, message);
}

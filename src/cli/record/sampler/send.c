/* Writing packets to the channel, with no lock and no allocation. */
#include "common/site.h"
#include "sampler.h"

#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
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
        if (lane->written - lane->read <= LANE_SIZE - MAX_PACKET)
            return lane;
        lane->writer = 0;
    }
    return NULL;
}

static struct packet *next_packet(struct lane *lane)
{
    return (struct packet *)&lane->bytes[lane->written % LANE_SIZE];
}

static void publish(struct lane *lane, const struct packet *packet)
{
    lane->written += packet->size;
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

    struct packet *packet = next_packet(lane);
    void **ips = (void **)(packet + 1);
    enum unspool_end end;
    int frames = unspool_trace(ucontext, 0, ips, lane->flags, MAX_FRAMES, &end);

    memcpy(ips + frames, lane->flags, frames);

    /* Only now is it certain which library each frame's address belongs to. */
    uint8_t *base = (uint8_t *)packet;
    size_t first = segments_offset(frames), size = first;

    for (int i = 0; i < frames; i++) {
        uint64_t address = trace_site((const uint64_t *)ips, lane->flags, frames, i);
        struct segment *segment = (struct segment *)(base + size);

        if (!is_described(base + first, base + size, address) &&
            segment_at(address, segment, MAX_PACKET - size))
            size += segment->length;
    }
    *packet = (struct packet){.size = size,
                              .kind = PACKET_SAMPLE,
                              .pid = self.pid,
                              .count = count,
                              .frames = frames,
                              .end = end,
                              .account = self.account,
                              .pid_namespace = pid_namespace};
    packet->tid = self.tid;
    memcpy(packet->program, program_name, sizeof packet->program);
    if (channel->names_threads)
        prctl(PR_GET_NAME, packet->thread);
    publish(lane, packet);
}

void send_name(enum packet_kind kind, const char *name)
{
    struct lane *lane = claim_lane((pid_t)syscall(SYS_gettid));

    if (!lane)
        return;

    struct packet *packet = next_packet(lane);
    size_t size = store_path((char *)(packet + 1), MAX_PACKET - sizeof *packet, name,
                             strchr(name, '/') != NULL);

    *packet = (struct packet){.size = sizeof *packet + size, .kind = kind};
    publish(lane, packet);
}

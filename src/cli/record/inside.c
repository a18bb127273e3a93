#include "cli/record/inside.h"
#include "cli/alloc.h"
#include "cli/record/preload.h"
#include "cli/record/program.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void inside_warn(struct inside *inside, char *text)
{
    intern_add(&inside->warnings, text, strlen(text));
    free(text);
}

static void examine(struct inside *inside, const char *name, bool is_command)
{
    uint32_t known = inside->examined.count;
    if (intern_add(&inside->examined, name, strlen(name)) == known) {
        struct program program;
        program_examine(name, &program);
        if (program.remedy)
            inside_warn(inside, program_explain(&program));
        else if (program.foreign && !is_command)
            inside_warn(inside, xformat("%s %s, so it cannot load the sampler; " USE_OUTSIDE,
                                        program.path, program.obstacle));
        else if (program.is_for_outside)
            intern_add(&inside->outsiders, name, strlen(name));
    }
    inside->has_new_outsider |= intern_find(&inside->outsiders, name, strlen(name)) != NO_ID;
}

static void receive(void *arg, const struct packet *packet)
{
    struct inside *inside = arg;
    const char *name = (const char *)(packet + 1);
    if (packet->kind == PACKET_EXEC)
        examine(inside, name, false);
    else if (packet->kind == PACKET_SIGPROF && !program_is_for_outside(name))
        inside_warn(
            inside,
            xformat("%s takes SIGPROF for itself; if samples are missing, " USE_OUTSIDE, name));
    else if (packet->kind == PACKET_NESTED)
        inside_warn(inside,
                    xformat("the samples of %s went to another 'unspool record' inside this "
                            "one; to have them here too, " USE_OUTSIDE,
                            name));
    else if (packet->kind != PACKET_SIGPROF && !collector_add(inside->collector, packet))
        inside->damaged++;
}

void inside_start(struct inside *inside, const char *command, int64_t period)
{
    struct program program;
    program_examine(command, &program);
    char *sampler = find_sampler();
    if (!program.foreign)
        preload_library(sampler);
    free(sampler);
    receiver_open(&inside->receiver, period);
    examine(inside, command, true);
}

void inside_drain(struct inside *inside)
{
    receiver_drain(&inside->receiver, receive, inside);
}

/* The time that was still waiting for a thread's next sample goes to its last one. */
static void settle_accounts(struct inside *inside)
{
    struct channel *channel = inside->receiver.channel;
    for (uint32_t i = 0; i < ACCOUNT_COUNT && channel->untraced; i++) {
        uint32_t count = channel->accounts[i].untraced;
        if (count && !collector_repeat(inside->collector, i, count))
            channel->dropped += count;
    }
}

unsigned long inside_stop(struct inside *inside)
{
    unsigned long survivors = receiver_stop(&inside->receiver);
    inside_drain(inside);
    settle_accounts(inside);
    return survivors;
}

void inside_finish(struct inside *inside)
{
    const struct channel *channel = inside->receiver.channel;
    uint64_t dropped = channel->dropped + inside->damaged;
    for (uint32_t i = 0; i < inside->warnings.count; i++)
        warning("%s", (const char *)intern_key(&inside->warnings, i));
    if (dropped)
        warning("%" PRIu64 " samples were dropped: they came faster than they could be read, "
                "or the program overwrote them",
                dropped);
    if (channel->untimed)
        warning("%" PRIu64 " threads were refused a timer or a signal stack, and not sampled; "
                "raise 'ulimit -i' or 'ulimit -v', or " USE_OUTSIDE,
                (uint64_t)channel->untimed);
    if (channel->untraced)
        notice("stacks were dear to trace, so to keep to 1/%d of each thread's time, %" PRIu64
               " samples reuse another of that thread; totals hold, and leave out the "
               "sampler's own %.2f s",
               COST_RATIO, (uint64_t)channel->untraced, (double)channel->overhead / 1e9);
    receiver_free(&inside->receiver);
    intern_free(&inside->examined);
    intern_free(&inside->outsiders);
    intern_free(&inside->warnings);
}

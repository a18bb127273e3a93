/* The reading end of the channel that the sampler writes to. */
#pragma once
#include "cli/record/sampler/channel.h"

#include <stdbool.h>

struct receiver {
    struct channel *channel;
    int id;
    uint32_t lane_count;
    int32_t *writers; /* who held each lane at the last look */
    struct packet *copy;
};

/* Makes a channel, and names it in the environment. */
void receiver_open(struct receiver *receiver, int64_t period);

/* The packet is a private copy, with a valid size and a zero byte after it. */
typedef void receive_fn(void *arg, const struct packet *packet);

/* Hands over what has arrived. */
void receiver_drain(struct receiver *receiver, receive_fn *receive, void *arg);

/* Tells the samplers to stop, and returns how many processes still have one. */
unsigned long receiver_stop(struct receiver *receiver);

void receiver_free(struct receiver *receiver);

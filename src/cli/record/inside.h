/* Sampling from inside: the preloaded library's samples, and what it reports of the programs. */
#pragma once
#include "cli/record/collect.h"
#include "cli/record/receive.h"

/* Set the first field, and zero the rest. */
struct inside {
    struct collector *collector;
    struct receiver receiver;
    uint64_t damaged;
    struct intern examined, outsiders; /* names of programs: all, and those for the other sampler */
    bool has_new_outsider;             /* for the reader to clear */
    /* Warnings wait until the end, to keep out of the command's own output. */
    struct intern warnings;
};

/* Prepares the environment for a command that is forked next. */
void inside_start(struct inside *inside, const char *command, int64_t period);

void inside_drain(struct inside *inside);

/* Ends the sampling, and returns how many processes still have the library. */
unsigned long inside_stop(struct inside *inside);

/* Takes over the text. */
void inside_warn(struct inside *inside, char *text);

/* Prints the warnings, and frees everything. */
void inside_finish(struct inside *inside);

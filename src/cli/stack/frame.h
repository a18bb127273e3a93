/* What is known of one frame of a thread. */
#pragma once
#include "cli/profile/symlist.h"
#include "cli/stack/threads.h"

#include <stdbool.h>

struct function {
    char *name, *file; /* null if unknown; the name is demangled */
    uint32_t line;
};

struct frame {
    uint64_t address;
    uint8_t flags;
    /* Offsets are those of the frame's own address, as a debugger shows them. */
    struct unspool_location location;
    char *name;               /* the symbol, demangled; or null */
    struct function *inlined; /* from the innermost */
    size_t inlined_count, inlined_capacity;
    struct function holder;
};

struct namer {
    const unspool_space *space;
    struct symlist perf_map;
    bool wants_lines;
};

/* Fetches the debug information that the threads' frames lack, if a server is set. */
void namer_fetch(const struct namer *namer, const struct threads *threads);

struct frame frame_of(const struct namer *namer, const struct thread *thread, int index);
void frame_free(struct frame *frame);

#include "cli/stack/frame.h"
#include "cli/alloc.h"
#include "cli/profile/debuginfo.h"
#include "cli/profile/demangle.h"
#include "common/site.h"

#include <stdlib.h>

static void probe_thread(const struct namer *namer, const struct thread *thread)
{
    for (int i = 0; i < thread->count; i++) {
        struct unspool_location location;
        uint64_t site = trace_site(thread->ips, thread->flags, thread->count, i);
        unspool_space_locate(namer->space, site, &location, sizeof location);
        if (namer->wants_lines || !location.symbol)
            debuginfo_probe(namer->space, site);
    }
}

void namer_fetch(const struct namer *namer, const struct threads *threads)
{
    for (bool goes_on = debuginfo_may_fetch(); goes_on; goes_on = debuginfo_fetch())
        for (size_t i = 0; i < threads->count; i++)
            probe_thread(namer, &threads->list[i]);
}

static int take_source(void *arg, const struct unspool_source *source)
{
    struct frame *frame = arg;
    struct function *function = &frame->holder;
    if (source->is_inlined) {
        frame->inlined = xreserve(frame->inlined, &frame->inlined_capacity,
                                  frame->inlined_count + 1, sizeof *frame->inlined);
        function = &frame->inlined[frame->inlined_count++];
    }
    /* Without inlined functions, the symbol says all. */
    *function =
        (struct function){source->name && frame->inlined_count ? demangle(source->name) : NULL,
                          source->file ? xstrdup(source->file) : NULL, source->line};
    return 0;
}

struct frame frame_of(const struct namer *namer, const struct thread *thread, int index)
{
    struct frame frame = {.address = thread->ips[index], .flags = thread->flags[index]};
    struct unspool_location *location = &frame.location;
    uint64_t site = trace_site(thread->ips, thread->flags, thread->count, index);
    if (namer->wants_lines)
        unspool_space_lookup(namer->space, site, take_source, &frame);
    unspool_space_locate(namer->space, site, location, sizeof *location);
    if (!location->symbol) {
        uint64_t start = 0;
        location->symbol = symlist_name(&namer->perf_map, site, &start);
        location->symbol_offset = site - start;
    }
    location->elf_address += frame.address - site;
    location->symbol_offset += frame.address - site;
    frame.name = location->symbol ? demangle(location->symbol) : NULL;
    return frame;
}

void frame_free(struct frame *frame)
{
    for (size_t i = 0; i < frame->inlined_count; i++) {
        free(frame->inlined[i].name);
        free(frame->inlined[i].file);
    }
    free(frame->inlined);
    free(frame->holder.name);
    free(frame->holder.file);
    free(frame->name);
}

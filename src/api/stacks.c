/* The calls of unspool.h that turn a stack id into frames and names. */
#include "ids/stacks.h"

#include <errno.h>
#include <link.h>

#include "common/checkers.h"
#include "common/site.h"
#include "image/decompressors.h"
#include "lines/lines.h"

int unspool_stack_frames(int32_t id, void **ips, uint8_t *flags, int max, enum unspool_end *end)
{
    const struct stack *stack = usp_stack_by_id(id);
    if (!stack || max < 0)
        return -EINVAL;
    MUTE_SANITIZERS();
    int stored = MIN(max, stack->count);
    for (int i = 0; ips && i < stored; i++)
        ips[i] = (void *)stack->ips[i];
    for (int i = 0; flags && i < stored; i++)
        flags[i] = stack->has_flags ? stack_flags(stack)[i] : 0;
    if (end)
        *end = stack->end;
    note_result(ips, stored * sizeof *ips);
    note_result(flags, stored);
    note_result(end, sizeof *end);
    return stack->count;
}

static int check_stamp(const struct segment *segment)
{
    struct file_stamp stamp;
    if (segment->build_id.size)
        return 0;
    int error = usp_image_file_stamp(segment->path, &stamp);
    return error || file_stamp_equal(&stamp, &segment->stamp) ? error : -ESTALE;
}

/* A space that maps the segment's own file, and holds on to it from now on. */
static int open_space(struct segment *segment)
{
    MUTE_SANITIZERS();
    unspool_space *space = NULL;
    int error = segment->space ? 0 : unspool_space_new(&space);
    if (!space)
        return error;
    error = unspool_space_map_file(space, segment->start, segment->size, segment->file_offset,
                                   segment->path, segment->build_id.bytes, segment->build_id.size);
    if (error || (error = check_stamp(segment)) ||
        !atomic_compare_exchange_strong(&segment->space, &(unspool_space *){NULL}, space))
        unspool_space_free(space);
    return error;
}

/* The loader unmaps nothing while this runs. */
static int ask_if_loaded(struct dl_phdr_info *info, size_t size, void *segment)
{
    (void)info, (void)size;
    return usp_segment_is_loaded(segment) ? 1 : -1;
}

static bool is_loaded(struct segment *segment)
{
    MUTE_SANITIZERS();
    return dl_iterate_phdr(ask_if_loaded, segment) > 0;
}

static int look_up_in(struct segment *segment, uint64_t site, unspool_source_fn *visit, void *arg)
{
    int error = open_space(segment);
    if (!error)
        return unspool_space_lookup(segment->space, site, visit, arg);

    /* A file that has been deleted or replaced can still be had from the process. */
    unspool_space *self = NULL;
    int count = -1;
    if (is_loaded(segment) && !unspool_space_open_pid(sys_getpid(), &self) && is_loaded(segment))
        count = unspool_space_lookup(self, site, visit, arg);
    unspool_space_free(self);
    if (count >= 0)
        return count;

    struct unspool_source source = {.module = segment->path,
                                    .elf_address = site - segment->bias,
                                    .build_id =
                                        segment->build_id.size ? segment->build_id.bytes : NULL,
                                    .build_id_size = segment->build_id.size};
    return usp_lines_report((struct place){.error = error}, NULL, &source, visit, arg);
}

int unspool_stack_lookup(int32_t id, int frame, unspool_source_fn *visit, void *arg)
{
    const struct stack *stack = usp_stack_by_id(id);
    if (!stack || frame < 0 || frame >= stack->count || !visit)
        return -EINVAL;
    uint64_t site = trace_site(stack->ips, stack_flags(stack), stack->count, frame);
    segment_t found = stack_segment(stack, frame);
    if (found == SEGMENT_NONE)
        return -ENOENT;
    if (found != SEGMENT_PERMANENT)
        return look_up_in(store_at(found), site, visit, arg);
    for (int lack = UNSPOOL_ENOZLIB; lack <= UNSPOOL_ENOLZMA; lack++)
        usp_decompressor_load(-lack);
    return unspool_lookup((const void *)site, visit, arg);
}

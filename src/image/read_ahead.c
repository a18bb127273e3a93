#include "image/read_ahead.h"

static size_t read_through_blocks(void *arg, uint64_t position, void *buffer, size_t size)
{
    struct read_ahead *ahead = arg;
    const struct elf_file *source = ahead->source;
    uint64_t start = position - position % READ_AHEAD_BYTES;
    if (size > start + READ_AHEAD_BYTES - position)
        return source->read(source->arg, position, buffer, size);

    if (!span_holds(ahead->blocks[ahead->newest], position, size))
        ahead->newest ^= 1;
    struct span *block = &ahead->blocks[ahead->newest];
    if (!span_holds(*block, position, size)) {
        uint8_t *bytes = ahead->bytes[ahead->newest];
        size_t wanted = MIN(READ_AHEAD_BYTES, source->size - start);
        *block = (struct span){bytes, source->read(source->arg, start, bytes, wanted), start};
        /* A core may hold only part of a block. */
        if (block->size > wanted || !span_holds(*block, position, size)) {
            block->size = 0;
            return source->read(source->arg, position, buffer, size);
        }
    }
    memcpy(buffer, block->data + (position - start), size);
    return size;
}

void usp_read_ahead_start(struct read_ahead *ahead, const struct elf_file *source)
{
    ahead->elf = *source;
    ahead->source = source;
    ahead->newest = 0;
    ahead->blocks[0] = ahead->blocks[1] = (struct span){0};
    if (source->read) {
        ahead->elf.read = read_through_blocks;
        ahead->elf.arg = ahead;
    }
}

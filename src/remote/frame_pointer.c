#include "remote/frame_pointer.h"

#include <stdlib.h>

#include "remote/snapshot.h"

/* Frames without a frame pointer, below one that has it, are as a rule the C library's wrappers. */
enum { CODE_BYTES = 16 << 10, STACK_BYTES = 16 << 10, FRAMES_MAX = 32 };

/* The stack pointer of the last frame lies just above the word that holds its address. An older
 * copy of that word may lie lower, but a walk through the stack up to there gets less far. */
static bool find_sp(const struct unspool_space *space, struct snapshot snapshot, uint64_t *stack,
                    uint64_t address, int count, uint64_t *sp)
{
    struct unspool_space blind = *space;
    uint64_t ips[FRAMES_MAX];
    size_t size = memory_read(&space->target, *sp, stack, STACK_BYTES);
    blind.reader = (struct memory){0};
    snapshot.stack = stack;
    snapshot.stack_address = *sp;
    for (size_t i = 0; i < size / sizeof *stack; i++) {
        snapshot.stack_size = (i + 1) * sizeof *stack;
        if (stack[i] == address &&
            usp_remote_unwind(&blind, &snapshot, ips, NULL, count, NULL) == count) {
            *sp += snapshot.stack_size;
            return true;
        }
    }
    return false;
}

bool usp_frame_pointer_infer(const struct unspool_space *space, struct unspool_state *registers,
                             const uint64_t *ips, int count)
{
    const struct arch *arch = space->arch;
    if (!arch->fp_distance || count < 1 || count > FRAMES_MAX)
        return false;
    uint64_t address = ips[count - 1], sp = registers->regs[arch->sp], distance = 0;
    const struct mapping *mapping = mappings_find(&space->mappings, address - 1);
    void *buffer = mapping ? malloc(MAX(CODE_BYTES, STACK_BYTES)) : NULL;
    if (!buffer)
        return false;
    size_t size = MIN(address - mapping->start, CODE_BYTES);
    bool is_found =
        memory_read(&space->target, address - size, buffer, size) == size &&
        arch->fp_distance((struct span){buffer, size, 0}, &distance) &&
        (count == 1 || find_sp(space, SNAPSHOT_OF(registers), buffer, address, count, &sp));
    free(buffer);
    if (is_found) {
        registers->regs[arch->fp] = sp + distance;
        registers->known |= UINT64_C(1) << arch->fp;
    }
    return is_found;
}

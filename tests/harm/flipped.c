/* The high bits of a return address are damaged after traces have passed it. The walk must end
 * there. Built with frame pointers and without. */
#include "harm.h"

enum { ROUNDS = 6, FIRST_BIT = 47, DEPTH = 12 };

static FRAME void damage_each_frame(void)
{
    void *ips[FRAMES_MAX];
    volatile uintptr_t *slot = (uintptr_t *)__builtin_dwarf_cfa() - 1;
    for (int frame = 1, count = 2; frame < count; frame++, slot++) {
        for (uintptr_t step = 0; step < 7 * (64 - FIRST_BIT - 2); step++) {
            uintptr_t bits = (step % 7 + 1) << (FIRST_BIT + step / 7);
            for (volatile int round = 0; round <= ROUNDS; round++) {
                enum unspool_end end;
                int found = unspool_trace(NULL, 0, ips, NULL, FRAMES_MAX, &end);
                if (round == ROUNDS) {
                    must(found == frame + 1 && end == UNSPOOL_END_BAD_ADDRESS);
                } else {
                    must(end == UNSPOOL_END_ROOT);
                    count = found;
                    while (*slot != (uintptr_t)ips[frame])
                        slot++;
                }
                *slot ^= round >= ROUNDS - 1 ? bits : 0;
            }
        }
    }
}

static FRAME void descend(int levels)
{
    if (levels)
        descend(levels - 1);
    else
        damage_each_frame();
    __asm__ volatile("" ::: "memory");
}

static void *body(void *unused)
{
    descend(DEPTH);
    return unused;
}

int main(void)
{
    return pthread_join(start_thread(body, NULL), NULL);
}

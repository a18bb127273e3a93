/* A word that wrong CFI takes for a return address is no frame, so `skip` must not count it. */
#include <stdio.h>

#include <unspool.h>

#include "support/shadow.h"

enum { FRAMES = 64, DEPTH = 20, ROUNDS = 4 };

/* Calls `next`, after two pushes that its CFI misses. */
void misled(void (*next)(int), int depth);
__asm__(".pushsection .text\n"
        "misled: .cfi_startproc\n"
        "push $1; .cfi_adjust_cfa_offset 8\n"
        "push $1; push $1; mov %rdi, %rax; mov %esi, %edi; call *%rax; add $16, %rsp\n"
        "pop %rax; .cfi_adjust_cfa_offset -8; ret\n"
        ".cfi_endproc\n"
        ".popsection");

static void *caller_of_start;
static int faults;

/* Frames 0 to `depth` are of `descend`; then come `misled`, `start` and its caller. */
static int depth_asked;

static FRAME void descend(int depth)
{
    if (depth)
        descend(depth - 1);
    for (volatile int round = 0; !depth && round < ROUNDS; round++) {
        for (volatile int skip = 0; skip <= depth_asked + 3; skip++) {
            void *ips[FRAMES];
            uint8_t flags[FRAMES];
            enum unspool_end end;
            int count = unspool_trace(NULL, skip, ips, flags, FRAMES, &end);
            int at = depth_asked + 3 - skip;
            if (end == UNSPOOL_END_ROOT && count > at && ips[at] == caller_of_start &&
                (!at || flags[at - 1] == UNSPOOL_FRAME_GUESSED))
                continue;
            printf("depth %d, skip %d: %d frames, %s\n", depth_asked, skip, count,
                   unspool_end_text(end));
            faults++;
        }
    }
    __asm__ volatile("");
}

static FRAME void start(int depth)
{
    caller_of_start = __builtin_return_address(0);
    misled(descend, depth_asked = depth);
    __asm__ volatile("");
}

int main(void)
{
    start(0);
    start(DEPTH);
    return faults != 0;
}

/* A trace at every level of a recursion that outgrows a thread's memo, and then its large one. Each
 * differs from the last by a frame or a few, so the memo creeps up to its bounds. */
#include "harm.h"
#include "support/random.h"

enum { DEEPEST = 7000, ROOM = DEEPEST + 64 };

static void *ips[ROOM], *returns[DEEPEST + 1];
static int max, deepest, outer_frames, spacing;

static inline __attribute__((always_inline)) void check(int depth)
{
    int count = unspool_backtrace(ips, max);
    if (!depth)
        outer_frames = count;
    must(count == (depth + outer_frames < max ? depth + outer_frames : max));
    for (int i = 1; i < count && i <= depth + 1; i++)
        must(ips[i] == returns[depth + 1 - i]);
}

static FRAME void descend(int depth, bool may_turn_back)
{
    static uint64_t seed = 1;
    returns[depth] = __builtin_return_address(0);
    if (depth % spacing == 0)
        check(depth);
    if (may_turn_back && depth < deepest && spacing > 1 && random_next(&seed) % 4 == 0)
        descend(depth + 1, false);
    if (depth < deepest && (may_turn_back || random_next(&seed) % 4))
        descend(depth + 1, may_turn_back);
    if (spacing == 1)
        check(depth);
}

static void *run(void *unused)
{
    descend(0, true);
    return unused;
}

int main(void)
{
    static const int rooms[] = {32, 128, 170, 256, ROOM};
    for (size_t i = 0; i < sizeof rooms / sizeof *rooms; i++) {
        for (spacing = 1; spacing <= 3; spacing++) {
            max = rooms[i];
            deepest = max == ROOM ? DEEPEST : 600;
            pthread_join(start_thread(run, NULL), NULL);
        }
    }
    return 0;
}

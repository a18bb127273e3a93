/* A user's program, in C or C++: it traces and names its own stack. */
#include <stdio.h>
#include <unistd.h>
#include <unspool.h>

enum { MAX_FRAMES = 16 };

__attribute__((noinline)) static int print_stack(void)
{
    void *ips[MAX_FRAMES];
    enum unspool_end end;
    int count = unspool_trace(NULL, 0, ips, NULL, MAX_FRAMES, &end);

    unspool_space *space;
    if (count < 3 || end != UNSPOOL_END_ROOT || unspool_space_open_pid(getpid(), &space))
        return 1;
    for (int i = 0; i < count; i++) {
        struct unspool_location at;
        if (!unspool_space_locate(space, (uintptr_t)ips[i] - 1, &at, sizeof at) && at.symbol)
            printf("%s ", at.symbol);
    }
    unspool_space_free(space);
    return 0;
}

int main(void)
{
    int status = print_stack();
    puts("");
    return status;
}

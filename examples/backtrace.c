/* Prints its own stack, with names, from inside libc's qsort. No frame pointers are needed.
 *
 *     cc -O2 backtrace.c $(pkg-config --cflags --libs unspool)
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <unspool.h>

enum { MAX_FRAMES = 64 };

__attribute__((noinline)) static void print_backtrace(void)
{
    /* Tracing takes nanoseconds, needs no set-up, and is safe anywhere. */
    void *ips[MAX_FRAMES];
    enum unspool_end end;
    int count = unspool_trace(NULL, 0, ips, NULL, MAX_FRAMES, &end);

    /* Naming reads files and allocates, so it is a separate step, to be done later or elsewhere. */
    unspool_space *space;
    int error = unspool_space_open_pid(getpid(), &space);
    if (error) {
        fprintf(stderr, "cannot list this process's modules: %s\n", unspool_error_text(error));
        exit(1);
    }
    for (int i = 0; i < count; i++) {
        /* These are return addresses: the call is one byte back. */
        struct unspool_location at;
        printf("#%-2d %p", i, ips[i]);
        if (unspool_space_locate(space, (uintptr_t)ips[i] - 1, &at, sizeof at) == 0 && at.module) {
            const char *slash = strrchr(at.module, '/');
            if (at.symbol)
                printf(" %s+0x%" PRIx64, at.symbol, at.symbol_offset + 1);
            printf(" (%s+0x%" PRIx64 ")", slash ? slash + 1 : at.module, at.elf_address + 1);
        }
        putchar('\n');
    }
    printf("%d frames: %s\n", count, unspool_end_text(end));
    unspool_space_free(space);
}

static int compare(const void *left, const void *right)
{
    static int calls;
    if (calls++ == 0)
        print_backtrace();
    return *(const int *)left - *(const int *)right;
}

int main(void)
{
    int numbers[] = {3, 1, 4, 2};
    qsort(numbers, sizeof numbers / sizeof *numbers, sizeof *numbers, compare);
    return 0;
}

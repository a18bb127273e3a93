/* Prints its own stack, with inlined functions and source lines, from inside libc's qsort. No frame
 * pointers are needed. unspool_print(1, NULL) would do it in one call; this is the way to a format
 * of your own.
 *
 *     cc -O2 -g backtrace.c $(pkg-config --cflags --libs unspool)
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unspool.h>

enum { MAX_FRAMES = 64 };

struct frame {
    int number;
    void *ip;
};

static const char *last_part(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static int print_function(void *arg, const struct unspool_source *source)
{
    const struct frame *frame = arg;
    printf("#%-2d %p %s", frame->number, frame->ip, source->name ? source->name : "??");
    if (source->file)
        printf(" at %s:%" PRIu32, last_part(source->file), source->line);
    if (source->is_inlined)
        puts(" [inlined]");
    else
        printf(" (%s+0x%" PRIx64 ")\n", last_part(source->module), source->elf_address);
    return 0;
}

__attribute__((noinline)) static void print_backtrace(void)
{
    /* Tracing takes nanoseconds, needs no set-up, and is safe anywhere. */
    void *ips[MAX_FRAMES];
    enum unspool_end end;
    int count = unspool_trace(NULL, 0, ips, NULL, MAX_FRAMES, &end);

    /* A first lookup reads files, so a profiler does this later. The system's are compressed. */
    unspool_load_decompressors();
    for (int i = 0; i < count; i++) {
        /* These are return addresses: the call is one byte back. */
        if (unspool_lookup((char *)ips[i] - 1, print_function, &(struct frame){i, ips[i]}) < 0)
            printf("#%-2d %p ??\n", i, ips[i]);
    }
    printf("%d frames: %s\n", count, unspool_end_text(end));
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

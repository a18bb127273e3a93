/* A stack on which traces were taken is freed, whole or in part, and must not stay trusted. Built
 * with frame pointers. */
#include "harm.h"

enum { BYTES = 32 * PAGE, HALF = BYTES / 2, FRAMES_KEPT = 64 };

static int entry;
static char *region; /* BYTES long, between two guard pages */
static uintptr_t old_frames[FRAMES_KEPT];
static int old_count;

/* Where the innermost frame goes; and whether its callers are then pointed at the old frames. */
static uintptr_t bottom;
static bool is_second_life;

static bool is_freed(uintptr_t address)
{
    int pipe_ends[2];
    must(pipe(pipe_ends) == 0);
    bool is_unreadable = write(pipe_ends[1], (void *)address, 1) < 0;
    close(pipe_ends[0]);
    close(pipe_ends[1]);
    return is_unreadable;
}

static FRAME void trace_astray(void)
{
    void *ips[FRAMES_MAX];
    volatile uintptr_t *saved_fp = __builtin_frame_address(0);
    uintptr_t sound = *saved_fp;
    int tried = 0;
    for (int i = 0; i < old_count; i++) {
        if (!is_freed(old_frames[i]))
            continue;
        *saved_fp = old_frames[i];
        must(entry_trace(entry, ips, FRAMES_MAX) == 2);
        tried++;
    }
    *saved_fp = sound;
    must(tried > 0);
}

static FRAME void innermost(struct shadow *shadow)
{
    SHADOW_ENTER(shadow);
    RELY_ON_FRAME_POINTER();
    for (volatile int round = 0; round < 10; round++)
        must(traces_right(entry, shadow));
    if (is_second_life)
        trace_astray();
}

/* The last level pads its frame, so that in both lives the innermost can be at one address. */
static FRAME void descend(struct shadow *shadow)
{
    SHADOW_ENTER(shadow);
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0), room = frame - bottom;
    if (!is_second_life && old_count < FRAMES_KEPT)
        old_frames[old_count++] = frame;
    __asm__ volatile(""
                     :
                     : "r"(__builtin_alloca(room > 2L * PAGE ? PAGE / 4096 * 3000L : room))
                     : "memory");
    if (room > 2L * PAGE)
        descend(shadow);
    else
        innermost(shadow);
}

static void body(void)
{
    struct shadow shadow = {0};
    descend(&shadow);
}

static void *thread_body(void *unused)
{
    body();
    return unused;
}

static void as_coroutine(char *stack, size_t size)
{
    bottom = (uintptr_t)stack + 6L * PAGE;
    run_on(stack, size, body);
}

static void start_thread_on(char *stack, size_t size, void *(*run)(void *))
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, size);
    must(pthread_create(&thread, &attributes, run, NULL) == 0);
    pthread_join(thread, NULL);
}

static void as_thread(char *stack, size_t size)
{
    bottom = (uintptr_t)stack + 6L * PAGE;
    start_thread_on(stack, size, thread_body);
}

/* mprotect, not munmap: the unwinder's own mappings must not fill the hole. */
static void release(char *start, size_t size)
{
    must(mprotect(start, size, PROT_NONE) == 0);
    is_second_life = true;
}

static void (*run_as)(char *stack, size_t size);

static void freed_whole(void)
{
    run_as(region, BYTES);
    release(region, BYTES);
    bottom = (uintptr_t)__builtin_frame_address(0) - 4L * PAGE;
    body();
}

static void replaced_at_its_bottom(void)
{
    run_as(region, BYTES);
    release(region + HALF, HALF);
    run_as(region, HALF);
}

static void replaced_at_its_top(void)
{
    run_as(region, BYTES);
    release(region, HALF);
    run_as(region + HALF, HALF);
}

static void *beside_a_coroutine(void *unused)
{
    as_coroutine(region, HALF);
    release(region + HALF / 2, HALF / 2);
    as_coroutine(region, HALF / 2);
    return unused;
}

/* Pools of stacks often have no guard pages. */
static void freed_just_below_a_threads_stack(void)
{
    start_thread_on(region + HALF, HALF, beside_a_coroutine);
}

int main(void)
{
    static const struct {
        const char *name;
        void (*play)(void);
        void (*run_as)(char *stack, size_t size);
    } scenes[] = {
        {"a coroutine's stack, freed", freed_whole, as_coroutine},
        {"a coroutine's stack, its upper half freed", replaced_at_its_bottom, as_coroutine},
        {"a coroutine's stack, its lower half freed", replaced_at_its_top, as_coroutine},
        {"a thread's stack, freed", freed_whole, as_thread},
        {"a thread's stack, its upper half freed", replaced_at_its_bottom, as_thread},
        {"a thread's stack, its lower half freed", replaced_at_its_top, as_thread},
        {"a coroutine's stack that adjoins its thread's", freed_just_below_a_threads_stack, NULL},
    };
    region = map_bytes(BYTES + 2 * PAGE, MAP_PRIVATE) + PAGE;
    must(!mprotect(region - PAGE, PAGE, PROT_NONE) && !mprotect(region + BYTES, PAGE, PROT_NONE));
    int status = 0;
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++) {
        for (entry = 0; entry < ENTRY_COUNT; entry++) {
            pid_t child = fork_watched();
            if (!child) {
                run_as = scenes[i].run_as;
                scenes[i].play();
                _exit(0);
            }
            const char *fate = wait_for(child);
            if (fate)
                printf("%s, %s: %s\n", scenes[i].name, entry_name(entry), fate);
            status |= fate != NULL;
        }
    }
    return status;
}

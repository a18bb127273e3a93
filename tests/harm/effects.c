/* A trace, cold or warm, allocates nothing, and leaves errno, descriptors and signals as they were.
 */
#include <fcntl.h>
#include <sys/stat.h>

#include "allocations.h"
#include "places.h"
#include "support/sites.h"

enum { FILES = 16, DESCRIPTORS = 1024, ROUNDS = 5 };

static int entry, faults;

static void expect(bool condition, const char *fault)
{
    if (!condition && !faults++)
        fprintf(stderr, "%s: %s\n", entry_name(entry), fault);
}

static void at_place(struct shadow *shadow)
{
    SHADOW_ALLOW_GAP(shadow);
    for (int round = 0; round < ROUNDS; round++) {
        sigset_t before = {0}, after = {0};
        pthread_sigmask(SIG_BLOCK, NULL, &before);
        is_watching = true;
        errno = EDOM;
        bool is_right = traces_right(entry, shadow);
        int error = errno;
        is_watching = false;
        pthread_sigmask(SIG_BLOCK, NULL, &after);
        expect(is_right, "a wrong trace");
        expect(error == EDOM, "errno changed");
        expect(!allocations, "an allocation");
        expect(!memcmp(&before, &after, sizeof before), "the signal mask changed");
    }
}

static void trace_from_here(void *unused)
{
    (void)unused;
    struct shadow shadow = {0};
    at_place(&shadow);
}

DEFINE_SITES(many_sites, 2000);

/* No CFI and a wild frame pointer: the unwinder looks for other tables, and then probes memory. */
void without_cfi(void (*next)(void *));
__asm__(".pushsection .text\n"
#ifdef __x86_64__
        "without_cfi: push %rbp; mov %rsp, %rbp; mov $0x10000000, %ebp; call *%rdi; pop %rbp; ret\n"
#else
        "without_cfi: stp x29, x30, [sp, #-16]!; mov x29, sp; mov x29, #0x10000000; blr x0\n"
        "ldp x29, x30, [sp], #16; ret\n"
#endif
        ".popsection");

static void trace_everywhere(void)
{
    struct shadow shadow = {0};
    for (int i = 0; i < PLACE_COUNT; i++)
        places[i].go(&shadow);
    without_cfi(trace_from_here);
    many_sites(trace_from_here, NULL);
}

static int count_descriptors(void)
{
    int count = 0;
    for (int fd = 3; fd < DESCRIPTORS; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

static void watch(void)
{
    /* Beyond the first 32, setting a key allocates. */
    pthread_key_t key;
    for (int i = 0; i < 40; i++)
        pthread_key_create(&key, NULL);
    for (int fd = 3; fd < DESCRIPTORS; fd++)
        close(fd);
    prepare_places();
    struct sigaction before[NSIG] = {0}, after;
    for (int number = 1; number < NSIG; number++)
        sigaction(number, NULL, &before[number]);

    trace_everywhere();
    expect(count_descriptors() == 0, "a descriptor was kept");

    /* The program now owns whichever numbers the unwinder may have used. */
    struct stat files[FILES], now;
    for (int i = 0; i < FILES; i++)
        must((int)syscall(SYS_memfd_create, "mine", 0) == 3 + i &&
             pwrite(3 + i, "data", 4, 0) == 4 && !fstat(3 + i, &files[i]));
    entry_flush(entry);
    trace_everywhere();
    expect(count_descriptors() == FILES, "a descriptor was kept or closed");
    for (int i = 0; i < FILES; i++)
        expect(!fstat(3 + i, &now) && now.st_ino == files[i].st_ino && now.st_size == 4 &&
                   lseek(3 + i, 0, SEEK_CUR) == 0,
               "a descriptor was touched");
    for (int number = 1; number < NSIG; number++)
        if (number != SIGUSR1 && sigaction(number, NULL, &after) == 0)
            expect(after.sa_handler == before[number].sa_handler, "a handler was installed");
}

int main(void)
{
    int status = 0;
    for (entry = 0; entry < ENTRY_COUNT; entry++) {
        pid_t child = fork_watched();
        if (!child) {
            watch();
            _exit(faults != 0);
        }
        const char *fate = wait_for(child);
        printf("%s: %s\n", entry_name(entry), fate ? fate : "no side effect");
        status |= fate != NULL;
    }
    return status;
}

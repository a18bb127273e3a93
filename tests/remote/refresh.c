/* refresh ALPHA.so OMEGA.so: one library takes the other's path and address, and a space of this
 * process must follow. Each has a function of its own name, which `entry` points to. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>
#include <unspool.h>

#define EXPECT(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))

static unspool_space *space;
static int reads;

static const char *name_at(uint64_t address)
{
    struct unspool_location at;
    return unspool_space_locate(space, address, &at, sizeof at) == 0 && at.symbol ? at.symbol : "";
}

static void expect_change(void)
{
    EXPECT(unspool_space_refresh(space) == 1);
    EXPECT(unspool_space_refresh(space) == 0);
}

/* Over the old file, so that the maps show the same inode. */
static uint64_t load(const char *path, void **library)
{
    int from = open(path, O_RDONLY), to = open("plugin.so", O_WRONLY | O_CREAT | O_TRUNC, 0700);
    EXPECT(sendfile(to, from, NULL, 1 << 24) > 0 && !close(from) && !close(to));
    *library = dlopen("./plugin.so", RTLD_NOW);
    EXPECT(*library);
    return *(uint64_t *)dlsym(*library, "entry");
}

static size_t count_read(void *arg, uint64_t address, void *buffer, size_t size)
{
    (void)arg, (void)address, (void)buffer, (void)size;
    reads++;
    return 0;
}

static void *outlive_main(void *main_thread)
{
    struct unspool_thread thread;
    pthread_join(*(pthread_t *)main_thread, NULL);
    while (unspool_space_threads(space, &thread, 1, sizeof thread) != 1)
        usleep(1000);
    expect_change();
    EXPECT(!strcmp(name_at((uint64_t)outlive_main), "outlive_main"));

    struct unspool_snapshot snapshot = {
        .regs = {[UNSPOOL_RIP] = (uint64_t)count_read, [UNSPOOL_RSP] = (uint64_t)&thread},
        .known = 1 << UNSPOOL_RIP | 1 << UNSPOOL_RSP};
    uint64_t ips[4];
    EXPECT(unspool_space_unwind(space, &snapshot, ips, NULL, 4, NULL) == 1 && reads);
    exit(0);
}

int main(int argc, char **argv)
{
    static pthread_t main_thread, other;
    void *library;
    EXPECT(argc == 3 && unspool_space_open_pid(getpid(), &space) == 0);
    unspool_space_set_reader(space, count_read, NULL);
    EXPECT(unspool_space_refresh(space) == 0);

    uint64_t address = load(argv[1], &library);
    EXPECT(!*name_at(address));
    expect_change();
    EXPECT(!strcmp(name_at(address), "alpha"));
    dlclose(library);
    uint64_t second = load(argv[2], &library);
    puts(second == address ? "same address" : "another address");
    expect_change();
    EXPECT(!strcmp(name_at(second), "omega"));
    dlclose(library);
    expect_change();
    EXPECT(!*name_at(second));

    void *page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT(unspool_space_refresh(space) == 0 && !mprotect(page, 4096, PROT_READ | PROT_EXEC));
    expect_change();

    main_thread = pthread_self();
    EXPECT(pthread_create(&other, NULL, outlive_main, &main_thread) == 0);
    pthread_exit(NULL);
}

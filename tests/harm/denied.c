/* Right stacks, from the first on, in a process that is denied what an unwinder might ask for. */
#include <fcntl.h>
#include <sched.h>

#include "filter.h"
#include "places.h"
#include "support/probe.h"
#include "support/sites.h"

static void at_place(struct shadow *shadow)
{
    SHADOW_ALLOW_GAP(shadow);
    probe(shadow);
}

/* More than any table that was there from the start can hold. */
DEFINE_SITES(many_sites, 3000);

static FRAME void at_site(void *shadow)
{
    SHADOW_ENTER(shadow);
    probe(shadow);
}

static FRAME void at_many_sites(struct shadow *shadow)
{
    SHADOW_ENTER(shadow);
    SHADOW_ALLOW_GAP(shadow);
    many_sites(at_site, shadow);
}

static void deny_memory(void)
{
    deny_calls((const int[]){SYS_mmap, SYS_mremap, SYS_brk, -1}, ENOMEM);
    must(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED);
}

/* The fixture's own empty folder becomes its root. */
static void hide_proc(void)
{
    must(access("empty", X_OK) == 0);
    if ((geteuid() != 0 && unshare(CLONE_NEWUSER) != 0) || chroot("empty") != 0 ||
        chdir("/") != 0) {
        perror("chroot is not available");
        _exit(CANNOT_RUN);
    }
    must(access("/proc/self", F_OK) != 0);
}

static void deny_files(void)
{
#ifdef SYS_open
    deny_calls((const int[]){SYS_open, SYS_readlink, SYS_pipe, -1}, ENOENT);
#endif
    deny_calls((const int[]){SYS_openat, SYS_readlinkat, SYS_pipe2, -1}, ENOENT);
    must(open(".", O_RDONLY) < 0);
}

static void deny_vm_readv(void)
{
    deny_calls((const int[]){SYS_process_vm_readv, -1}, EPERM);
}

/* As systemd's and Android's filters do. */
static void kill_for_vm_readv(void)
{
    filter_calls((const int[]){SYS_process_vm_readv, -1}, SECCOMP_RET_KILL_PROCESS,
                 SECCOMP_RET_ALLOW);
}

static void deny_all(void)
{
    deny_memory();
    deny_files();
    deny_vm_readv();
}

static void *idle(void *unused)
{
    return unused;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*impose)(void);
    } denials[] = {{"mmap", deny_memory},
                   {"proc", hide_proc},
                   {"files", deny_files},
                   {"process_vm_readv", deny_vm_readv},
                   {"process_vm_readv-kills", kill_for_vm_readv},
                   {"all", deny_all}};
    size_t chosen = 0;
    while (argc > 1 && strcmp(argv[1], denials[chosen].name) != 0)
        must(++chosen < sizeof denials / sizeof *denials);

    prepare_places();
    pthread_join(start_thread(idle, NULL), NULL); /* libc keeps its stack for the next thread */
    setvbuf(stdout, NULL, _IONBF, 0);
    denials[chosen].impose();

    struct shadow shadow = {0};
    probe_state.must_reach_root = true;
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < PLACE_COUNT; i++)
            places[i].go(&shadow);
        at_many_sites(&shadow);
        probe_state.flush = round == 0;
        in_library(&shadow);
        probe_state.flush = false;
    }
    return probe_verdict();
}

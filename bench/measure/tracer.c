/* Samples a stopped child as py-spy does, with _UPT_create and _UPT_destroy for each stack. The
 * argument and a number name each library that the child loads; its stack passes through the last.
 */
#include "sites.h"
#include "timer.h"
#include "unw.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

/* A stack also has frames of the C library and of this file, at both ends. */
enum { OTHER_FRAMES = 7, MAX_DEPTH = 256, WALKS = 1000 };

struct sampler {
    void *space;
    void *(*create)(int tid);
    void (*destroy)(void *target);
    int (*init_remote)(struct unw_cursor *cursor, void *space, void *target);
    unw_step_fn *step;
    unw_get_reg_fn *get_reg;
};

static void *symbol(const char *name)
{
    void *found = dlsym(RTLD_DEFAULT, name);
    if (!found)
        job_fail("%s", dlerror());
    return found;
}

/* Debian's libunwind-ptrace does not name the siblings that it needs, so they must be global. */
static struct sampler load(const char *library)
{
    static const char *const names[] = {"libunwind.so.8", "libunwind-x86_64.so.8",
                                        "libunwind-ptrace.so.0"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%.*s/%s", (int)(strrchr(library, '/') - library), library,
                 names[i]);
        if (!dlopen(path, RTLD_NOW | RTLD_GLOBAL))
            job_fail("%s", dlerror());
    }
    void *(*create_space)(void *accessors, int byte_order) = symbol("_Ux86_64_create_addr_space");
    int (*set_caching_policy)(void *space, int policy) = symbol("_Ux86_64_set_caching_policy");
    void *space = create_space(symbol("_UPT_accessors"), 0);
    if (!space || set_caching_policy(space, UNW_CACHE_PER_THREAD))
        job_fail("unw_create_addr_space failed");
    return (struct sampler){space,
                            symbol("_UPT_create"),
                            symbol("_UPT_destroy"),
                            symbol("_Ux86_64_init_remote"),
                            symbol("_Ux86_64_step"),
                            symbol("_Ux86_64_get_reg")};
}

static int sample(const struct sampler *sampler, int tid, uint64_t *ips)
{
    struct unw_cursor cursor;
    void *target = sampler->create(tid);
    if (!target || sampler->init_remote(&cursor, sampler->space, target))
        job_fail("the child's registers cannot be read");
    int depth = 0;
    do {
        sampler->get_reg(&cursor, UNW_IP, &ips[depth++]);
    } while (depth < MAX_DEPTH && sampler->step(&cursor) > 0);
    sampler->destroy(target);
    return depth;
}

static void trap(const struct step *step)
{
    (void)step;
    __asm__ volatile("int3");
}

static __attribute__((noinline)) int start_child(const struct site_table *sites)
{
    static struct step plan[MAX_DEPTH];
    int depth = job->stacks.depth - OTHER_FRAMES;
    for (int i = 0; i < depth; i++)
        plan[i] = sites_step(sites, i);
    plan[depth].function = trap;
    int child = fork(), status;
    if (!child) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (!ptrace(PTRACE_TRACEME, 0, 0, 0))
            plan->function(plan);
        _exit(1);
    }
    if (child < 0 || waitpid(child, &status, 0) != child || !WIFSTOPPED(status))
        job_fail("cannot trace a child");
    return child;
}

/* Leaves the last stack, which is a warm one, and returns its depth. */
static __attribute__((noinline)) int take_samples(const char *library,
                                                  const struct site_table *sites, uint64_t *ips)
{
    static struct timer timer;
    int child = start_child(sites);
    struct sampler sampler = load(library);
    sample(&sampler, child, ips);
    int depth = sample(&sampler, child, ips);
    for (int n = 0; job->pass == PASS_TIMED && n < WALKS; n++) {
        timer_prepare(&timer);
        uint64_t start = timer_read();
        depth = sample(&sampler, child, ips);
        timer_record(&timer, timer_read() - start, 1, depth);
    }
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return depth;
}

int main(int argc, char **argv)
{
    struct {
        uint64_t ips[JOB_COLUMNS][MAX_DEPTH];
        int depths[JOB_COLUMNS];
    } *found = mmap(NULL, sizeof *found, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (!job_attach() || argc < 2 || found == MAP_FAILED)
        job_fail("%s is run by unspool-bench", argv[0]);
    const struct site_table *sites = NULL;
    for (int number = 1; !sites || number <= job->stacks.libraries; number++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s%d", argv[1], number);
        sites = job_symbol(path, "sites_plugin");
    }
    /* A process can have only one libunwind. Their children are all alike. */
    for (int i = 0, status; i < job->column_count; i++) {
        if (!fork()) {
            found->depths[i] = take_samples(job->columns[i].library, sites, found->ips[i]);
            exit(0);
        }
        if (wait(&status) < 0 || status)
            job_fail("%s failed", job->columns[i].name);
    }
    if (job->pass == PASS_CHECK)
        job_compare((void **)found->ips, MAX_DEPTH, found->depths, false);
    return 0;
}

/* Samples through elfutils' libdwfl, declared here so that its headers are not needed. */
#include "remote.h"

#include <sys/resource.h>

enum { THREAD_ID = 1 };

struct module_callbacks {
    void *find_elf, *find_debuginfo, *section_address, *debuginfo_path;
};

struct thread_callbacks {
    int (*next_thread)(void *dwfl, void *arg, void **thread_arg);
    bool (*get_thread)(void *dwfl, int id, void *arg, void **thread_arg);
    bool (*memory_read)(void *dwfl, uint64_t address, uint64_t *value, void *arg);
    bool (*set_initial_registers)(void *thread, void *thread_arg);
    void *detach, *thread_detach;
};

/* A process has one libdw, and one walk at a time. */
static struct {
    void *(*begin)(const struct module_callbacks *callbacks);
    void *(*report_elf)(void *dwfl, const char *name, const char *path, int fd, uint64_t base,
                        bool add_p_vaddr);
    int (*report_end)(void *dwfl, void *removed, void *arg);
    bool (*attach_state)(void *dwfl, void *elf, int pid, const struct thread_callbacks *callbacks,
                         void *arg);
    int (*getthread_frames)(void *dwfl, int id, int (*each)(void *frame, void *arg), void *arg);
    bool (*thread_state_registers)(void *thread, int first, unsigned count, const uint64_t *regs);
    bool (*frame_pc)(void *frame, uint64_t *pc, bool *is_activation);
} dw;

static const struct sample *current;

struct frames {
    uint64_t *ips;
    int depth, max;
};

static int no_debug_file(void)
{
    return -1;
}

static int next_thread(void *dwfl, void *arg, void **thread_arg)
{
    (void)dwfl;
    (void)arg;
    if (*thread_arg)
        return 0;
    *thread_arg = &dw;
    return THREAD_ID;
}

static bool memory_read(void *dwfl, uint64_t address, uint64_t *value, void *arg)
{
    (void)dwfl;
    (void)arg;
    return sample_read(current, address, value);
}

static bool set_initial_registers(void *thread, void *thread_arg)
{
    (void)thread_arg;
    return dw.thread_state_registers(thread, 0, UNSPOOL_REG_COUNT, current->regs);
}

static int add_frame(void *frame, void *arg)
{
    struct frames *frames = arg;
    return !dw.frame_pc(frame, &frames->ips[frames->depth], NULL) || ++frames->depth == frames->max;
}

static void *load(const char *library)
{
    dw.begin = job_symbol(library, "dwfl_begin");
    dw.report_elf = job_symbol(library, "dwfl_report_elf");
    dw.report_end = job_symbol(library, "dwfl_report_end");
    dw.attach_state = job_symbol(library, "dwfl_attach_state");
    dw.getthread_frames = job_symbol(library, "dwfl_getthread_frames");
    dw.thread_state_registers = job_symbol(library, "dwfl_thread_state_registers");
    dw.frame_pc = job_symbol(library, "dwfl_frame_pc");
    /* It keeps a descriptor for each module of each address space. */
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    return &dw;
}

static void *new_space(const void *calls)
{
    static const struct module_callbacks modules = {.find_debuginfo = no_debug_file};
    static const struct thread_callbacks threads = {.next_thread = next_thread,
                                                    .memory_read = memory_read,
                                                    .set_initial_registers = set_initial_registers};
    (void)calls;
    void *dwfl = dw.begin(&modules);
    for (const struct mapping *map = mappings; dwfl && map < mappings + mapping_count; map++)
        if (map->executable && !dw.report_elf(dwfl, map->path, map->path, -1, map->base, false))
            job_fail("libdwfl cannot use %s; is the limit on open files too low?", map->path);
    if (!dwfl || dw.report_end(dwfl, NULL, NULL) ||
        !dw.attach_state(dwfl, NULL, THREAD_ID, &threads, NULL))
        job_fail("libdwfl cannot make an address space");
    return dwfl;
}

static int unwind(const void *calls, void *space, const struct sample *sample, uint64_t *ips,
                  int max)
{
    (void)calls;
    struct frames frames = {ips, 0, max};
    current = sample;
    dw.getthread_frames(space, THREAD_ID, add_frame, &frames);
    return frames.depth;
}

const struct unwinder dwfl_unwinder = {load, new_space, unwind};

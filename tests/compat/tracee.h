/* Children that stop in one of two builds of plugin.S, which load at one address. */
#pragma once
#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>
#include <unspool/libunwind-ptrace.h>

#include "compat/common.h"

enum { NO_PTRACE = 77 };

static char **plugins;

/* Children note their stacks where the parent can see them. */
static struct child {
    struct shadow notes;
    void *plugin;
    _Atomic pid_t pid, second_thread;
    long result;
} * children, *self;

static inline bool has_stopped(const struct child *child)
{
    int status;
    assert_int_equal(waitpid(child->pid, &status, 0), child->pid);
    if (WIFEXITED(status) && WEXITSTATUS(status) == NO_PTRACE) {
        print_message("ptrace is not permitted here\n");
        skip();
    }
    return WIFSTOPPED(status);
}

static inline struct child *start(int number, void (*body)(void))
{
    self = memset(&children[number], 0, sizeof *self);
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (!pid) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        body();
        _exit(0);
    }
    self->pid = pid;
    return self;
}

static inline void run_on(const struct child *child)
{
    assert_int_equal(ptrace(PTRACE_CONT, child->pid, 0, 0), 0);
    assert_true(has_stopped(child));
}

static inline void finish(const struct child *child, void *target)
{
    _UPT_destroy(target);
    kill(child->pid, SIGKILL);
    assert_false(has_stopped(child));
}

static FRAME __attribute__((unused)) long stop_here(void)
{
    SHADOW_ENTER(&self->notes);
    __asm__ volatile("int3");
    return 0;
}

static FRAME __attribute__((unused)) void call_plugin(int number)
{
    SHADOW_ENTER(&self->notes);
    SHADOW_ALLOW_GAP(&self->notes);
    void *library = dlopen(plugins[number], RTLD_NOW);
    self->plugin = dlsym(library, "plugin");
    ((long (*)(long (*)(void)))self->plugin)(stop_here);
    dlclose(library);
}

static inline void be_traced(void)
{
    if (ptrace(PTRACE_TRACEME, 0, 0, 0))
        _exit(NO_PTRACE);
}

static inline void alternate_plugins(void)
{
    be_traced();
    for (int i = (int)(self - children);; i++)
        call_plugin(i % 2);
}

/* The frames, names and procedure of a child that call_plugin has stopped. */
static inline void assert_in_plugin(unw_addr_space_t space, void *arg, const struct child *child)
{
    unw_cursor_t cursor, copy;
    struct stack stack;
    assert_int_equal(unw_init_remote(&cursor, space, arg), 0);
    copy = cursor;
    walk_to_end(&cursor, &stack);
    assert_true(shadow_matches(&child->notes, stack.ips, stack.count));
    assert_ptr_equal(stack.ips[3], child->notes.notes[0].address);
    assert_int_equal(stack.result, 0);

    char name[8];
    unw_word_t offset;
    unw_proc_info_t info;
    assert_int_equal(unw_get_proc_name(&copy, name, sizeof name, NULL), -UNW_ENOMEM);
    assert_string_equal(name, "stop_he");
    assert_int_equal(unw_step(&copy), 1);
    assert_int_equal(unw_get_proc_name(&copy, name, sizeof name, &offset), 0);
    assert_string_equal(name, "plugin");
    assert_int_equal((uintptr_t)child->plugin + offset, stack.ips[1]);
    assert_int_equal(unw_get_proc_info(&copy, &info), 0);
    assert_int_equal(info.start_ip, child->plugin);
}

static inline void assert_file(unw_addr_space_t space, void *target, const struct child *child,
                               int number)
{
    char path[PATH_MAX];
    assert_int_equal(unw_get_elf_filename_by_ip(space, (unw_word_t)child->plugin, path, sizeof path,
                                                NULL, target),
                     0);
    assert_string_equal(path, plugins[number]);
}

static FRAME __attribute__((unused)) void *idle(void *unused)
{
    self->second_thread = gettid();
    for (;;)
        pause();
    return unused;
}

static inline void start_second_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, idle, NULL);
    while (!self->second_thread)
        sched_yield();
}

static inline bool prepare_children(char **paths)
{
    plugins = paths;
    children =
        mmap(NULL, 2 * sizeof *children, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return children != MAP_FAILED;
}

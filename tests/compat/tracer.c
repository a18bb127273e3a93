/* tracer PLUGIN PLUGIN [PROGRAM PROGRAM]: the ptrace and core accessors, on children that load two
 * builds of plugin.S at one address. With two builds of program.S, the tests of samplers instead.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/reg.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <unspool/libunwind-coredump.h>
#include <unspool/libunwind-ptrace.h>

#include "compat/common.h"
#include "remote/made_object.h"
#include "remote/map_member.h"
#include "support/machine.h"

enum { NO_PTRACE = 77 };

static char **plugins, **programs;

/* Children note their stacks where the parent can see them. */
static struct child {
    struct shadow notes;
    void *plugin;
    _Atomic pid_t pid, second_thread;
    long result;
} * children, *self;

static bool has_stopped(const struct child *child)
{
    int status;
    assert_int_equal(waitpid(child->pid, &status, 0), child->pid);
    if (WIFEXITED(status) && WEXITSTATUS(status) == NO_PTRACE) {
        print_message("ptrace is not permitted here\n");
        skip();
    }
    return WIFSTOPPED(status);
}

static struct child *start(int number, void (*body)(void))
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

static void run_on(const struct child *child)
{
    assert_int_equal(ptrace(PTRACE_CONT, child->pid, 0, 0), 0);
    assert_true(has_stopped(child));
}

static void finish(const struct child *child, void *target)
{
    _UPT_destroy(target);
    kill(child->pid, SIGKILL);
    assert_false(has_stopped(child));
}

static FRAME long stop_here(void)
{
    SHADOW_ENTER(&self->notes);
    __asm__ volatile("int3");
    return 0;
}

static FRAME void call_plugin(int number)
{
    SHADOW_ENTER(&self->notes);
    SHADOW_ALLOW_GAP(&self->notes);
    void *library = dlopen(plugins[number], RTLD_NOW);
    self->plugin = dlsym(library, "plugin");
    ((long (*)(long (*)(void)))self->plugin)(stop_here);
    dlclose(library);
}

static void be_traced(void)
{
    if (ptrace(PTRACE_TRACEME, 0, 0, 0))
        _exit(NO_PTRACE);
}

static void alternate_plugins(void)
{
    be_traced();
    for (int i = (int)(self - children);; i++)
        call_plugin(i % 2);
}

/* The frames, names and procedure of a child that call_plugin has stopped. */
static void assert_in_plugin(unw_addr_space_t space, void *arg, const struct child *child)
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

static void assert_file(unw_addr_space_t space, void *target, const struct child *child, int number)
{
    char path[PATH_MAX];
    assert_int_equal(unw_get_elf_filename_by_ip(space, (unw_word_t)child->plugin, path, sizeof path,
                                                NULL, target),
                     0);
    assert_string_equal(path, plugins[number]);
}

static void trap_4_two_tracees_share_a_space(void **state)
{
    (void)state;
    unw_addr_space_t space = unw_create_addr_space(&_UPT_accessors, 0);
    unw_set_caching_policy(space, UNW_CACHE_GLOBAL);
    void *targets[2];
    for (int i = 0; i < 2; i++) {
        assert_true(has_stopped(start(i, alternate_plugins)));
        targets[i] = _UPT_create(children[i].pid);
    }
    assert_ptr_equal(children[0].plugin, children[1].plugin);
    for (int i = 0; i < 8; i++) {
        assert_in_plugin(space, targets[i % 2], &children[i % 2]);
        assert_file(space, targets[i % 2], &children[i % 2], i % 2);
        if (i == 4)
            unw_flush_cache(space, 0, 0);
    }
    for (int i = 0; i < 2; i++)
        finish(&children[i], targets[i]);
    unw_destroy_addr_space(space);
}

/* A client with an argument of its own, that passes every call on. */
struct wrapper {
    void *target;
    int finds;
};

static int wrapped_find(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *info, int need,
                        void *arg)
{
    struct wrapper *wrapper = arg;
    wrapper->finds++;
    return _UPT_find_proc_info(space, ip, info, need, wrapper->target);
}

static int wrapped_mem(unw_addr_space_t space, unw_word_t at, unw_word_t *value, int write,
                       void *arg)
{
    return _UPT_access_mem(space, at, value, write, ((struct wrapper *)arg)->target);
}

static int wrapped_reg(unw_addr_space_t space, unw_regnum_t reg, unw_word_t *value, int write,
                       void *arg)
{
    return _UPT_access_reg(space, reg, value, write, ((struct wrapper *)arg)->target);
}

static int wrapped_name(unw_addr_space_t space, unw_word_t ip, char *name, size_t size,
                        unw_word_t *offset, void *arg)
{
    return _UPT_get_proc_name(space, ip, name, size, offset, ((struct wrapper *)arg)->target);
}

static int words_read;

static int counted_mem(unw_addr_space_t space, unw_word_t at, unw_word_t *value, int write,
                       void *arg)
{
    words_read++;
    return _UPT_access_mem(space, at, value, write, arg);
}

/* Each time it runs, the child swaps the plugin; nobody flushes. */
static void nothing_stale_is_served_after_a_run(void **state)
{
    (void)state;
    unw_accessors_t wrapping = {.find_proc_info = wrapped_find,
                                .access_mem = wrapped_mem,
                                .access_reg = wrapped_reg,
                                .get_proc_name = wrapped_name};
    unw_accessors_t counting = {0};
    memcpy(&counting, &_UPT_accessors, offsetof(unw_accessors_t, get_elf_filename));
    counting.access_mem = counted_mem;
    unw_accessors_t *tables[] = {&_UPT_accessors, &counting, &wrapping};

    for (int variant = 0; variant < 6; variant++) {
        unw_addr_space_t space = unw_create_addr_space(tables[variant / 2], 0);
        unw_set_caching_policy(space, variant % 2);
        const struct child *child = start(0, alternate_plugins);
        assert_true(has_stopped(child));
        struct wrapper wrapper = {_UPT_create(child->pid), 0};
        bool is_wrapped = tables[variant / 2] == &wrapping;
        for (int run = 0; run < 4; run++, run_on(child)) {
            if (!is_wrapped && run % 3)
                assert_file(space, wrapper.target, child, run % 2);
            words_read = 0;
            assert_in_plugin(space, is_wrapped ? &wrapper : wrapper.target, child);
            assert_int_equal(words_read > 0, tables[variant / 2] == &counting);
            if (is_wrapped && variant % 2) {
                wrapper.finds = 0;
                assert_in_plugin(space, &wrapper, child);
                assert_int_equal(wrapper.finds, 1); /* for unw_get_proc_info */
            }
        }
        finish(child, wrapper.target);
        unw_destroy_addr_space(space);
    }
}

static volatile unw_word_t counter;

static void count_up(void)
{
    be_traced();
    for (counter = 1;; counter++)
        stop_here();
}

static void direct_calls_reach_the_tracee(void **state)
{
    (void)state;
    const struct child *child = start(0, count_up);
    assert_true(has_stopped(child));
    void *target = _UPT_create(child->pid);
    unw_word_t value = 40;
    assert_int_equal(_UPT_access_mem(NULL, (unw_word_t)&counter, &value, 1, target), 0);
    for (unw_word_t expected = 40; expected < 43; expected++, run_on(child)) {
        assert_int_equal(_UPT_access_mem(NULL, (unw_word_t)&counter, &value, 0, target), 0);
        assert_int_equal(value, expected);
    }
    assert_int_equal(_UPT_access_mem(NULL, 8, &value, 0, target), -UNW_EINVAL);
    assert_int_equal(_UPT_access_reg(NULL, 17, &value, 0, target), -UNW_EBADREG);
    assert_int_equal(_UPT_get_dyn_info_list_addr(NULL, &value, target), -UNW_ENOINFO);
    finish(child, NULL);

    unw_addr_space_t space = unw_create_addr_space(&_UPT_accessors, 0);
    unw_cursor_t cursor;
    assert_int_equal(unw_init_remote(&cursor, space, target), -UNW_EBADREG);
    _UPT_destroy(target);
    unw_destroy_addr_space(space);
}

static FRAME long stop_in_odd_frame(void)
{
    return with_odd_frame(stop_here) + 1;
}

static void report_result(void)
{
    be_traced();
    self->result = with_known_registers(stop_in_odd_frame);
    _exit(registers_after[UNW_X86_64_R12] != 12 ||
          registers_after[UNW_X86_64_RBP] != KNOWN + UNW_X86_64_RBP);
}

static void a_tracee_resumes_in_an_outer_frame(void **state)
{
    (void)state;
    const struct child *child = start(0, report_result);
    assert_true(has_stopped(child));
    void *target = _UPT_create(child->pid);
    unw_addr_space_t space = unw_create_addr_space(&_UPT_accessors, 0);
    unw_cursor_t cursor;
    assert_int_equal(unw_init_remote(&cursor, space, target), 0);
    step_to(&cursor, known_return);
    for (int reg = UNW_X86_64_R12; reg <= UNW_X86_64_R15; reg++)
        assert_int_equal(reg_of(&cursor, reg), KNOWN + reg);
    assert_int_equal(unw_set_reg(&cursor, UNW_X86_64_R12, 12), 0);
    assert_int_equal(reg_of(&cursor, UNW_X86_64_R12), 12);
    assert_int_equal(unw_set_reg(&cursor, UNW_X86_64_RAX, 99), 0);
    assert_int_equal(unw_resume(&cursor), 0);
    int status;
    assert_int_equal(waitpid(child->pid, &status, 0), child->pid);
    assert_int_equal(status, 0);
    assert_int_equal(child->result, 99);
    _UPT_destroy(target);
    unw_destroy_addr_space(space);
}

/* ---- Samplers, which make a target for each stack ---- */

static unw_addr_space_t sampler_space(void)
{
    unw_addr_space_t space = unw_create_addr_space(&_UPT_accessors, 0);
    unw_set_caching_policy(space, UNW_CACHE_PER_THREAD);
    return space;
}

static struct stack sample(unw_addr_space_t space, pid_t tid)
{
    void *target = _UPT_create(tid);
    unw_cursor_t cursor;
    struct stack stack;
    assert_int_equal(unw_init_remote(&cursor, space, target), 0);
    walk_to_end(&cursor, &stack);
    _UPT_destroy(target);
    return stack;
}

static void assert_sampled(unw_addr_space_t space, const struct child *child)
{
    void *target = _UPT_create(child->pid);
    assert_in_plugin(space, target, child);
    _UPT_destroy(target);
}

static void sampler_follows_dlopen_and_dlclose(void **state)
{
    (void)state;
    unw_addr_space_t space = sampler_space();
    const struct child *child = start(0, alternate_plugins);
    assert_true(has_stopped(child));
    const void *first = child->plugin;
    for (int run = 0; run < 4; run++, run_on(child)) {
        assert_ptr_equal(child->plugin, first);
        assert_sampled(space, child);
        assert_sampled(space, child);
    }
    finish(child, NULL);
    unw_destroy_addr_space(space);
}

static void install(const char *from, const char *to)
{
    int source = open(from, O_RDONLY), copy = open(to, O_WRONLY | O_CREAT | O_TRUNC, 0700);
    struct stat status;
    assert_int_equal(fstat(source, &status), 0);
    assert_int_equal(sendfile(copy, source, NULL, status.st_size), status.st_size);
    /* The clock may not have ticked since the last one. */
    static time_t seconds;
    assert_int_equal(futimens(copy, (struct timespec[2]){[1].tv_sec = ++seconds}), 0);
    close(source);
    close(copy);
}

/* The two builds take turns at one path, in one inode or in a new one. */
static void rebuild_plugin(void)
{
    char **builds = plugins;
    plugins = (char *[]){"./rebuilt.so"};
    be_traced();
    for (int i = 0;; i++) {
        if (i % 4 == 3)
            unlink(*plugins);
        install(builds[i % 2], *plugins);
        call_plugin(0);
    }
}

static void sampler_follows_a_rebuilt_plugin(void **state)
{
    (void)state;
    unw_addr_space_t space = sampler_space();
    const struct child *child = start(0, rebuild_plugin);
    assert_true(has_stopped(child));
    for (int run = 0; run < 5; run++, run_on(child))
        assert_sampled(space, child);
    finish(child, NULL);
    unw_destroy_addr_space(space);
}

/* One build under two names. */
static void alternate_copies(void)
{
    install(*plugins, "one.so");
    install(*plugins, "two.so");
    plugins = (char *[]){"./one.so", "./two.so"};
    alternate_plugins();
}

static void sampler_names_the_file_that_is_loaded(void **state)
{
    (void)state;
    unw_addr_space_t space = sampler_space();
    const struct child *child = start(0, alternate_copies);
    assert_true(has_stopped(child));
    for (int run = 0; run < 2; run++, run_on(child)) {
        char path[PATH_MAX];
        void *target = _UPT_create(child->pid);
        assert_in_plugin(space, target, child);
        unw_get_elf_filename_by_ip(space, (uintptr_t)child->plugin, path, sizeof path, NULL,
                                   target);
        assert_non_null(strstr(path, run ? "/two.so" : "/one.so"));
        _UPT_destroy(target);
    }
    finish(child, NULL);
    unw_destroy_addr_space(space);
}

/* Generated code, and then a plugin in its place. */
static void generate_then_load(void)
{
    be_traced();
    Dl_info where;
    void *library = dlopen(*plugins, RTLD_NOW);
    uint8_t *code = dlsym(library, "plugin");
    dladdr(code, &where);
    dlclose(library);
    uint8_t *pages = mmap(where.dli_fbase, 2 * 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    self->plugin = memcpy(code, (uint8_t[]){0xcc, 0xc3}, 2); /* int3; ret */
    ((void (*)(void))code)();
    munmap(pages, 2 * 4096);
    call_plugin(0);
}

static void sampler_sees_a_module_replace_generated_code(void **state)
{
    (void)state;
    unw_addr_space_t space = sampler_space();
    const struct child *child = start(0, generate_then_load);
    assert_true(has_stopped(child));
    const uint8_t *code = child->plugin;
    struct stack first = sample(space, child->pid), second = sample(space, child->pid);
    assert_ptr_equal(first.ips[0], code + 1);
    assert_int_equal(second.count, first.count);
    run_on(child);
    assert_ptr_equal(child->plugin, code);
    assert_sampled(space, child);
    finish(child, NULL);
    unw_destroy_addr_space(space);
}

static FRAME __attribute__((no_sanitize("undefined"))) void call_generated(made_fn *function)
{
    SHADOW_ENTER(&self->notes);
    SHADOW_ALLOW_GAP(&self->notes);
    self->plugin = function;
    function(stop_here);
}

/* One entry serves in turn for other code in the same place, and for code in a new place. The last
 * function is run once more after it has been withdrawn. */
static void announce_in_turn(void)
{
    static struct made_object object;
    be_traced();
    uint8_t *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < 4; i++) {
        made_fn *function = make_object(&object, code + i / 2 * 64, i % 2 ? 56 : 24, "plugin");
        announce(&object.entry);
        call_generated(function);
        withdraw(&object.entry);
    }
    call_generated(self->plugin);
}

static void announced_code_is_followed(void **state)
{
    (void)state;
    for (int is_sampler = 0; is_sampler < 2; is_sampler++) {
        char name[8];
        unw_addr_space_t space = sampler_space();
        const struct child *child = start(0, announce_in_turn);
        assert_true(has_stopped(child));
        void *target = _UPT_create(child->pid);
        for (int run = 0; run < 4; run++, run_on(child)) {
            assert_in_plugin(space, target, child);
            assert_in_plugin(space, target, child);
            if (is_sampler) {
                _UPT_destroy(target);
                target = _UPT_create(child->pid);
            }
        }
        assert_int_equal(
            _UPT_get_proc_name(space, (uintptr_t)child->plugin, name, sizeof name, NULL, target),
            -UNW_EUNSPEC);
        finish(child, target);
        unw_destroy_addr_space(space);
    }
}

/* The two builds lie in one file, and take turns at one address. */
static void alternate_members(void)
{
    int archive = open("archive", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    for (int i = 0; i < 2; i++) {
        lseek(archive, (off_t)(1 + i) * MEMBER_ROOM, SEEK_SET);
        sendfile(archive, open(plugins[i], O_RDONLY), NULL, MEMBER_ROOM);
    }
    char *place = mmap(NULL, MEMBER_ROOM, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    be_traced();
    for (int i = 0;; i++)
        call_generated(map_member("archive", (off_t)(1 + i % 2) * MEMBER_ROOM, place));
}

static void sampler_tells_members_apart(void **state)
{
    (void)state;
    unw_addr_space_t space = sampler_space();
    const struct child *child = start(0, alternate_members);
    assert_true(has_stopped(child));
    for (int run = 0; run < 3; run++, run_on(child))
        assert_sampled(space, child);
    finish(child, NULL);
    unw_destroy_addr_space(space);
}

static void run_programs(void)
{
    be_traced();
    execl(programs[0], programs[0], programs[1], (char *)NULL);
}

/* From the stop that follows an exec. The programs have the same three return addresses. */
static struct stack sample_program(unw_addr_space_t space, const struct child *child)
{
    run_on(child);
    struct stack stack = sample(space, child->pid);
    assert_int_equal(stack.count, 3);
    assert_int_equal(stack.result, 0);
    assert_int_equal(stack.ips[2], ptrace(PTRACE_PEEKUSER, child->pid, 8 * RBX, 0));
    return stack;
}

static void sampler_follows_exec(void **state)
{
    (void)state;
    unw_addr_space_t space = sampler_space();
    const struct child *child = start(0, run_programs);
    assert_true(has_stopped(child));
    struct stack before = sample_program(space, child);
    run_on(child);
    struct stack after = sample_program(space, child);
    assert_ptr_equal(after.ips[1], before.ips[1]);
    finish(child, NULL);
    unw_destroy_addr_space(space);
}

/* As fork, but with that id. */
static pid_t fork_as(pid_t pid)
{
    enum { CLONE3 = 435, EXIT_SIGNAL = 4, SET_TID = 8, SET_TID_SIZE, WORDS };
    uint64_t args[WORDS] = {
        [EXIT_SIGNAL] = SIGCHLD, [SET_TID] = (uintptr_t)&pid, [SET_TID_SIZE] = 1};
    return (pid_t)syscall(CLONE3, args, sizeof args);
}

static void sampler_follows_a_reused_id(void **state)
{
    (void)state;
    unw_addr_space_t space = sampler_space();
    const struct child *child = start(0, run_programs);
    assert_true(has_stopped(child));
    sample_program(space, child);
    finish(child, NULL);
    pid_t pid = fork_as(child->pid);
    if (!pid) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        be_traced();
        execl(programs[1], programs[1], (char *)NULL);
        _exit(1);
    }
    if (pid > 0) {
        assert_true(has_stopped(child));
        sample_program(space, child);
        finish(child, NULL);
    }
    unw_destroy_addr_space(space);
    if (pid < 0) {
        print_message("a process cannot choose its id here\n");
        skip();
    }
}

static FRAME void *idle(void *unused)
{
    self->second_thread = gettid();
    for (;;)
        pause();
    return unused;
}

static void start_second_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, idle, NULL);
    while (!self->second_thread)
        sched_yield();
}

static void stop_with_two_threads(void)
{
    start_second_thread();
    alternate_plugins();
}

/* Without a descriptor to spare, the maps cannot be read again. */
static struct stack sample_without_files(unw_addr_space_t space, pid_t tid)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, files.rlim_max});
    struct stack stack = sample(space, tid);
    setrlimit(RLIMIT_NOFILE, &files);
    return stack;
}

static void sampler_reads_the_maps_once(void **state)
{
    (void)state;
    unw_addr_space_t space = sampler_space(), other = sampler_space();
    const struct child *child = start(0, stop_with_two_threads);
    assert_true(has_stopped(child));
    pid_t second = child->second_thread;
    assert_int_equal(ptrace(PTRACE_ATTACH, second, 0, 0), 0);
    assert_int_equal(waitpid(second, NULL, __WALL), second);

    /* This loads the shapes, which all spaces share. */
    int depth = sample(other, second).count;
    assert_in_range(depth, 3, 9);
    assert_sampled(space, child);
    struct stack stack = sample_without_files(space, child->pid);
    assert_true(shadow_matches(&child->notes, stack.ips, stack.count));
    assert_int_equal(sample_without_files(space, second).count, depth);
    unw_flush_cache(space, 0, 0);
    assert_int_equal(sample_without_files(space, child->pid).count, 1);

    kill(child->pid, SIGKILL);
    assert_int_equal(waitpid(second, NULL, __WALL), second);
    finish(child, NULL);
    unw_destroy_addr_space(space);
    unw_destroy_addr_space(other);
}

static bool is_mapped_here(const char *path)
{
    char line[PATH_MAX + 128];
    bool is_found = false;
    FILE *maps = fopen("/proc/self/maps", "re");
    while (fgets(line, sizeof line, maps))
        is_found |= strstr(line, path) != NULL;
    fclose(maps);
    return is_found;
}

static void sampler_lets_go_of_files(void **state)
{
    (void)state;
    enum { DESTROY_TARGET, SAMPLE_ANOTHER, DESTROY_SPACE, WAYS };
    for (int way = 0; way < WAYS; way++) {
        unw_addr_space_t space = sampler_space();
        const struct child *child = start(0, run_programs);
        assert_true(has_stopped(child));
        sample_program(space, child);
        assert_true(is_mapped_here(programs[0]));
        unw_cursor_t cursor;
        void *target = way == DESTROY_TARGET ? _UPT_create(child->pid) : NULL;
        if (target)
            assert_int_equal(unw_init_remote(&cursor, space, target), 0);
        finish(child, NULL);
        _UPT_destroy(target);
        if (way == SAMPLE_ANOTHER) {
            assert_true(has_stopped(start(0, alternate_plugins)));
            assert_sampled(space, child);
            finish(child, NULL);
        }
        if (way == DESTROY_SPACE)
            unw_destroy_addr_space(space);
        assert_false(is_mapped_here(programs[0]));
        if (way != DESTROY_SPACE)
            unw_destroy_addr_space(space);
    }
}

/* ---- Cores ---- */

static void dump_core(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_CORE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_CORE, &limit);
    start_second_thread();
    call_plugin(0);
}

static bool has_frame(unw_addr_space_t space, struct UCD_info *core, const char *wanted)
{
    unw_cursor_t cursor;
    char name[64];
    assert_int_equal(unw_init_remote(&cursor, space, core), 0);
    do
        if (!unw_get_proc_name(&cursor, name, sizeof name, NULL) && !strcmp(name, wanted))
            return true;
    while (unw_step(&cursor) > 0);
    return false;
}

static void a_core_alone_is_enough(void **state)
{
    (void)state;
    errno = 0;
    assert_null(_UCD_create(plugins[0]));
    assert_int_equal(errno, ENOEXEC);
    assert_null(_UCD_create("missing"));
    assert_int_equal(errno, ENOENT);

    if (!writes_cores_here()) {
        print_message("the kernel writes no core in the working directory\n");
        skip();
    }
    const struct child *child = start(0, dump_core);
    glob_t found;
    assert_false(has_stopped(child));
    assert_int_equal(glob("core*", 0, NULL, &found), 0);
    struct UCD_info *core = _UCD_create(found.gl_pathv[0]);
    unw_addr_space_t space = unw_create_addr_space(&_UCD_accessors, 0);
    assert_non_null(core);
    assert_int_equal(_UCD_get_num_threads(core), 2);
    assert_int_equal(_UCD_get_pid(core), child->pid);
    assert_int_equal(_UCD_get_cursig(core), SIGTRAP);
    assert_in_plugin(space, core, child);
    assert_file(space, core, child, 0);
    _UCD_select_thread(core, 1);
    _UCD_select_thread(core, 2);
    _UCD_select_thread(core, -1);
    assert_int_equal(_UCD_get_pid(core), child->second_thread);
    assert_true(has_frame(space, core, "idle"));
    _UCD_destroy(core);

    assert_int_equal(rename(plugins[0], "moved.so"), 0);
    core = _UCD_create(found.gl_pathv[0]);
    assert_false(has_frame(space, core, "plugin"));
    assert_int_equal(_UCD_add_backing_file_at_vaddr(core, (uintptr_t)child->plugin, plugins[1]),
                     -1);
    assert_int_equal(_UCD_add_backing_file_at_segment(core, 9999, "moved.so"), -1);
    assert_int_equal(_UCD_add_backing_file_at_vaddr(core, (uintptr_t)child->plugin, "moved.so"), 0);
    assert_in_plugin(space, core, child);
    _UCD_destroy(core);
    assert_int_equal(rename("moved.so", plugins[0]), 0);
    assert_int_equal(unlink(found.gl_pathv[0]), 0);
    globfree(&found);
    unw_destroy_addr_space(space);
}

int main(int argc, char **argv)
{
    plugins = argv + 1;
    programs = argv + 3;
    children =
        mmap(NULL, 2 * sizeof *children, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if ((argc != 3 && argc != 5) || children == MAP_FAILED)
        return 2;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(trap_4_two_tracees_share_a_space),
        cmocka_unit_test(nothing_stale_is_served_after_a_run),
        cmocka_unit_test(direct_calls_reach_the_tracee),
        cmocka_unit_test(a_tracee_resumes_in_an_outer_frame),
        cmocka_unit_test(announced_code_is_followed),
        cmocka_unit_test(a_core_alone_is_enough),
    };
    const struct CMUnitTest samplers[] = {
        cmocka_unit_test(sampler_follows_dlopen_and_dlclose),
        cmocka_unit_test(sampler_follows_a_rebuilt_plugin),
        cmocka_unit_test(sampler_names_the_file_that_is_loaded),
        cmocka_unit_test(sampler_sees_a_module_replace_generated_code),
        cmocka_unit_test(sampler_tells_members_apart),
        cmocka_unit_test(sampler_follows_exec),
        cmocka_unit_test(sampler_follows_a_reused_id),
        cmocka_unit_test(sampler_reads_the_maps_once),
        cmocka_unit_test(sampler_lets_go_of_files),
    };
    return argc == 3 ? cmocka_run_group_tests(tests, NULL, NULL)
                     : cmocka_run_group_tests(samplers, NULL, NULL);
}

/* sampler PLUGIN PLUGIN PROGRAM PROGRAM: the ptrace accessors as samplers use them, with a target
 * for each stack. The programs are two builds of program.S. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/reg.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "compat/tracee.h"
#include "remote/made_object.h"
#include "remote/map_member.h"

static char **programs;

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

int main(int argc, char **argv)
{
    if (argc != 5 || !prepare_children(argv + 1))
        return 2;
    programs = argv + 3;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sampler_follows_dlopen_and_dlclose),
        cmocka_unit_test(sampler_follows_a_rebuilt_plugin),
        cmocka_unit_test(sampler_names_the_file_that_is_loaded),
        cmocka_unit_test(sampler_sees_a_module_replace_generated_code),
        cmocka_unit_test(announced_code_is_followed),
        cmocka_unit_test(sampler_tells_members_apart),
        cmocka_unit_test(sampler_follows_exec),
        cmocka_unit_test(sampler_follows_a_reused_id),
        cmocka_unit_test(sampler_reads_the_maps_once),
        cmocka_unit_test(sampler_lets_go_of_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* coredump PLUGIN PLUGIN: the core accessors. */
#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unspool/libunwind-coredump.h>

#include "compat/tracee.h"
#include "support/machine.h"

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
    if (argc != 3 || !prepare_children(argv + 1))
        return 2;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_core_alone_is_enough),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

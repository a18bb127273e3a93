/* tracer PLUGIN PLUGIN: the ptrace accessors, with one target for each tracee. */
#include "compat/tracee.h"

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

int main(int argc, char **argv)
{
    if (argc != 3 || !prepare_children(argv + 1))
        return 2;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(trap_4_two_tracees_share_a_space),
        cmocka_unit_test(nothing_stale_is_served_after_a_run),
        cmocka_unit_test(direct_calls_reach_the_tracee),
        cmocka_unit_test(a_tracee_resumes_in_an_outer_frame),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

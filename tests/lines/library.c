/* The public calls, on this program's own lines: __LINE__ is the truth. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>

#include "remote/self.h"
#include "support/unit.h"

static struct {
    uint64_t address;
    uint32_t lines[2];
} site;

static __attribute__((noinline)) void note_call(uint32_t inner, uint32_t outer)
{
    site.address = (uint64_t)__builtin_return_address(0) - 1;
    site.lines[0] = inner;
    site.lines[1] = outer;
}

static inline __attribute__((always_inline)) void inlined(uint32_t outer)
{
    note_call(__LINE__, outer);
    __asm__ volatile(""); /* no tail call */
}

static __attribute__((noinline)) int holder(void **unused)
{
    (void)unused;
    inlined(__LINE__);
    return 0;
}

struct answer {
    int count, wanted, error;
    bool is_wrong;
};

static int note_function(void *arg, const struct unspool_source *source)
{
    struct answer *answer = arg;
    int index = answer->count++;
    answer->error = source->error;
    answer->is_wrong |= index > 1 || source->size != sizeof *source || !source->name ||
                        strcmp(source->name, index ? "holder" : "inlined") != 0 || !source->file ||
                        !strstr(source->file, "tests/lines/library.c") ||
                        source->line != site.lines[index] || source->is_inlined != !index ||
                        !source->module || !source->symbol ||
                        site.address - source->symbol_offset != (uint64_t)holder;
    return answer->count == answer->wanted;
}

/* A null space is this process. */
static struct answer ask(const unspool_space *space, int wanted)
{
    struct answer answer = {.wanted = wanted};
    int count = space ? unspool_space_lookup(space, site.address, note_function, &answer)
                      : unspool_lookup((void *)site.address, note_function, &answer);
    answer.is_wrong |= count != answer.count;
    return answer;
}

static bool is_right(const unspool_space *space)
{
    struct answer answer = ask(space, 0);
    return !answer.is_wrong && !answer.error && answer.count == 2;
}

static void *ask_often(void *space)
{
    for (int i = 0; i < 20; i++)
        if (!is_right(space))
            return &site;
    return NULL;
}

static void ask_in_threads(unspool_space *space)
{
    pthread_t threads[4];
    void *failure;
    for (int i = 0; i < 4; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, ask_often, space), 0);
    for (int i = 0; i < 4; i++) {
        pthread_join(threads[i], &failure);
        assert_null(failure);
    }
}

TEST(threads_may_be_the_first_to_ask_in_this_process)
{
    ask_in_threads(NULL);
}

TEST(a_visitor_may_stop_and_bad_arguments_are_refused)
{
    unspool_space *space = space_of_self();
    assert_int_equal(ask(NULL, 1).count, 1);
    assert_int_equal(ask(space, 1).count, 1);
    assert_int_equal(unspool_lookup(NULL, note_function, NULL), -ENOENT);
    assert_int_equal(unspool_space_lookup(space, 0, note_function, NULL), -ENOENT);
    assert_int_equal(unspool_lookup((void *)site.address, NULL, NULL), -EINVAL);
    assert_int_equal(unspool_space_lookup(space, site.address, NULL, NULL), -EINVAL);
    assert_int_equal(unspool_space_lookup(NULL, site.address, note_function, NULL), -EINVAL);

    const struct text text = text_at(site.address);
    map_text(space, &text, "/dev/null/absent");
    assert_int_equal(ask(space, 0).error, -ENOTDIR);
    map_text(space, &text, NULL);
    assert_int_equal(ask(space, 0).error, -UNSPOOL_ENOLINES);
    unspool_space_free(space);
}

TEST(spaces_share_lines_under_the_cap)
{
    size_t limit = unspool_set_memory_limit(0);
    unspool_space *one = space_of_self(), *two = space_of_self();
    int64_t bare = unspool_stat(UNSPOOL_STAT_MODULE_BYTES);
    ask_in_threads(one);
    assert_true(is_right(one));
    assert_int_equal(unspool_stat(UNSPOOL_STAT_MODULE_BYTES), bare);

    unspool_set_memory_limit(limit);
    struct unspool_location location;
    unspool_space_locate(one, site.address, &location, sizeof location);
    int64_t named = unspool_stat(UNSPOOL_STAT_MODULE_BYTES);
    assert_true(is_right(one));
    int64_t loaded = unspool_stat(UNSPOOL_STAT_MODULE_BYTES);
    assert_true(loaded > named + PAGE);
    assert_true(is_right(two));
    assert_int_equal(unspool_stat(UNSPOOL_STAT_MODULE_BYTES), loaded);
    unspool_space_free(one);
    unspool_space_free(two);
}

static int note_error(void *error, const struct unspool_source *source)
{
    *(int *)error = source->error;
    return 0;
}

static int error_at(const unspool_space *space, uint64_t address)
{
    int error = 1;
    if (space)
        unspool_space_lookup(space, address, note_error, &error);
    else
        unspool_lookup((void *)address, note_error, &error);
    return error;
}

static unspool_space *space_with_libc_lines(void)
{
    unspool_space *space = space_of_self();
    struct unspool_location libc;
    char path[PATH_MAX];
    assert_int_equal(unspool_space_locate(space, (uint64_t)getppid, &libc, sizeof libc), 0);
    char *end = stpcpy(path, "/usr/lib/debug/.build-id/");
    for (size_t i = 0; i < libc.build_id_size; i++)
        end += sprintf(end, i ? "%02x" : "%02x/", libc.build_id[i]);
    memcpy(end, ".debug", sizeof ".debug");
    if (access(path, R_OK)) {
        print_message("libc's debug file is not installed (libc6-dbg)\n");
        unspool_space_free(space);
        skip();
    }
    assert_int_equal(error_at(space, (uint64_t)getppid), 0);
    return space;
}

TEST(the_cap_takes_sections_before_what_was_read_from_them)
{
    unspool_space *space = space_with_libc_lines();
    int64_t loaded = unspool_stat(UNSPOOL_STAT_MODULE_BYTES);
    size_t limit = unspool_set_memory_limit(loaded - (1 << 20));
    int64_t shed = unspool_stat(UNSPOOL_STAT_MODULE_BYTES);
    assert_in_range(shed, 1, loaded - (1 << 20));
    unspool_set_memory_limit(limit);
    assert_int_equal(error_at(space, (uint64_t)getppid), 0);
    assert_int_equal(unspool_stat(UNSPOOL_STAT_MODULE_BYTES), shed);
    assert_int_equal(error_at(space, (uint64_t)getcontext), 0);
    unspool_space_free(space);
}

TEST(a_new_debug_path_is_searched_afresh)
{
    unspool_space *space = space_with_libc_lines();
    assert_int_equal(unspool_set_debug_path("/dev/null"), 0);
    assert_int_equal(error_at(space, (uint64_t)getppid), -UNSPOOL_ENOLINES);
    assert_int_equal(error_at(NULL, (uint64_t)getppid), -UNSPOOL_ENOLINES);
    assert_int_equal(unspool_set_debug_path(NULL), 0);
    assert_int_equal(error_at(space, (uint64_t)getppid), 0);
    assert_int_equal(error_at(NULL, (uint64_t)getppid), 0);
    unspool_space_free(space);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_may_be_the_first_to_ask_in_this_process),
        cmocka_unit_test(a_visitor_may_stop_and_bad_arguments_are_refused),
        cmocka_unit_test(spaces_share_lines_under_the_cap),
        cmocka_unit_test(the_cap_takes_sections_before_what_was_read_from_them),
        cmocka_unit_test(a_new_debug_path_is_searched_afresh)};
    return cmocka_run_group_tests(tests, holder, NULL);
}

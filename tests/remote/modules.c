/* Mappings, the files behind them, and the modules that spaces share. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "remote/self.h"
#include "support/random.h"

static struct sample sample;
static struct text program;
static uint8_t *image;
static size_t image_size;
static char directory[] = "/tmp/unspool-test.XXXXXX", copy_path[sizeof directory + 8];

static int set_up(void **state)
{
    (void)state;
    struct shadow shadow = {0};
    sample_below(&shadow, &sample, 5);
    program = text_at((uint64_t)set_up);
    FILE *file = fopen(program.path, "re");
    struct stat status = {0};
    assert_int_equal(fstat(fileno(file), &status), 0);
    image_size = status.st_size;
    image = malloc(image_size);
    assert_int_equal(fread(image, 1, image_size, file), image_size);
    fclose(file);
    assert_non_null(mkdtemp(directory));
    snprintf(copy_path, sizeof copy_path, "%s/copy", directory);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    free(image);
    unlink(copy_path);
    return rmdir(directory);
}

static void write_copy(const void *bytes, size_t size)
{
    int fd = open(copy_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    assert_int_equal(write(fd, bytes, size), size);
    close(fd);
}

static void drop_what_is_loaded(void)
{
    unspool_set_memory_limit(unspool_set_memory_limit(0));
}

static void assert_ends_in_program(const unspool_space *space, const char *path, int error)
{
    struct trace trace = trace_of(space, &sample.snapshot);
    assert_int_equal(trace.count, 1);
    assert_int_equal(trace.end, UNSPOOL_END_NO_FILE);
    struct unspool_location location = locate(space, trace.ips[0]);
    assert_int_equal(location.error, error);
    assert_text_equal(location.module, path);
    assert_int_equal(location.file_offset, trace.ips[0] - program.start + program.offset);
    assert_null(location.symbol);
    assert_string_not_equal(unspool_error_text(error), unspool_error_text(INT_MIN));
}

static void describes_an_address(void **state)
{
    (void)state;
    unspool_space *space = space_of_self();
    uint64_t address = (uint64_t)sample_here + 3;
    struct unspool_location location = locate(space, address);
    assert_text_equal(location.module, program.path);
    assert_text_equal(location.symbol, "sample_here");
    assert_int_equal(location.symbol_offset, 3);
    assert_int_equal(location.elf_address, address - program.bias);
    assert_memory_equal(image + location.file_offset, (void *)address, 16);
    assert_int_equal(location.map_start, program.start);
    assert_int_equal(location.map_size, program.size);
    assert_int_equal(location.error, 0);

    /* A caller that knows fewer fields gets no more. */
    memset(&location, 0x55, sizeof location);
    size_t known = offsetof(struct unspool_location, elf_address);
    assert_int_equal(unspool_space_locate(space, address, &location, known), 0);
    assert_int_equal(location.elf_address, 0x5555555555555555);
    assert_int_equal(unspool_space_locate(space, 1, &location, sizeof location), -ENOENT);
    unspool_space_free(space);
}

static void refuses_another_build_id(void **state)
{
    (void)state;
    unspool_space *space = space_of_self();
    struct unspool_location location = locate(space, program.start);
    assert_int_equal(location.build_id_size, 8);
    assert_memory_equal(location.build_id, "\x01\x23\x45\x67\x89\xab\xcd\xef", 8);
    assert_true(unwinds_right(space, &sample)); /* warm shapes must not serve it either */

    assert_int_equal(unspool_space_map_file(space, program.start, program.size, program.offset,
                                            program.path, "\x01\x23\x45\x67\x89\xab\xcd\xee", 8),
                     -UNSPOOL_EBUILDID);
    assert_ends_in_program(space, program.path, -UNSPOOL_EBUILDID);
    assert_int_equal(locate(space, program.start).build_id[7], 0xee);
    assert_int_equal(unspool_space_map_file(space, program.start, program.size, program.offset,
                                            program.path, "\x01\x23\x45\x67\x89\xab\xcd\xef", 8),
                     0);
    assert_true(unwinds_right(space, &sample));
    unspool_space_free(space);
}

static void assert_refused(unspool_space *space, const char *path, int error)
{
    assert_int_equal(map_text(space, &program, path), error);
    assert_ends_in_program(space, path, error);
}

static void says_why_a_file_is_unusable(void **state)
{
    (void)state;
    unspool_space *space = space_of_self();
    unlink(copy_path);
    assert_refused(space, copy_path, -ENOENT);
    assert_refused(space, directory, -UNSPOOL_ENOTELF);
    assert_int_equal(mkfifo(copy_path, 0600), 0);
    assert_refused(space, copy_path, -UNSPOOL_ENOTELF);
    unlink(copy_path);
    write_copy("#!/bin/sh\n", 10);
    assert_refused(space, copy_path, -UNSPOOL_ENOTELF);
    Elf64_Ehdr header = *(Elf64_Ehdr *)image;
    header.e_machine = ON_HOST(EM_AARCH64, EM_X86_64);
    write_copy(&header, sizeof header);
    assert_refused(space, copy_path, -UNSPOOL_EFOREIGN);

    assert_int_equal(unspool_space_map_file(space, PAGE, PAGE, 1ULL << 40, program.path, NULL, 0),
                     -ERANGE);
    assert_int_equal(unspool_space_map_file(space, PAGE, 0, 0, NULL, NULL, 0), -EINVAL);
    assert_int_equal(unspool_space_unmap(space, PAGE, UINT64_MAX), -EINVAL);
    unspool_space_free(space);
}

static void maps_bytes(void **state)
{
    (void)state;
    unspool_space *space = space_of_self();
    uint8_t *bytes = memcpy(malloc(image_size), image, image_size);
    assert_int_equal(unspool_space_map_bytes(space, program.start, program.size, program.offset,
                                             "[bytes]", bytes, image_size),
                     0);
    memset(bytes, 0, image_size);
    drop_what_is_loaded();
    assert_true(unwinds_right(space, &sample));
    assert_text_equal(locate(space, (uint64_t)sample_here).symbol, "sample_here");
    assert_int_equal(unspool_space_map_bytes(space, program.start, program.size, program.offset,
                                             "[zeros]", bytes, image_size),
                     -UNSPOOL_ENOTELF);
    assert_ends_in_program(space, "[zeros]", -UNSPOOL_ENOTELF);
    free(bytes);
    unspool_space_free(space);
}

/* With nothing loaded from it yet. */
static unspool_space *space_with_copy(void)
{
    unspool_space *space = space_of_self();
    unlink(copy_path);
    write_copy(image, image_size);
    assert_int_equal(map_text(space, &program, copy_path), 0);
    drop_what_is_loaded();
    return space;
}

static void file_may_go_after_it_is_mapped(void **state)
{
    (void)state;
    unspool_space *space = space_with_copy();
    unlink(copy_path);
    assert_true(unwinds_right(space, &sample));
    write_copy("another file", 12);
    drop_what_is_loaded();
    assert_true(unwinds_right(space, &sample));
    assert_text_equal(locate(space, (uint64_t)sample_here).symbol, "sample_here");
    unspool_space_free(space);
}

static void file_that_is_rewritten_is_not_believed(void **state)
{
    (void)state;
    unspool_space *space = space_with_copy();
    write_copy(image, PAGE);
    assert_ends_in_program(space, copy_path, -ESTALE);
    /* The failure was this file's, not the module's. */
    unspool_space *other = space_of_self();
    assert_true(unwinds_right(other, &sample));
    unspool_space_free(other);
    unspool_space_free(space);
}

/* libc has enough FDEs for the first few to be read one by one. */
static unspool_space *space_with_libc_copy(void)
{
    drop_what_is_loaded();
    unspool_space *space = space_of_self();
    struct text libc = text_at((uint64_t)dlsym(RTLD_DEFAULT, "getppid"));
    unlink(copy_path);
    int from = open(libc.path, O_RDONLY | O_CLOEXEC);
    int to = open(copy_path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    assert_true(sendfile(to, from, NULL, INT_MAX) > 0);
    assert_int_equal(futimens(to, (struct timespec[2]){{0}}), 0);
    close(from);
    close(to);
    assert_int_equal(map_text(space, &libc, copy_path), 0);
    return space;
}

/* From the first instruction of a function that was called from address PAGE. */
static struct trace trace_from(const unspool_space *space, const char *function)
{
    static const uint64_t stack[] = {PAGE};
    struct unspool_snapshot snapshot = {.known = RIP_AND_RSP,
                                        .stack = stack,
                                        .stack_size = sizeof stack,
                                        .stack_address = (uint64_t)stack};
    snapshot.regs[UNSPOOL_RSP] = (uint64_t)stack;
    snapshot.regs[UNSPOOL_RIP] = (uint64_t)dlsym(RTLD_DEFAULT, function);
    return trace_of(space, &snapshot);
}

static void one_stack_copies_no_large_table(void **state)
{
    (void)state;
    enum { LIBC_TABLES_MIN = 100 << 10 };
    unspool_space *space = space_with_libc_copy();
    int64_t before = unspool_stat(UNSPOOL_STAT_MODULE_BYTES);
    assert_true(unwinds_right(space, &sample));
    assert_in_range(unspool_stat(UNSPOOL_STAT_MODULE_BYTES) - before, 1, LIBC_TABLES_MIN);

    /* What was learned outlives the file, and the rest is missed. */
    assert_int_equal(truncate(copy_path, PAGE), 0);
    assert_true(unwinds_right(space, &sample));
    assert_int_equal(trace_from(space, "getppid").end, UNSPOOL_END_NO_FILE);
    unspool_space_free(space);

    space = space_with_libc_copy();
    struct unspool_snapshot snapshot = sample.snapshot;
    for (int i = 0; i < 64; i++) {
        snapshot.regs[UNSPOOL_RIP] = (uint64_t)dlsym(RTLD_DEFAULT, "getppid") + 1 + i;
        trace_of(space, &snapshot);
    }
    assert_int_equal(truncate(copy_path, PAGE), 0);
    assert_int_equal(trace_from(space, "getppid").ips[1], PAGE);
    unspool_space_free(space);
}

static void touch_copy(int number)
{
    (void)number;
    utimensat(AT_FDCWD, copy_path, NULL, 0);
}

static void fde_read_during_a_write_is_not_believed(void **state)
{
    (void)state;
    unspool_space *space = space_with_libc_copy();
    /* The signal comes as the first read of the file returns. */
    int watcher = inotify_init1(IN_CLOEXEC);
    if (watcher < 0 || inotify_add_watch(watcher, copy_path, IN_ACCESS | IN_ONESHOT) < 0) {
        print_message("inotify is not available\n");
        unspool_space_free(space);
        skip();
    }
    signal(SIGIO, touch_copy);
    assert_int_equal(fcntl(watcher, F_SETOWN, getpid()), 0);
    assert_int_equal(fcntl(watcher, F_SETFL, O_ASYNC), 0);
    struct trace trace = trace_from(space, "getppid");
    close(watcher);
    assert_int_equal(trace.count, 1);
    assert_int_equal(trace.end, UNSPOOL_END_NO_FILE);
    unspool_space_free(space);
}

/* The name's symbol is wiped, in ways that leave the file's size and time as they were. */
static void names_that_are_rewritten_are_not_believed(void **state)
{
    (void)state;
    uint8_t *bytes = memcpy(malloc(image_size), image, image_size), *end = bytes + image_size;
    uint8_t *id = memmem(bytes, PAGE, "GNU\0\x01\x23\x45\x67", 8);
    assert_non_null(id);
    id[0] = 'X';
    uint64_t value = (uint64_t)sample_here - program.bias;
    for (int is_deleted = 0; is_deleted < 2; is_deleted++) {
        struct stat status;
        unspool_space *space = space_of_self();
        unlink(copy_path);
        write_copy(bytes, image_size);
        assert_int_equal(map_text(space, &program, copy_path), 0);
        assert_int_equal(locate(space, (uint64_t)sample_here).build_id_size, 0);
        assert_text_equal(locate(space, (uint64_t)sample_here).symbol, "sample_here");
        drop_what_is_loaded();

        int fd = open(copy_path, O_WRONLY | O_CLOEXEC);
        assert_int_equal(fstat(fd, &status), 0);
        for (uint8_t *at = bytes + PAGE; (at = memmem(at, end - at, &value, sizeof value)); at++)
            assert_int_equal(pwrite(fd, &(uint64_t){0}, sizeof value, at - bytes), sizeof value);
        if (is_deleted)
            unlink(copy_path);
        else
            futimens(fd, (struct timespec[]){status.st_atim, status.st_mtim});
        close(fd);
        assert_int_equal(locate(space, (uint64_t)sample_here).error, -ESTALE);
        unspool_space_free(space);
    }
    free(bytes);
}

enum { MODEL_PAGES = 200, MODEL_SPACES = 4 };

struct model {
    unspool_space *space;
    struct {
        uint32_t name; /* 0 if it is not mapped */
        uint64_t offset;
    } pages[MODEL_PAGES];
};

static void assert_like_model(const struct model *model)
{
    for (uint64_t page = 0; page < MODEL_PAGES; page++) {
        struct unspool_location found;
        int error = unspool_space_locate(model->space, page * PAGE + 5, &found, sizeof found);
        assert_int_equal(error, model->pages[page].name ? 0 : -ENOENT);
        if (!error) {
            assert_int_equal(strtoul(found.module + sizeof directory, NULL, 10),
                             model->pages[page].name);
            assert_int_equal(found.file_offset, model->pages[page].offset + 5);
        }
    }
}

static void mappings_follow_mmap_and_fork(void **state)
{
    (void)state;
    static struct model models[MODEL_SPACES];
    uint64_t seed = 1;
    for (int i = 0; i < MODEL_SPACES; i++)
        assert_int_equal(unspool_space_new(&models[i].space), 0);
    for (uint32_t step = 1; step <= 3000; step++) {
        struct model *model = &models[random_below(&seed, MODEL_SPACES)];
        uint64_t first = random_below(&seed, MODEL_PAGES), offset = random_below(&seed, 9) * PAGE;
        uint64_t count = 1 + random_below(&seed, step % 16 ? 4 : MODEL_PAGES / 4);
        uint32_t name = random_below(&seed, 3) ? step : 0;
        char path[sizeof directory + 16];
        snprintf(path, sizeof path, "%s/%u", directory, name);
        if (name)
            unspool_space_map_file(model->space, first * PAGE, count * PAGE, offset, path, NULL, 0);
        else
            assert_int_equal(unspool_space_unmap(model->space, first * PAGE, count * PAGE), 0);
        for (uint64_t i = 0; i < count && first + i < MODEL_PAGES; i++) {
            model->pages[first + i].name = name;
            model->pages[first + i].offset = offset + i * PAGE;
        }
        if (step % 100 == 0 && model != models) {
            unspool_space_free(models->space);
            *models = *model;
            assert_int_equal(unspool_space_copy(model->space, &models->space), 0);
        }
        assert_like_model(&models[step % MODEL_SPACES]);
    }
    for (int i = 0; i < MODEL_SPACES; i++)
        unspool_space_free(models[i].space);
}

static void spaces_share_modules(void **state)
{
    (void)state;
    enum { SPACES = 1000 };
    static unspool_space *spaces[SPACES];
    drop_what_is_loaded();
    assert_int_equal(unspool_stat(UNSPOOL_STAT_MODULES), 0);
    assert_int_equal(unspool_stat(UNSPOOL_STAT_MODULE_BYTES), 0);
    spaces[0] = space_with_copy();
    assert_true(unwinds_right(spaces[0], &sample));
    int64_t modules = unspool_stat(UNSPOOL_STAT_MODULES);
    int64_t bytes = unspool_stat(UNSPOOL_STAT_MODULE_BYTES);
    assert_in_range(modules, 3, 4);

    for (int i = 1; i < SPACES; i++) {
        spaces[i] = space_of_self();
        assert_true(unwinds_right(spaces[i], &sample));
    }
    assert_int_equal(unspool_stat(UNSPOOL_STAT_MODULES), modules);
    assert_int_equal(unspool_stat(UNSPOOL_STAT_MODULE_BYTES), bytes);

    /* The same shapes serve the module at another address. */
    enum { SHIFT = 16 << 20 };
    struct text moved = program;
    moved.start -= SHIFT;
    assert_int_equal(map_text(spaces[1], &moved, program.path), 0);
    struct unspool_snapshot snapshot = sample.snapshot;
    snapshot.regs[UNSPOOL_RIP] -= SHIFT;
    struct trace trace = trace_of(spaces[1], &snapshot);
    assert_true(is_stack_of(&sample, &trace));
    for (int i = 0; i < SPACES; i++)
        unspool_space_free(spaces[i]);
}

static void cap_holds_for_mapped_modules(void **state)
{
    (void)state;
    enum { CAP = 32 << 10 };
    unspool_space *space = space_of_self();
    assert_true(unwinds_right(space, &sample));
    const char *name = locate(space, (uint64_t)sample_here).symbol;
    assert_non_null(locate(space, (uint64_t)getppid).symbol);
    assert_true(unspool_stat(UNSPOOL_STAT_MODULE_BYTES) > 2 * CAP);

    size_t former = unspool_set_memory_limit(CAP);
    for (int round = 0; round < 3; round++) {
        assert_in_range(unspool_stat(UNSPOOL_STAT_MODULE_BYTES), 1, CAP);
        assert_true(unwinds_right(space, &sample));
        assert_in_range(unspool_stat(UNSPOOL_STAT_MODULE_BYTES), 1, CAP);
        assert_text_equal(locate(space, (uint64_t)getppid).symbol, "getppid");
    }
    assert_text_equal(name, "sample_here");
    assert_int_equal(unspool_set_memory_limit(former), CAP);
    unspool_space_free(space);
}

static atomic_bool is_over;
static atomic_int walks, wrong_walks;

static void *keep_unwinding(void *shared)
{
    while (!is_over) {
        unspool_space *own;
        struct unspool_location location;
        wrong_walks += unspool_space_copy(shared, &own) || map_text(own, &program, program.path) ||
                       !unwinds_right(own, &sample) || !unwinds_right(shared, &sample) ||
                       unspool_space_locate(own, (uint64_t)set_up, &location, sizeof location) ||
                       !location.symbol || strcmp(location.symbol, "set_up") != 0;
        unspool_space_free(own);
        walks++;
    }
    return NULL;
}

/* The threads that were in a walk are gone, and must not hold memory up. */
static inline _Noreturn void check_in_child(const unspool_space *space)
{
    alarm(120);
    bool is_right = unwinds_right(space, &sample);
    unspool_set_memory_limit(0);
    _exit(!is_right || unspool_stat(UNSPOOL_STAT_MODULE_BYTES) > 16 << 10);
}

static void threads_unwind_while_memory_is_dropped(void **state)
{
    (void)state;
    enum { THREADS = 4 };
    unspool_space *space = space_of_self();
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, keep_unwinding, space), 0);
    int failed_children = 0;
    for (int round = 0; round < 100; round++) {
        for (int seen = walks; walks < seen + 2;)
            usleep(100);
        drop_what_is_loaded();
/* A sanitizer's malloc may stay locked in the child. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(UNSPOOL_RACE_CHECK)
        if (round % 4 == 0) {
            int status = 1;
            pid_t child = fork();
            if (!child)
                check_in_child(space);
            waitpid(child, &status, 0);
            failed_children += status != 0;
        }
#endif
    }
    is_over = true;
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(wrong_walks, 0);
    assert_int_equal(failed_children, 0);
    unspool_space_free(space);
    drop_what_is_loaded();
    assert_int_equal(unspool_stat(UNSPOOL_STAT_MODULE_BYTES), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(describes_an_address),
        cmocka_unit_test(refuses_another_build_id),
        cmocka_unit_test(says_why_a_file_is_unusable),
        cmocka_unit_test(maps_bytes),
        cmocka_unit_test(file_may_go_after_it_is_mapped),
        cmocka_unit_test(file_that_is_rewritten_is_not_believed),
        cmocka_unit_test(one_stack_copies_no_large_table),
        cmocka_unit_test(fde_read_during_a_write_is_not_believed),
        cmocka_unit_test(names_that_are_rewritten_are_not_believed),
        cmocka_unit_test(mappings_follow_mmap_and_fork),
        cmocka_unit_test(spaces_share_modules),
        cmocka_unit_test(cap_holds_for_mapped_modules),
        cmocka_unit_test(threads_unwind_while_memory_is_dropped),
    };
#ifdef UNSPOOL_RACE_CHECK
    cmocka_set_test_filter("threads_*");
#endif
    return cmocka_run_group_tests(tests, set_up, tear_down);
}

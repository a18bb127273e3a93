/* What is loaded from a file outlives that file, and is counted. */
#include <errno.h>
#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <cmocka.h>

#include "image/symbols.h"
#include "image/tables.h"
#include "local/host.h"
#include "local/loader.h"

int main(void);

static uint64_t elf_address_of_main(void)
{
    struct loaded program;
    assert_true(usp_loader_find((uint64_t)main, &program));
    return (uint64_t)main - program.bias;
}

static int open_own_copy(struct image_file *source)
{
    char path[32];
    int copy = memfd_create("copy", 0), self = open("/proc/self/exe", O_RDONLY);
    assert_true(sendfile(copy, self, NULL, INT_MAX) > 0);
    close(self);
    snprintf(path, sizeof path, "/proc/self/fd/%d", copy);
    assert_int_equal(usp_image_file_open(source, path), 0);
    return copy;
}

static void a_truncated_file_does_no_harm(void **state)
{
    (void)state;
    struct image_file source;
    struct symbol_index names, late_names;
    struct frames tables, late_tables;
    const struct origin origin = {0};
    int copy = open_own_copy(&source);
    assert_int_equal(usp_symbols_load(&names, &source.elf, &origin, &HOST->plt), 0);
    assert_int_equal(usp_frames_load_eh(&tables, &source.elf), 0);

    assert_int_equal(ftruncate(copy, PAGE_BYTES), 0);
    assert_int_equal(usp_symbols_load(&late_names, &source.elf, &origin, &HOST->plt), 0);
    assert_int_equal(usp_frames_load_eh(&late_tables, &source.elf), 0);
    assert_false(usp_image_file_close(&source));
    close(copy);

    struct symbol symbol;
    struct dwarf_fde fde;
    uint64_t address = elf_address_of_main();
    assert_false(usp_symbols_find(&late_names, address, &symbol));
    assert_int_equal(usp_dwarf_index_find(&late_tables.index, address, &fde), UNSPOOL_END_NO_INFO);
    assert_true(usp_symbols_find(&names, address, &symbol));
    assert_string_equal(symbol.name, "main");
    assert_int_equal(usp_dwarf_index_find(&tables.index, address, &fde), END_NONE);
    assert_int_equal(fde.start, address);
    usp_symbols_free(&names);
    usp_frames_free(&tables);
}

static size_t process_bytes(void)
{
    char text[4096] = "";
    int fd = open("/proc/self/status", O_RDONLY);
    assert_true(read(fd, text, sizeof text - 1) > 0);
    close(fd);
    const char *size = strstr(text, "VmSize:");
    assert_non_null(size);
    return strtoul(size + strlen("VmSize:"), NULL, 10) << 10;
}

static void all_memory_is_counted_and_freed(void **state)
{
    (void)state;
    struct image_file source;
    struct symbol_index names;
    struct frames tables;
    const struct origin origin = {0};
    close(open_own_copy(&source));
    size_t before = process_bytes();
    assert_int_equal(usp_symbols_load(&names, &source.elf, &origin, &HOST->plt), 0);
    assert_int_equal(usp_frames_load_eh(&tables, &source.elf), 0);
    assert_int_equal(process_bytes() - before,
                     usp_symbols_bytes(&names) + usp_frames_bytes(&tables));
    usp_symbols_free(&names);
    usp_frames_free(&tables);
    assert_int_equal(process_bytes(), before);
    assert_true(usp_image_file_close(&source));
}

static void only_regular_files_are_opened(void **state)
{
    (void)state;
    struct image_file source;
    assert_int_equal(usp_image_file_open(&source, "/dev/zero"), -UNSPOOL_ENOTELF);
    assert_int_equal(usp_image_file_open(&source, "/"), -UNSPOOL_ENOTELF);
    assert_int_equal(usp_image_file_open(&source, ""), -ENOENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_truncated_file_does_no_harm),
        cmocka_unit_test(all_memory_is_counted_and_freed),
        cmocka_unit_test(only_regular_files_are_opened),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

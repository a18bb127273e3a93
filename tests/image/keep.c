/* What is kept of a module: it outlives its file, is shared by threads, and goes with the module.
 */
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <cmocka.h>

#include "image/symbols.h"
#include "image/tables.h"
#include "local/module_slots.h"
#include "local/symbols.h"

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
    struct tables tables, late_tables;
    const struct origin origin = {0};
    int copy = open_own_copy(&source);
    assert_int_equal(usp_symbols_load(&names, &source.elf, &origin), 0);
    assert_int_equal(usp_tables_load(&tables, &source.elf, &origin), 0);

    assert_int_equal(ftruncate(copy, PAGE_BYTES), 0);
    assert_int_equal(usp_symbols_load(&late_names, &source.elf, &origin), 0);
    assert_int_equal(usp_tables_load(&late_tables, &source.elf, &origin), 0);
    assert_false(usp_image_file_close(&source));
    close(copy);

    struct symbol symbol;
    struct dwarf_fde fde;
    uint64_t address = elf_address_of_main();
    assert_false(usp_symbols_find(&late_names, address, &symbol));
    assert_int_equal(usp_tables_find(&late_tables, address, &fde), UNSPOOL_END_NO_INFO);
    assert_true(usp_symbols_find(&names, address, &symbol));
    assert_string_equal(symbol.name, "main");
    assert_int_equal(usp_tables_find(&tables, address, &fde), END_NONE);
    assert_int_equal(fde.start, address);
    usp_symbols_free(&names);
    usp_tables_free(&tables);
}

static size_t mapped_bytes(void)
{
    char text[64] = "";
    int fd = open("/proc/self/statm", O_RDONLY);
    assert_true(read(fd, text, sizeof text - 1) > 0);
    close(fd);
    return strtoul(text, NULL, 10) * PAGE_BYTES;
}

static void all_memory_is_counted_and_freed(void **state)
{
    (void)state;
    struct image_file source;
    struct symbol_index names;
    struct tables tables;
    const struct origin origin = {0};
    close(open_own_copy(&source));
    size_t before = mapped_bytes();
    assert_int_equal(usp_symbols_load(&names, &source.elf, &origin), 0);
    assert_int_equal(usp_tables_load(&tables, &source.elf, &origin), 0);
    assert_int_equal(mapped_bytes() - before,
                     usp_symbols_bytes(&names) + usp_tables_bytes(&tables));
    usp_symbols_free(&names);
    usp_tables_free(&tables);
    assert_int_equal(mapped_bytes(), before);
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

static void this_process_is_described(void **state)
{
    (void)state;
    char text[PATH_MAX];
    uint64_t start, size, offset;
    assert_int_equal(usp_local_symbol((uint64_t)main + 1, text, 5, &start, &size), NAME_FOUND);
    assert_string_equal(text, "main");
    assert_int_equal(start, (uint64_t)main);
    assert_int_equal(usp_local_symbol(start + size - 1, text, 4, &start, &size), NAME_CUT);
    assert_string_equal(text, "mai");
    assert_int_equal(usp_local_symbol(start, NULL, 0, &start, &size), NAME_CUT);
    assert_int_equal(usp_local_symbol(getauxval(AT_PHDR), text, 9, &start, &size), NAME_UNKNOWN);
    assert_string_equal(text, "");
    assert_int_equal(usp_local_symbol((uint64_t)text, text, 9, &start, &size), NAME_NO_MODULE);

    char expected[PATH_MAX], code[16];
    assert_non_null(realpath("/proc/self/exe", expected));
    assert_int_equal(usp_local_path((uint64_t)main, text, 3, &offset), NAME_CUT);
    assert_int_equal(usp_local_path((uint64_t)main, text, sizeof text, &offset), NAME_FOUND);
    assert_string_equal(text, expected);
    int fd = open(text, O_RDONLY);
    assert_int_equal(pread(fd, code, sizeof code, offset), sizeof code);
    assert_memory_equal(code, (const void *)main, sizeof code);
    close(fd);
}

static void the_vdso_is_named(void **state)
{
    (void)state;
    struct loaded vdso;
    if (!usp_loader_find(getauxval(AT_SYSINFO_EHDR), &vdso)) {
        print_message("this process has no vDSO\n");
        skip();
    }
    assert_true(usp_loaded_find(getauxval(AT_SYSINFO_EHDR), &vdso));
    char name[32] = "";
    uint64_t start, size;
    for (uint64_t at = vdso.start; at < vdso.end && strcmp(name, "gettimeofday") != 0; at++)
        usp_local_symbol(at, name, sizeof name, &start, &size);
    assert_string_equal(name, "gettimeofday");
}

/* ---- The slots, on modules that are a program header each ---- */

static struct module_slots slots;
static _Atomic uint64_t things[MODULE_SLOTS];
static _Atomic int live, faults;

static void drop(int slot)
{
    faults += !atomic_exchange(&things[slot], 0);
    live--;
}

static struct loaded module_at(uint64_t start, Elf64_Phdr *phdr)
{
    return (struct loaded){
        .start = start, .end = start + PAGE_BYTES, .phdrs = phdr, .phdr_count = 1, .path = ""};
}

static int pin(const struct loaded *module, uint64_t key)
{
    int slot = usp_module_slots_pin(&slots, key);
    if (slot != NO_SLOT)
        return slot;
    slot = usp_module_slots_claim(&slots, module, key, drop);
    if (slot == NO_SLOT)
        return slot;
    faults += atomic_exchange(&things[slot], key) != 0;
    live++;
    return usp_module_slots_publish(&slots, slot, drop);
}

static int empty_memo(void **state)
{
    (void)state;
    memset(&slots, 0, sizeof slots);
    memset(things, 0, sizeof things);
    live = faults = 0;
    return 0;
}

static void unloaded_modules_are_dropped(void **state)
{
    (void)state;
    Elf64_Phdr staying = {0}, passing = {0};
    struct loaded module = module_at(0, &staying);
    int first = pin(&module, 1);
    usp_module_slots_unpin(&slots, first);
    for (uint64_t key = 2; key < 3 * MODULE_SLOTS; key++) {
        passing.p_filesz = key;
        module = module_at(key * PAGE_BYTES, &passing);
        usp_module_slots_unpin(&slots, pin(&module, key));
        assert_int_equal(live, 2);
    }
    assert_int_equal(usp_module_slots_pin(&slots, 1), first);
    assert_int_equal(faults, 0);
}

static void live_modules_are_never_dropped(void **state)
{
    (void)state;
    Elf64_Phdr phdr = {0};
    for (int i = 0; i <= MODULE_SLOTS; i++) {
        struct loaded module = module_at(i * PAGE_BYTES, &phdr);
        int slot = pin(&module, i + 1);
        assert_int_equal(slot, i < MODULE_SLOTS ? i : NO_SLOT);
        if (slot != NO_SLOT)
            usp_module_slots_unpin(&slots, slot);
    }
}

/* Every key claims the same address, so each new one tries to drop all the others. */
static void *contend(void *seed)
{
    static Elf64_Phdr phdr;
    struct loaded module = module_at(0, &phdr);
    for (uint64_t i = (uint64_t)seed; i < 100000; i++) {
        uint64_t key = 1 + i / 3 % 5;
        int slot = pin(&module, key);
        for (int look = 0; look < 20; look++)
            faults += things[slot] != key;
        usp_module_slots_unpin(&slots, slot);
    }
    return NULL;
}

static void pinned_things_stay(void **state)
{
    (void)state;
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, contend, (void *)(i * 4)), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(faults, 0);
    assert_in_range(live, 1, 2 * COUNT_OF(threads));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_truncated_file_does_no_harm),
        cmocka_unit_test(all_memory_is_counted_and_freed),
        cmocka_unit_test(only_regular_files_are_opened),
        cmocka_unit_test(this_process_is_described),
        cmocka_unit_test(the_vdso_is_named),
        cmocka_unit_test_setup(unloaded_modules_are_dropped, empty_memo),
        cmocka_unit_test_setup(live_modules_are_never_dropped, empty_memo),
        cmocka_unit_test_setup(pinned_things_stay, empty_memo),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

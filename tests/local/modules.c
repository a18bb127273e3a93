/* This process's modules: their names, and the table that keeps what is known of them. */
#include <limits.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <cmocka.h>

#include "local/loader.h"
#include "local/module_slots.h"
#include "local/symbols.h"
#include "support/host.h"

int main(void);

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
    if (!getauxval(AT_SYSINFO_EHDR)) {
        print_message("this process has no vDSO\n");
        skip();
    }
    assert_true(usp_loader_find(getauxval(AT_SYSINFO_EHDR), &vdso));
    const char *wanted = ON_HOST("gettimeofday", "__kernel_gettimeofday");
    char name[32] = "";
    uint64_t start, size;
    for (uint64_t at = vdso.start; at < vdso.end && strcmp(name, wanted) != 0; at++)
        usp_local_symbol(at, name, sizeof name, &start, &size);
    assert_string_equal(name, wanted);
}

/* ---- Slots, for modules that are one program header each, below any real one ---- */

static _Atomic int faults;

/* The header tells such modules apart, and goes into the slot's data. */
static int load(const struct loaded *module, struct slot_data *data)
{
    data->stamp = module->phdrs->p_filesz;
    return 0;
}

static struct module_slot *pin(uint64_t page, const Elf64_Phdr *phdr)
{
    struct loaded module = {
        .start = page * 64, .end = (page + 1) * 64, .phdrs = phdr, .phdr_count = 1, .path = ""};
    struct module_slot *slot = usp_module_slots_pin(&module);
    if (slot)
        faults += usp_module_slots_data(slot, SLOT_SYMBOLS, &module, load)->stamp != phdr->p_filesz;
    return slot;
}

static void unloaded_modules_are_dropped(void **state)
{
    (void)state;
    static Elf64_Phdr staying = {.p_filesz = 1}, passing;
    struct module_slot *first = pin(0, &staying), *highest = first;
    const struct slot_data *data = first->data[SLOT_SYMBOLS];
    usp_module_slots_unpin(first);
    for (uint64_t page = 2; page < 3 * MODULE_SLOTS; page++) {
        passing.p_filesz = page;
        struct module_slot *slot = pin(page, &passing);
        highest = MAX(highest, slot);
        usp_module_slots_unpin(slot);
    }
    passing.p_filesz = 0;
    assert_in_range(highest - first, 0, 1);
    assert_ptr_equal(first->data[SLOT_SYMBOLS], data);
    assert_int_equal(faults, 0);
}

/* Every module claims the same address, so each new one tries to evict all the others. */
static void *contend(void *seed)
{
    static const Elf64_Phdr phdrs[] = {{.p_filesz = 1}, {.p_filesz = 2}, {.p_filesz = 3}};
    for (uint64_t i = (uint64_t)seed; i < 20000; i++) {
        const Elf64_Phdr *phdr = &phdrs[i / 3 % COUNT_OF(phdrs)];
        struct module_slot *slot = pin(0, phdr);
        for (int look = 0; look < 20; look++) {
            const struct slot_data *data = slot->data[SLOT_SYMBOLS];
            faults += !data || data->stamp != phdr->p_filesz;
        }
        usp_module_slots_unpin(slot);
    }
    return NULL;
}

static void pinned_data_stays(void **state)
{
    (void)state;
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, contend, (void *)(i * 4)), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(faults, 0);
}

/* Last, as it fills the table. */
static void live_modules_are_never_dropped(void **state)
{
    (void)state;
    static const Elf64_Phdr phdr = {.p_filesz = 9};
    static struct module_slot *slots[MODULE_SLOTS + 1];
    size_t count = 0;
    for (; (slots[count] = pin(100 + count, &phdr)); count++)
        usp_module_slots_unpin(slots[count]);
    assert_in_range(count, MODULE_SLOTS - 32, MODULE_SLOTS);
    for (size_t i = 0; i < count; i++)
        assert_ptr_equal(pin(100 + i, &phdr), slots[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(this_process_is_described),      cmocka_unit_test(the_vdso_is_named),
        cmocka_unit_test(unloaded_modules_are_dropped),   cmocka_unit_test(pinned_data_stays),
        cmocka_unit_test(live_modules_are_never_dropped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* What local cursors say of procedures, and the code that a client announces. */
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "compat/generated.h"

static struct shadow notes;

static FRAME long check_info(void)
{
    unw_proc_info_t info, by_ip;
    CURSOR_HERE(cursor);
    step_to(&cursor, pushed_return);
    assert_int_equal(unw_get_proc_info(&cursor, &info), 0);
    assert_int_equal(info.start_ip, with_pushed_arguments);
    assert_int_equal(info.end_ip, pushed_end);
    assert_int_equal(info.lsda, pushed_lsda);
    assert_int_equal(info.handler, pushed_personality);
    assert_int_equal(info.format, UNW_INFO_FORMAT_TABLE);
    assert_null(info.unwind_info);
    /* The first word of a global offset table is its module's dynamic section, as linked. */
    assert_int_equal((*(uint64_t *)info.gp ^ (uint64_t)_DYNAMIC) % 4096, 0);

    assert_int_equal(unw_get_proc_info_by_ip(unw_local_addr_space, info.start_ip, &by_ip, NULL), 0);
    assert_memory_equal(&by_ip, &info, offsetof(unw_proc_info_t, flags));
    return 0;
}

static void info_has_range_lsda_and_personality(void **state)
{
    (void)state;
    with_pushed_arguments(check_info);
}

static FRAME long check_missing_info(void)
{
    unw_proc_info_t info;
    CURSOR_HERE(cursor);
    step_to(&cursor, without_cfi_return);
    assert_int_equal(unw_get_proc_info(&cursor, &info), 0);
    assert_int_equal(info.start_ip, without_cfi_return);
    assert_int_equal(info.end_ip, without_cfi_return + 1);
    assert_int_equal(unw_get_proc_info_by_ip(unw_local_addr_space, info.start_ip, &info, NULL),
                     -UNW_ENOINFO);
    assert_int_equal(unw_step(&cursor), 1);

    static const char whole[] = "without_cfi";
    char name[sizeof whole + 1];
    assert_int_equal(unw_init_local(&cursor, &cursor_context), 0);
    step_to(&cursor, without_cfi_return);
    for (size_t size = 0; size <= sizeof whole; size++) {
        unw_word_t offset = 0;
        memset(name, '#', sizeof name);
        assert_int_equal(unw_get_proc_name(&cursor, name, size, &offset),
                         size < sizeof whole ? -UNW_ENOMEM : 0);
        assert_int_equal(offset, without_cfi_return - (const char *)without_cfi);
        assert_int_equal(name[size], '#');
        assert_true(!size || (!name[size - 1] && !memcmp(name, whole, size - 1)));
    }
    assert_int_equal(unw_get_proc_name(&cursor, name, sizeof name, NULL), 0);
    return 0;
}

static void trap_9_short_buffers_missing_fdes_and_cache_settings(void **state)
{
    (void)state;
    for (int policy = 0; policy < 4; policy++) {
        assert_int_equal(unw_set_caching_policy(unw_local_addr_space, policy), 0);
        without_cfi(check_missing_info);
    }
    assert_int_equal(unw_set_cache_size(unw_local_addr_space, 1024, 0), 0);
    assert_int_equal(unw_set_cache_size(unw_local_addr_space, 1024, 1), -1);
}

static void names_and_files_by_address(void **state)
{
    (void)state;
    char text[PATH_MAX], self[PATH_MAX];
    unw_word_t offset, ip = (unw_word_t)starts_with_trap;
    unw_addr_space_t space = unw_local_addr_space;
    assert_int_equal(unw_get_proc_name_by_ip(space, ip, text, sizeof text, &offset, NULL), 0);
    assert_string_equal(text, "starts_with_trap");
    assert_int_equal(offset, 0);
    assert_int_equal(unw_get_proc_name_by_ip(space, 4096, text, sizeof text, &offset, NULL),
                     -UNW_EUNSPEC);
    assert_string_equal(text, "");

    assert_int_equal(unw_get_elf_filename_by_ip(space, ip, text, sizeof text, &offset, NULL), 0);
    assert_string_equal(text, realpath("/proc/self/exe", self));
    FILE *file = fopen(text, "rb");
    assert_non_null(file);
    assert_int_equal(pread(fileno(file), text, 3, offset), 3);
    assert_memory_equal(text, "\x0f\x0b\xc3", 3);
    fclose(file);

    CURSOR_HERE(cursor);
    assert_int_equal(unw_get_elf_filename(&cursor, text, sizeof text, NULL), 0);
    assert_string_equal(text, self);
    assert_int_equal(unw_get_elf_filename(&cursor, text, 2, NULL), -UNW_ENOMEM);

    /* As a return address, it belongs to the function before. */
    cursor_context.uc_mcontext.gregs[REG_RIP] = ip;
    assert_int_equal(unw_init_local(&cursor, &cursor_context), 0);
    assert_int_equal(unw_get_proc_name(&cursor, text, sizeof text, &offset), 0);
    assert_string_equal(text, "ends_in_call");
    assert_int_equal(offset, ip - (unw_word_t)ends_in_call);

    assert_false(unw_is_plt_entry(&cursor));
    assert_int_equal(unw_set_reg(&cursor, UNW_REG_IP, (unw_word_t)lazy_stub), 0);
    assert_true(unw_is_plt_entry(&cursor));
}

/* ---- Register states ---- */

struct rows {
    unw_word_t site, next;
    void *state;
};

static int keep_row(void *token, void *state, size_t size, unw_word_t start, unw_word_t end)
{
    struct rows *rows = token;
    assert_int_equal(start, rows->next);
    assert_true(end > start);
    rows->next = end;
    if (start <= rows->site && rows->site < end)
        rows->state = memcpy(test_malloc(size), state, size);
    return 0;
}

static FRAME long step_by_states(void)
{
    CURSOR_HERE(cursor);
    for (int i = 0; i < 4; i++) {
        unw_proc_info_t info;
        assert_int_equal(unw_get_proc_info(&cursor, &info), 0);
        struct rows rows = {reg_of(&cursor, UNW_REG_IP) - 1, info.start_ip, NULL};
        assert_int_equal(unw_reg_states_iterate(&cursor, keep_row, &rows), 0);
        assert_int_equal(rows.next, info.end_ip);

        unw_cursor_t stepped = cursor;
        assert_int_equal(unw_step(&stepped), 1);
        assert_int_equal(unw_apply_reg_state(&cursor, rows.state), 1);
        for (int reg = 0; reg <= UNW_REG_LAST; reg++)
            assert_int_equal(reg_of(&cursor, reg), reg_of(&stepped, reg));
        assert_true(i != 2 || reg_of(&cursor, UNW_REG_IP) == (unw_word_t)known_return);
        test_free(rows.state);
    }
    return 0;
}

static FRAME long through_odd_frame(void)
{
    long result = with_odd_frame(step_by_states);
    NO_TAIL_CALL();
    return result;
}

static void states_cover_the_procedure_and_step(void **state)
{
    (void)state;
    with_known_registers(through_odd_frame);
}

/* ---- Generated code ---- */

static bool cursors_only;

static FRAME long check_stack(void)
{
    SHADOW_ENTER(&notes);
    struct stack stack;
    unw_proc_info_t info;
    CURSOR_HERE(cursor);
    walk_to_end(&cursor, &stack);
    assert_true(shadow_matches(&notes, stack.ips, stack.count));
    assert_ptr_equal(stack.ips[3], notes.notes[0].address);
    assert_int_equal(
        unw_get_proc_info_by_ip(unw_local_addr_space, (unw_word_t)stack.ips[1], &info, NULL), 0);
    assert_int_equal(info.start_ip + GENERATED_RETURN, stack.ips[1]);
    if (!cursors_only) {
        assert_int_equal(unw_backtrace(stack.ips, 4), 4);
        assert_ptr_equal(stack.ips[3], notes.notes[0].address);
    }
    return 0;
}

static void trap_1_tables_in_each_format_and_layout(void **state)
{
    (void)state;
    static const int formats[] = {UNW_INFO_FORMAT_REMOTE_TABLE, UNW_INFO_FORMAT_IP_OFFSET,
                                  UNW_INFO_FORMAT_TABLE};
    struct generated *code = generated_new(8);
    for (int i = 0; i < 6; i++) {
        generate(code, 8 + 16 * i);
        unw_dyn_info_t table = generated_table(code);
        table.format = formats[i / 2];
        if (table.format == UNW_INFO_FORMAT_IP_OFFSET)
            code->hdr.start = 0;
        unw_dyn_info_t *info = i % 2 ? in_short_layout(table) : &table;
        _U_dyn_register(info);
        generated_call(&notes, code, check_stack);
        _U_dyn_cancel(info);
        unw_proc_info_t gone;
        assert_int_equal(unw_get_proc_info_by_ip(unw_local_addr_space, table.start_ip, &gone, NULL),
                         -UNW_ENOINFO);
    }
}

unw_word_t _U_dyn_info_list_addr(void);

static void procedures_are_listed_and_named(void **state)
{
    (void)state;
    enum { COUNT = 3 };
    static const char *const names[COUNT] = {"first", "second", "third"};
    unw_word_t base = (unw_word_t)generated_new(8), offset;
    unw_dyn_info_t infos[COUNT];
    for (int i = 0; i < COUNT; i++) {
        infos[i] = (unw_dyn_info_t){.start_ip = base + 16 * i,
                                    .end_ip = base + 16 * i + 16,
                                    .u.pi = {.name_ptr = (unw_word_t)names[i], .handler = 7}};
        _U_dyn_register(&infos[i]);
    }
    _U_dyn_cancel(&infos[1]);
    _U_dyn_cancel(&infos[1]);
    const unw_dyn_info_list_t *list = (const void *)_U_dyn_info_list_addr();
    assert_ptr_equal(list->first, &infos[2]);
    assert_ptr_equal(list->first->next, &infos[0]);

    char name[8];
    unw_proc_info_t info;
    unw_addr_space_t space = unw_local_addr_space;
    assert_int_equal(unw_get_proc_name_by_ip(space, base + 5, name, sizeof name, &offset, NULL), 0);
    assert_string_equal(name, "first");
    assert_int_equal(offset, 5);
    assert_int_equal(unw_get_proc_name_by_ip(space, base + 32, name, 3, NULL, NULL), -UNW_ENOMEM);
    assert_string_equal(name, "th");
    assert_int_equal(unw_get_proc_name_by_ip(space, base + 16, name, 8, NULL, NULL), -UNW_EUNSPEC);
    assert_int_equal(unw_get_proc_info_by_ip(space, base + 33, &info, NULL), 0);
    assert_int_equal(info.start_ip, base + 32);
    assert_int_equal(info.handler, 7);
    _U_dyn_cancel(&infos[2]);
    _U_dyn_cancel(&infos[0]);
    assert_null(list->first);
}

static struct generated *own_module;

static int list_own_module(unw_iterate_phdr_callback_t callback, void *data)
{
    const Elf64_Phdr phdrs[] = {
        {.p_type = PT_LOAD, .p_flags = PF_R | PF_X, .p_filesz = 4096, .p_memsz = 4096},
        {.p_type = PT_GNU_EH_FRAME, .p_vaddr = offsetof(struct generated, hdr)},
    };
    struct dl_phdr_info info = {
        .dlpi_addr = (uint64_t)own_module, .dlpi_phdr = phdrs, .dlpi_phnum = 2};
    return callback(&info, sizeof info, data);
}

static void modules_of_a_private_loader_are_asked_for(void **state)
{
    (void)state;
    own_module = generated_new(40);
    generated_sort_as_unsigned(own_module);
    cursors_only = true;
    unw_set_iterate_phdr_function(unw_local_addr_space, list_own_module);
    generated_call(&notes, own_module, check_stack);
    unw_set_iterate_phdr_function(unw_local_addr_space, NULL);
}

static unw_accessors_t original;

static int find_own_module(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *info,
                           int need_unwind_info, void *arg)
{
    unw_word_t start = (unw_word_t)own_module;
    if (ip - start >= GENERATED_SIZE)
        return original.find_proc_info(space, ip, info, need_unwind_info, arg);
    return unw_get_proc_info_in_range(start, start + GENERATED_SIZE, (unw_word_t)&own_module->hdr,
                                      sizeof own_module->hdr, 0, 0, space, ip, info,
                                      need_unwind_info, arg);
}

static void local_accessors_can_be_replaced(void **state)
{
    (void)state;
    own_module = generated_new(56);
    generated_sort_as_unsigned(own_module);
    cursors_only = true;
    unw_accessors_t *accessors = unw_get_accessors(unw_local_addr_space);
    original = *accessors;
    accessors->find_proc_info = find_own_module;
    for (int i = 0; i < 2; i++)
        generated_call(&notes, own_module, check_stack);
    *accessors = original;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(info_has_range_lsda_and_personality),
        cmocka_unit_test(trap_9_short_buffers_missing_fdes_and_cache_settings),
        cmocka_unit_test(names_and_files_by_address),
        cmocka_unit_test(states_cover_the_procedure_and_step),
        cmocka_unit_test(trap_1_tables_in_each_format_and_layout),
        cmocka_unit_test(procedures_are_listed_and_named),
        cmocka_unit_test(modules_of_a_private_loader_are_asked_for),
        cmocka_unit_test(local_accessors_can_be_replaced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

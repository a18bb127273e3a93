/* Address spaces with a client's accessors, which here behave as perf's do. */
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>

#include "common/checked.h"
#include "compat/generated.h"

int _Ux86_64_dwarf_search_unwind_table(unw_addr_space_t space, unw_word_t ip, unw_dyn_info_t *table,
                                       unw_proc_info_t *info, int need_unwind_info, void *arg);

enum { STACK_BYTES = 64 << 10, MAPPINGS_MAX = 64 };

/* Target addresses [start, end) show our memory at `bytes`. */
struct mapping {
    uint64_t start, end, bytes;
    uint64_t hdr; /* 0 if it is not code */
};

/* The accessors' argument: one sample of a target. */
struct sample {
    unw_word_t regs[UNW_REG_LAST + 1];
    struct mapping mappings[MAPPINGS_MAX];
    int mapping_count;
    uint64_t stack[STACK_BYTES / 8];
    size_t stack_size;
    uint64_t list; /* of generated code */

    int finds, supplies, puts, resumes, stack_reads, other_reads;
};

static const struct mapping *mapping_at(const struct sample *sample, uint64_t address)
{
    for (int i = sample->mapping_count; i--;)
        if (sample->mappings[i].start <= address && address < sample->mappings[i].end)
            return &sample->mappings[i];
    return NULL;
}

static void map(struct sample *sample, uint64_t start, size_t size, const void *bytes, uint64_t hdr)
{
    assert_true(sample->mapping_count < MAPPINGS_MAX);
    sample->mappings[sample->mapping_count++] =
        (struct mapping){start, start + size, (uint64_t)bytes, hdr};
}

static int access_mem(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                      void *arg)
{
    (void)space;
    struct sample *sample = arg;
    uint64_t offset = address - sample->regs[UNW_REG_SP];
    if (write || address % 8)
        abort();
    *value = offset < sample->stack_size ? sample->stack[offset / 8] : 0;
    if (offset < STACK_BYTES) {
        sample->stack_reads++;
        return offset >= sample->stack_size;
    }
    sample->other_reads++;
    const struct mapping *mapping = mapping_at(sample, address);
    if (!mapping)
        return -1;
    *value = peek(mapping->bytes + (address - mapping->start));
    return 0;
}

static int access_reg(unw_addr_space_t space, unw_regnum_t reg, unw_word_t *value, int write,
                      void *arg)
{
    (void)space;
    struct sample *sample = arg;
    if (write)
        sample->regs[reg] = *value;
    *value = sample->regs[reg];
    return 0;
}

static unw_dyn_info_t table_of(const struct sample *sample, const struct mapping *code)
{
    const struct mapping *data = mapping_at(sample, code->hdr);
    uint32_t count = peek(data->bytes + (code->hdr - data->start) + 8);
    return (unw_dyn_info_t){.start_ip = code->start,
                            .end_ip = code->end,
                            .format = UNW_INFO_FORMAT_REMOTE_TABLE,
                            .u.rti = {0, code->hdr, count, code->hdr + 12}};
}

static int find_proc_info(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *info,
                          int need_unwind_info, void *arg)
{
    struct sample *sample = arg;
    const struct mapping *mapping = mapping_at(sample, ip);
    sample->finds++;
    if (!mapping || !mapping->hdr)
        return mapping ? -UNW_ENOINFO : -EINVAL;
    unw_dyn_info_t table = table_of(sample, mapping);
    int result = _Ux86_64_dwarf_search_unwind_table(space, ip, &table, info, need_unwind_info, arg);
    explicit_bzero(&table, sizeof table);
    return result;
}

static int get_list(unw_addr_space_t space, unw_word_t *address, void *arg)
{
    (void)space;
    *address = ((struct sample *)arg)->list;
    return *address ? 0 : -UNW_ENOINFO;
}

static int count_resume(unw_addr_space_t space, unw_cursor_t *cursor, void *arg)
{
    (void)space, (void)cursor;
    ((struct sample *)arg)->resumes++;
    return 0;
}

static unw_accessors_t accessors = {.find_proc_info = find_proc_info,
                                    .get_dyn_info_list_addr = get_list,
                                    .access_mem = access_mem,
                                    .access_reg = access_reg,
                                    .resume = count_resume};

static unw_addr_space_t caching_space(void)
{
    unw_addr_space_t space = unw_create_addr_space(&accessors, 0);
    assert_non_null(space);
    assert_int_equal(unw_set_caching_policy(space, UNW_CACHE_GLOBAL), 0);
    return space;
}

static struct stack walk(unw_addr_space_t space, struct sample *sample)
{
    unw_cursor_t cursor;
    struct stack stack;
    sample->finds = sample->stack_reads = sample->other_reads = 0;
    assert_int_equal(unw_init_remote(&cursor, space, sample), 0);
    walk_to_end(&cursor, &stack);
    return stack;
}

/* ---- A sample of this process ---- */

static struct shadow notes;
static struct shadow sampled_notes;
static struct sample own;
extern void *__libc_stack_end;

static int map_module(struct dl_phdr_info *module, size_t size, void *sample)
{
    (void)size;
    uint64_t hdr = 0;
    for (int i = 0; i < module->dlpi_phnum; i++)
        if (module->dlpi_phdr[i].p_type == PT_GNU_EH_FRAME)
            hdr = module->dlpi_addr + module->dlpi_phdr[i].p_vaddr;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const Elf64_Phdr *phdr = &module->dlpi_phdr[i];
        uint64_t start = module->dlpi_addr + phdr->p_vaddr;
        if (phdr->p_type == PT_LOAD)
            map(sample, start, phdr->p_memsz, (void *)start, phdr->p_flags & PF_X ? hdr : 0);
    }
    return 0;
}

static FRAME long take_sample(void)
{
    SHADOW_ENTER(&notes);
    CURSOR_HERE(cursor);
    for (int reg = 0; reg <= UNW_REG_LAST; reg++)
        own.regs[reg] = reg_of(&cursor, reg);
    own.stack_size = (uint64_t)__libc_stack_end - own.regs[UNW_REG_SP];
    assert_true(own.stack_size < STACK_BYTES);
    for (size_t i = 0; i < own.stack_size / 8; i++)
        own.stack[i] = peek(own.regs[UNW_REG_SP] + 8 * i);
    sampled_notes = notes;
    return 0;
}

static FRAME long descend(void)
{
    static int depth;
    SHADOW_ENTER(&notes);
    SHADOW_ALLOW_GAP(&notes);
    return ++depth < 20 ? with_pushed_arguments(descend) : with_known_registers(take_sample);
}

static int sample_self(void **state)
{
    (void)state;
    dl_iterate_phdr(map_module, &own);
    descend();
    return 0;
}

static void assert_whole(struct stack stack)
{
    assert_true(shadow_matches(&sampled_notes, stack.ips, stack.count));
    assert_int_equal(stack.result, 0);
}

static void trap_3_the_cache_outlives_the_sample(void **state)
{
    (void)state;
    enum { MODULES = 3 }; /* the program, cmocka and libc */
    unw_addr_space_t space = caching_space();
    struct sample *first = test_malloc(sizeof *first);
    *first = own;
    assert_whole(walk(space, first));
    test_free(first);

    struct stack warm = walk(space, &own);
    assert_whole(warm);
    assert_int_equal(own.finds, 0);
    assert_in_range(own.other_reads, 1, MODULES);
    assert_in_range(own.stack_reads, warm.count - 1, 2 * warm.count);

    unw_flush_cache(space, 1, 2);
    assert_whole(walk(space, &own));
    assert_in_range(own.finds, 5, warm.count);
    assert_in_range(own.other_reads, own.finds, 30 * own.finds);
    unw_destroy_addr_space(space);
}

static void a_new_space_caches_nothing(void **state)
{
    (void)state;
    unw_addr_space_t space = unw_create_addr_space(&accessors, 1234);
    for (int round = 0; round < 3; round++) {
        struct stack stack = walk(space, &own);
        assert_whole(stack);
        assert_true(own.finds >= stack.count);
        unw_set_caching_policy(space, UNW_CACHE_PER_THREAD);
        assert_whole(walk(space, &own));
        unw_set_caching_policy(space, UNW_CACHE_NONE);
    }
    unw_destroy_addr_space(space);
}

static void trap_3_a_short_copy_adds_no_frame(void **state)
{
    (void)state;
    unw_addr_space_t space = caching_space();
    struct stack whole = walk(space, &own);
    size_t size = own.stack_size;
    for (own.stack_size = 0; own.stack_size < size; own.stack_size += 8) {
        struct stack cut = walk(space, &own);
        assert_memory_equal(cut.ips, whole.ips, cut.count * sizeof *cut.ips);
        assert_int_equal(cut.result, cut.count < whole.count ? -UNW_EUNSPEC : 0);
    }
    unw_destroy_addr_space(space);
}

static void registers_are_read_and_written_remotely(void **state)
{
    (void)state;
    static struct sample sample;
    sample = own;
    unw_addr_space_t space = caching_space();
    unw_cursor_t cursor;
    unw_save_loc_t location;
    unw_proc_info_t info;
    assert_int_equal(unw_init_remote(&cursor, space, &sample), 0);
    assert_int_equal(unw_get_save_loc(&cursor, UNW_X86_64_R14, &location), 0);
    assert_int_equal(location.type, UNW_SLT_REG);
    assert_int_equal(location.u.regnum, UNW_X86_64_R14);
    assert_int_equal(unw_set_reg(&cursor, UNW_X86_64_RCX, 5), 0);
    assert_int_equal(sample.regs[UNW_X86_64_RCX], 5);
    assert_int_equal(unw_get_proc_name(&cursor, (char[8]){0}, 8, NULL), -UNW_EINVAL);

    step_to(&cursor, known_return);
    unw_cursor_t outer = cursor;
    step_to(&outer, pushed_return);
    assert_int_equal(unw_get_proc_info(&outer, &info), 0);
    assert_int_equal(info.lsda, pushed_lsda);
    assert_int_equal(info.handler, pushed_personality);

    assert_int_equal(unw_resume(&cursor), 0);
    assert_int_equal(sample.resumes, 1);
    assert_int_equal(sample.regs[UNW_REG_IP], known_return);
    assert_int_equal(sample.regs[UNW_X86_64_RBX], KNOWN + UNW_X86_64_RBX);
    assert_int_equal(sample.regs[UNW_X86_64_R15], KNOWN + UNW_X86_64_R15);
    unw_destroy_addr_space(space);
}

static void *walk_often(void *space)
{
    struct sample *sample = malloc(sizeof *sample);
    *sample = own;
    bool is_right = true;
    for (int i = 0; i < 3000; i++) {
        struct stack stack = walk(space, sample);
        is_right &= shadow_matches(&sampled_notes, stack.ips, stack.count);
        if (i % 7 == 0)
            unw_flush_cache(space, 0, 0);
    }
    free(sample);
    return is_right ? space : NULL;
}

static void threads_share_a_space(void **state)
{
    (void)state;
    unw_addr_space_t space = caching_space();
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, walk_often, space), 0);
    for (int i = 0; i < 3; i++) {
        void *result;
        pthread_join(threads[i], &result);
        assert_non_null(result);
    }
    unw_destroy_addr_space(space);
}

/* ---- Made-up targets ---- */

enum { PAGE = 4096, HDR = offsetof(struct generated, hdr) };
static const uint64_t CODE = 0x7f0000100000, UNMAPPED = 0x1000000;

/* Stopped inside a generated function at `code`. Word n of the stack holds UNMAPPED + n. */
static struct sample *stopped_at(uint64_t code)
{
    static struct sample sample;
    memset(&sample, 0, sizeof sample);
    sample.regs[UNW_REG_IP] = code + 4;
    sample.regs[UNW_REG_SP] = 0x7ffc00000000;
    sample.stack_size = 256;
    for (int i = 0; i < 32; i++)
        sample.stack[i] = UNMAPPED + i;
    return &sample;
}

static void assert_frame_size(unw_addr_space_t space, struct sample *sample, int size)
{
    struct stack stack = walk(space, sample);
    assert_int_equal(stack.count, 2);
    assert_int_equal(stack.ips[1], UNMAPPED + size / 8);
    assert_int_equal(stack.result, -EINVAL);
}

/* More often than there are witnesses. */
static void a_replaced_module_is_noticed_without_a_flush(void **state)
{
    (void)state;
    unw_addr_space_t space = caching_space();
    struct generated *module = generated_new(8);
    for (int i = 0; i < 2500; i++) {
        struct sample *sample = stopped_at(CODE);
        generate(module, 8 + 16 * (i % 5));
        module->hdr.start -= i;
        map(sample, CODE, PAGE, module, CODE + HDR);
        assert_frame_size(space, sample, 8 + 16 * (i % 5));
    }
    unw_destroy_addr_space(space);
}

static void a_parents_table_serves_only_the_same_code(void **state)
{
    (void)state;
    struct generated *module = generated_new(24), *other = generated_new(40);
    other->code[5]++;
    for (int i = 0; i < 6; i++) {
        /* The target's pages have 4, 16 or 64 KiB. */
        const uint64_t page = PAGE << (i & 6), parents = CODE + 0x12345 * page;
        bool is_same = i & 1;
        unw_addr_space_t space = caching_space();
        struct sample *sample = stopped_at(CODE);
        map(sample, parents, PAGE, module, parents + HDR);
        map(sample, CODE, page, is_same ? module : other, parents + HDR);
        unw_proc_info_t info;
        assert_int_equal(unw_get_proc_info_by_ip(space, CODE + 4, &info, sample),
                         is_same ? 0 : -UNW_ENOINFO);
        if (is_same) {
            assert_int_equal(info.start_ip, CODE);
            assert_frame_size(space, sample, 24);
        }
        unw_destroy_addr_space(space);
    }

    /* A range of 16 KiB that does not start at a multiple of that is no such page. */
    unw_addr_space_t space = caching_space();
    struct sample *sample = stopped_at(CODE + PAGE);
    unw_proc_info_t info;
    map(sample, CODE, PAGE, module, CODE + HDR);
    map(sample, CODE + PAGE, 4 * PAGE, module, CODE + HDR);
    assert_int_equal(unw_get_proc_info_by_ip(space, CODE + PAGE + 4, &info, sample), -UNW_ENOINFO);
    unw_destroy_addr_space(space);
}

static void the_targets_list_of_generated_code_is_read(void **state)
{
    (void)state;
    static struct {
        unw_dyn_info_list_t head;
        unw_dyn_info_t named, table;
        char name[8];
    } list = {.name = "jitted"};
    unw_addr_space_t space = caching_space();
    struct generated *code = generated_new(8);
    struct sample *sample = stopped_at((uint64_t)code);
    map(sample, (uint64_t)code, PAGE, code, 0);
    map(sample, (uint64_t)&list, sizeof list, &list, 0);
    sample->list = (uint64_t)&list;
    list.head.first = &list.named;
    list.named = (unw_dyn_info_t){.next = &list.table,
                                  .start_ip = CODE,
                                  .end_ip = CODE + 9,
                                  .u.pi.name_ptr = (uint64_t)list.name};
    list.table = generated_table(code);
    list.table.next = NULL;
    for (int frame = 8; frame < 60; frame += 16, list.head.generation++) {
        generate(code, frame);
        assert_frame_size(space, sample, frame);
    }

    char name[8];
    unw_word_t offset;
    assert_int_equal(unw_get_proc_name_by_ip(space, CODE + 2, name, 8, &offset, sample), 0);
    assert_string_equal(name, "jitted");
    assert_int_equal(offset, 2);
    list.table.next = &list.named;
    list.head.generation++;
    assert_frame_size(space, sample, 56);
    unw_destroy_addr_space(space);
}

static unw_dyn_info_t *supplied;

static int supply_description(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *info,
                              int need_unwind_info, void *arg)
{
    (void)space, (void)need_unwind_info;
    ((struct sample *)arg)->supplies += ip - CODE < PAGE;
    *info = (unw_proc_info_t){.format = UNW_INFO_FORMAT_DYNAMIC, .unwind_info = supplied};
    return ip - CODE < PAGE ? 0 : -EINVAL;
}

static int search_supplied(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *info,
                           int need_unwind_info, void *arg)
{
    unw_proc_info_t own_copy = {0};
    int result =
        _Ux86_64_dwarf_search_unwind_table(space, ip, supplied, &own_copy, need_unwind_info, arg);
    *info = own_copy;
    return ip - CODE < PAGE ? result : -EINVAL;
}

static void count_put(unw_addr_space_t space, unw_proc_info_t *info, void *arg)
{
    (void)space;
    assert_ptr_equal(info->unwind_info, supplied);
    ((struct sample *)arg)->puts++;
}

static void trap_1_descriptions_in_each_layout(void **state)
{
    (void)state;
    struct generated *module = generated_new(72);
    int64_t wide_entry[2] = {module->hdr.start, module->hdr.fde};
    memcpy((char *)module + 256, wide_entry, sizeof wide_entry);
    struct sample *sample = stopped_at(CODE);
    map(sample, CODE, PAGE, module, CODE + HDR);
    unw_dyn_info_t table = table_of(sample, sample->mappings), wide = table;
    wide.format = 5;
    wide.u.rti.table_len = 2;
    wide.u.rti.table_data = CODE + 256;

    unw_addr_space_t space = unw_create_addr_space(&accessors, 0);
    unw_get_accessors(space)->put_unwind_info = count_put;
    unw_dyn_info_t *descriptions[] = {&table, in_short_layout(table), in_short_layout(wide)};
    for (int i = 0; i < 3; i++) {
        supplied = descriptions[i];
        unw_get_accessors(space)->find_proc_info = search_supplied;
        assert_frame_size(space, sample, 72);
        unw_get_accessors(space)->find_proc_info = supply_description;
        assert_frame_size(space, sample, 72);
        assert_true(sample->supplies > i);
        assert_int_equal(sample->puts, sample->supplies);
    }
    unw_destroy_addr_space(space);
}

static int name_file(unw_addr_space_t space, unw_word_t ip, char *path, size_t size,
                     unw_word_t *offset, void *arg)
{
    (void)space, (void)size, (void)arg;
    memcpy(path, "file", sizeof "file");
    *offset = ip;
    return 0;
}

static void trap_1_accessor_tables_of_each_size(void **state)
{
    (void)state;
    unw_accessors_t table = accessors;
    table.get_elf_filename = name_file;
    for (size_t size = 64; size <= sizeof table; size += sizeof table - 64) {
        unw_accessors_t *passed = at_page_end(&table, size);
        unw_addr_space_t space = unw_create_addr_space(passed, 0);
        memset(passed, 0, size);
        assert_whole(walk(space, &own));
        char path[8];
        assert_int_equal(unw_get_elf_filename_by_ip(space, 1, path, sizeof path, NULL, &own),
                         size == 64 ? -UNW_EINVAL : 0);
        assert_string_equal(path, size == 64 ? "" : "file");
        unw_destroy_addr_space(space);
    }
    assert_null(unw_create_addr_space(&table, 4321));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(trap_3_the_cache_outlives_the_sample),
        cmocka_unit_test(a_new_space_caches_nothing),
        cmocka_unit_test(trap_3_a_short_copy_adds_no_frame),
        cmocka_unit_test(registers_are_read_and_written_remotely),
        cmocka_unit_test(threads_share_a_space),
        cmocka_unit_test(a_replaced_module_is_noticed_without_a_flush),
        cmocka_unit_test(a_parents_table_serves_only_the_same_code),
        cmocka_unit_test(the_targets_list_of_generated_code_is_read),
        cmocka_unit_test(trap_1_descriptions_in_each_layout),
        cmocka_unit_test(trap_1_accessor_tables_of_each_size),
    };
    return cmocka_run_group_tests(tests, sample_self, NULL);
}

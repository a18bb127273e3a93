/* Core files that are whole, cut off, or of the wrong kind. layouts.sh tries real ones. */
#include <errno.h>

#include "remote/made_core.h"
#include "remote/self.h"

enum { THREADS = 3 };

static struct sample sample;
static struct text program;
static uint8_t first_page[PAGE];
static FILE *file;
static char path[32];

static int set_up(void **state)
{
    (void)state;
    struct shadow shadow = {0};
    sample_below(&shadow, &sample, 3);
    program = text_at((uint64_t)set_up);
    file = tmpfile();
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(file));
    return 0;
}

/* It holds the program and the stack, so a whole walk ends in cmocka, which it does not map. */
static int write_core(void **state)
{
    (void)state;
    extern const uint8_t __ehdr_start[];
    const struct unspool_snapshot *snapshot = &sample.snapshot;
    uint64_t base = (uint64_t)__ehdr_start, size = program.start + program.size - base;
    copy_stack(first_page, base, PAGE);
    const struct made_area areas[] = {{base, size, 0, program.path, first_page, PAGE, PF_R | PF_X},
                                      {snapshot->stack_address, snapshot->stack_size, 0, NULL,
                                       sample.stack, snapshot->stack_size, PF_R | PF_W}};
    struct made_core core = {.threads = THREADS, .areas = areas, .area_count = 2};
    core.regs.rip = snapshot->regs[UNSPOOL_RIP];
    core.regs.rsp = snapshot->regs[UNSPOOL_RSP];
    core.regs.rbp = snapshot->regs[UNSPOOL_RBP];
    core.regs.rdx = 0xd;
    core.regs.r15 = 0xf;
    put_core(file, &core);
    return 0;
}

static void patch(const void *bytes, size_t size, off_t position)
{
    assert_int_equal(pwrite(fileno(file), bytes, size, position), size);
}

static Elf64_Phdr phdr_of(int index)
{
    Elf64_Phdr phdr;
    assert_int_equal(
        pread(fileno(file), &phdr, sizeof phdr, sizeof(Elf64_Ehdr) + index * sizeof phdr),
        sizeof phdr);
    return phdr;
}

static void assert_whole(void)
{
    unspool_space *opened, *space;
    assert_int_equal(unspool_space_open_core(path, &opened), 0);
    assert_int_equal(unspool_space_copy(opened, &space), 0);
    unspool_space_free(opened);
    struct unspool_snapshot snapshot;
    for (int i = 0; i < THREADS; i++) {
        assert_int_equal(unspool_space_thread(space, i, &snapshot), MADE_TID + i);
        assert_int_equal(snapshot.regs[UNSPOOL_RDX], 0xd);
        assert_int_equal(snapshot.regs[UNSPOOL_R15], 0xf);
        struct trace trace = trace_of(space, &snapshot);
        assert_true(is_stack_of(&sample, &trace));
        assert_text_equal(locate(space, trace.ips[0]).symbol, "sample_here");
    }
    assert_int_equal(unspool_space_thread(space, THREADS, &snapshot), -ENOENT);
    assert_int_equal(unspool_space_thread(space, -1, &snapshot), -EINVAL);
    unspool_space_free(space);
}

static void gives_every_thread(void **state)
{
    (void)state;
    assert_whole();
}

/* As the kernel writes a process with more than 65,534 mappings. */
static void counts_segments_in_a_section_header(void **state)
{
    (void)state;
    Elf64_Phdr last = phdr_of(2);
    Elf64_Off position = last.p_offset + last.p_filesz;
    patch(&(Elf64_Shdr){.sh_info = 3}, sizeof(Elf64_Shdr), (off_t)position);
    patch(&position, 8, offsetof(Elf64_Ehdr, e_shoff));
    patch((uint16_t[]){PN_XNUM, sizeof(Elf64_Shdr), 1}, 6, offsetof(Elf64_Ehdr, e_phnum));
    assert_whole();
}

static void cut_off_core_gives_what_it_holds(void **state)
{
    (void)state;
    Elf64_Phdr stack = phdr_of(2);
    unspool_space *space;
    struct unspool_snapshot snapshot;
    assert_int_equal(unspool_space_open_core(path, &space), 0);
    unspool_space_thread(space, 0, &snapshot);
    struct trace whole = trace_of(space, &snapshot);
    unspool_space_free(space);

    bool threads_seen[THREADS + 1] = {0}, frames_seen[FRAMES] = {0};
    for (off_t size = (off_t)(stack.p_offset + stack.p_filesz) - 1; size > 64; size -= 15) {
        assert_int_equal(ftruncate(fileno(file), size), 0);
        int result = unspool_space_open_core(path, &space), threads = 0;
        while (result >= 0 && (result = unspool_space_thread(space, threads, &snapshot)) >= 0)
            threads++;
        assert_int_equal(result, -UNSPOOL_ECUTOFF);
        threads_seen[threads] = true;
        if (threads) {
            struct trace trace = trace_of(space, &snapshot);
            assert_in_range(trace.count, 1, whole.count);
            assert_memory_equal(trace.ips, whole.ips, trace.count * sizeof *trace.ips);
            assert_int_not_equal(trace.end, UNSPOOL_END_ROOT);
            frames_seen[trace.count] = true;
        }
        unspool_space_free(space);
    }
    assert_null(memchr(threads_seen, false, sizeof threads_seen));
    assert_null(memchr(frames_seen + 1, false, sample.truth.depth));
}

static void refuses_a_file_that_was_rebuilt(void **state)
{
    (void)state;
    const uint8_t *id = memmem(first_page, PAGE, "\x01\x23\x45\x67\x89\xab\xcd\xef", 8);
    assert_non_null(id);
    patch("\x02", 1, (off_t)phdr_of(1).p_offset + (id - first_page));
    unspool_space *space;
    struct unspool_snapshot snapshot;
    assert_int_equal(unspool_space_open_core(path, &space), 0);
    unspool_space_thread(space, 0, &snapshot);
    struct trace trace = trace_of(space, &snapshot);
    assert_int_equal(trace.count, 1);
    assert_int_equal(trace.end, UNSPOOL_END_NO_FILE);
    struct unspool_location location = locate(space, trace.ips[0]);
    assert_int_equal(location.error, -UNSPOOL_EBUILDID);
    assert_text_equal(location.module, program.path);
    assert_int_equal(location.build_id[0], 2);
    unspool_space_free(space);
}

static void names_the_wrong_kind(void **state)
{
    (void)state;
    unspool_space *space;
    assert_int_equal(unspool_space_open_core(program.path, &space), -UNSPOOL_ENOTCORE);
    assert_int_equal(unspool_space_open_core("", &space), -ENOENT);
    assert_int_equal(unspool_space_open_core("/", &space), -UNSPOOL_ENOTELF);
    patch(&(uint16_t){EM_PPC64}, 2, offsetof(Elf64_Ehdr, e_machine));
    assert_int_equal(unspool_space_open_core(path, &space), -UNSPOOL_EFOREIGN);
    patch("text", 4, 0);
    assert_int_equal(unspool_space_open_core(path, &space), -UNSPOOL_ENOTELF);
    assert_null(space);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(gives_every_thread, write_core),
        cmocka_unit_test_setup(counts_segments_in_a_section_header, write_core),
        cmocka_unit_test_setup(cut_off_core_gives_what_it_holds, write_core),
        cmocka_unit_test_setup(refuses_a_file_that_was_rebuilt, write_core),
        cmocka_unit_test_setup(names_the_wrong_kind, write_core),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}

/* Cores of aarch64 kernels with each size of page and few bits of address, on any host. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "aarch64/arch.h"
#include "made_program.h"
#include "remote/core.h"
#include "remote/snapshot.h"
#include "support/unit.h"

enum { FRAMES = 8, PAGE_MIN = 4 << 10, PAGE_MAX = 64 << 10, STACK = 0x7f0000, NOTE_PAC = 0x406 };

static char program[] = "/tmp/unspool-made-XXXXXX";

#define NOTE(type)       \
    struct {             \
        Elf64_Nhdr head; \
        char name[8];    \
        type;            \
    } __attribute__((packed))

/* It has no list of files, as when that would be too long. */
struct made_core {
    Elf64_Ehdr header;
    Elf64_Phdr phdrs[5];
    struct {
        NOTE(uint64_t words[49]) status;
        NOTE(uint64_t words[6]) auxv;
        NOTE(uint64_t words[2]) masks;
    } notes;
    uint64_t stack[8];
    char exec_name[sizeof program];
    char first_page[PAGE_MIN];
};

static void place_program(off_t position)
{
    int fd = open(program, O_WRONLY | O_TRUNC);
    assert_int_equal(pwrite(fd, &image, sizeof image, position), sizeof image);
    close(fd);
}

/* The thread is in the middle of the leaf. */
static struct made_core core_with(uint64_t page)
{
    enum { REGS = 14, STACK_BYTES = 64 + sizeof program };
    struct made_core core = {
        .header = image.header,
        .phdrs = {{PT_NOTE, 0, offsetof(struct made_core, notes), 0, 0, sizeof core.notes, 0, 4},
                  {PT_LOAD, PF_R, offsetof(struct made_core, first_page), BASE, 0, PAGE_MIN,
                   (TEXT_OFFSET + page) & -page, page},
                  {PT_LOAD, PF_R | PF_X, 0, at(START) & -page, 0, 0, page, page},
                  {PT_LOAD, PF_R | PF_W, 0, DATA_BASE + (TEXT_OFFSET & -page), 0, 0, page, page},
                  {PT_LOAD, PF_R | PF_W, offsetof(struct made_core, stack), STACK, 0, STACK_BYTES,
                   page, page}},
        .notes = {{{5, 49 * 8, NT_PRSTATUS},
                   "CORE",
                   {[REGS + A64_FP] = STACK + 16, at(IN_OUTER), STACK, at(LEAF + 1)}},
                  {{5, 6 * 8, NT_AUXV},
                   "CORE",
                   {AT_PAGESZ, page, AT_EXECFN, STACK + 64, AT_PHDR, BASE + image.header.e_phoff}},
                  {{6, 2 * 8, NOTE_PAC}, "LINUX", {0x7fULL << 48, 0x7fULL << 48}}},
        .stack = {[3] = at(IN_START)}};
    core.header.e_type = ET_CORE;
    core.header.e_phoff = offsetof(struct made_core, phdrs);
    core.header.e_phnum = COUNT_OF(core.phdrs);
    memcpy(core.exec_name, program, sizeof program);
    memcpy(core.first_page, &image, PAGE_MIN);
    return core;
}

static struct unspool_space *load(const struct made_core *core)
{
    char path[32];
    FILE *file = tmpfile();
    assert_int_equal(write(fileno(file), core, sizeof *core), sizeof *core);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(file));
    struct unspool_space *space = usp_space_new(&arch_aarch64);
    place_program(0);
    assert_int_equal(usp_core_load(space, path), 0);
    fclose(file);
    return space;
}

/* Only the program's file can tell that the last frame is a root. It frees the space. */
static void assert_whole(struct unspool_space *space)
{
    const struct core_thread *thread = usp_core_info(space)->threads;
    const struct unspool_state state = usp_state_of(space->arch, thread->regs, thread->known);
    uint64_t ips[FRAMES], truth[] = {at(LEAF + 1), at(IN_OUTER), at(IN_START)};
    enum unspool_end end;
    assert_int_equal(usp_remote_unwind(space, &SNAPSHOT_OF(&state), ips, NULL, FRAMES, &end), 3);
    assert_memory_equal(ips, truth, sizeof truth);
    assert_int_equal(end, UNSPOOL_END_ROOT);
    usp_space_free(space);
}

TEST(text_gets_its_file)
{
    for (uint64_t page = PAGE_MIN; page <= PAGE_MAX; page *= 4) {
        const struct made_core core = core_with(page);
        assert_whole(load(&core));
    }
}

TEST(text_is_given_a_file)
{
    for (uint64_t page = PAGE_MIN; page <= PAGE_MAX; page *= 4) {
        struct made_core core = core_with(page);
        core.phdrs[1].p_filesz = 0;
        struct unspool_space *space = load(&core);
        assert_int_equal(usp_core_add_file(space, at(START), program), 0);
        assert_whole(space);
    }
}

TEST(text_is_mapped_from_an_archive)
{
    for (uint64_t page = PAGE_MIN; page <= PAGE_MAX; page *= 4) {
        struct made_core core = core_with(page);
        core.phdrs[1].p_filesz = 0;
        struct unspool_space *space = load(&core);
        place_program((off_t)page);
        assert_int_equal(usp_space_map_file(space, at(START) & -page, page,
                                            page + (TEXT_OFFSET & -page), program,
                                            (struct span){0}),
                         0);
        assert_whole(space);
    }
}

/* No width that is guessed is so small. */
TEST(the_core_says_which_bits_are_a_signature)
{
    const uint64_t signature = (1ULL << 55) - (1ULL << 36);
    struct made_core core = core_with(PAGE_MIN);
    core.notes.masks.words[1] = signature;
    core.stack[3] |= signature;
    assert_whole(load(&core));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_gets_its_file),
        cmocka_unit_test(text_is_given_a_file),
        cmocka_unit_test(text_is_mapped_from_an_archive),
        cmocka_unit_test(the_core_says_which_bits_are_a_signature),
    };
    close(mkstemp(program));
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    unlink(program);
    return failed;
}

/* aarch64's states, on any host. The program is made up: an ELF image of a few words, no CFI. */
#include <elf.h>
#include <errno.h>
#include <string.h>
#include <unspool.h>

#include "common/compiler.h"
#include "support/unit.h"

enum { BASE = 0x400000, FRAMES = 8, X29 = UNSPOOL_AARCH64_X29, X30 = UNSPOOL_AARCH64_X30 };
enum { START, IN_START = 3, OUTER, IN_OUTER = OUTER + 4, LEAF = OUTER + 7, WORDS = LEAF + 3 };

static const struct image {
    Elf64_Ehdr header;
    Elf64_Phdr text;
    uint32_t code[WORDS];
} image = {
    .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
               .e_type = ET_EXEC,
               .e_machine = UNSPOOL_AARCH64,
               .e_version = EV_CURRENT,
               .e_entry = BASE + offsetof(struct image, code),
               .e_phoff = offsetof(struct image, text),
               .e_ehsize = sizeof(Elf64_Ehdr),
               .e_phentsize = sizeof(Elf64_Phdr),
               .e_phnum = 1},
    .text = {PT_LOAD, PF_R | PF_X, 0, BASE, BASE, sizeof image, sizeof image, 1 << 16},
    .code = {0xd280001d, 0xd280001e, 0x94000002, 0xd4200000, /* mov x29, #0; mov x30, #0; bl; brk */
             0xd503233f, 0xa9bd7bfd, 0x910003fd, 0x94000004, /* paciasp; stp, 48 bytes; mov; bl */
             0xa8c37bfd, 0xd50323bf, 0xd65f03c0,             /* ldp; autiasp; ret */
             0xd10043ff, 0x910043ff, 0xd65f03c0}};           /* sub sp, #16; add sp, #16; ret */

static uint64_t at(size_t word)
{
    return image.header.e_entry + 4 * word;
}

static unspool_space *new_space(unsigned machine, int verdict)
{
    unspool_space *space;
    assert_int_equal(unspool_space_new_for(machine, &space), 0);
    assert_int_equal(unspool_space_map_bytes(space, BASE, 1 << 16, 0, "made", &image, sizeof image),
                     verdict);
    return space;
}

/* In the middle of the leaf. */
static struct unspool_state state_of(const uint64_t stack[8], uint64_t sp)
{
    return (struct unspool_state){.size = sizeof(struct unspool_state),
                                  .machine = UNSPOOL_AARCH64,
                                  .regs = {[X29] = sp + 16,
                                           [X30] = at(IN_OUTER),
                                           [UNSPOOL_AARCH64_SP] = sp,
                                           [UNSPOOL_AARCH64_PC] = at(LEAF + 1)},
                                  .known = 0xfULL << X29,
                                  .stack = stack,
                                  .stack_size = 64,
                                  .stack_address = sp << 8 >> 8};
}

static enum unspool_end end_of(const unspool_space *space, const struct unspool_state *taken,
                               int count)
{
    const uint64_t truth[] = {at(LEAF + 1), at(IN_OUTER), at(IN_START)};
    uint64_t ips[FRAMES];
    enum unspool_end end;
    assert_int_equal(unspool_space_unwind_state(space, taken, ips, NULL, FRAMES, &end), count);
    assert_memory_equal(ips, truth, count * sizeof *ips);
    return end;
}

/* A signature takes every bit above those of the kernel's addresses. */
TEST(signatures_and_tags_of_each_width)
{
    static const int widths[] = {39, 42, 47, 48, 52};
    unspool_space *space = new_space(UNSPOOL_AARCH64, 0);
    for (size_t i = 0; i < 2 * COUNT_OF(widths); i++) {
        uint64_t above = UINT64_MAX << widths[i / 2], tag = i % 2 * 0xb4ULL << 56;
        const uint64_t stack[8] = {[3] = at(IN_START) | (above & ~(1ULL << 55))};
        struct unspool_state taken = state_of(stack, tag | (~above - 0xffff));
        assert_int_equal(end_of(space, &taken, 3), UNSPOOL_END_ROOT);
    }
    unspool_space_free(space);
}

TEST(a_walk_says_what_it_lacks)
{
    unspool_space *space = new_space(UNSPOOL_AARCH64, 0);
    const uint64_t stack[8] = {[3] = at(IN_START)};
    struct unspool_state taken = state_of(stack, 1ULL << 40);
    taken.stack_size = 24;
    assert_int_equal(end_of(space, &taken, 2), UNSPOOL_END_SNAPSHOT);
    taken.known &= ~(1ULL << X30);
    assert_int_equal(end_of(space, &taken, 1), UNSPOOL_END_NO_REGISTER);
    taken.known &= ~(1ULL << UNSPOOL_AARCH64_SP);
    assert_int_equal(end_of(space, &taken, 0), UNSPOOL_END_INVALID);
    unspool_space_free(space);
}

TEST(a_later_releases_state_is_walked_unless_it_has_a_new_flag)
{
    unspool_space *space = new_space(UNSPOOL_AARCH64, 0);
    const uint64_t stack[8] = {[3] = at(IN_START)};
    struct {
        struct unspool_state taken;
        uint64_t new_field;
    } later = {state_of(stack, 1ULL << 40), 0};
    later.taken.size = sizeof later;
    assert_int_equal(end_of(space, &later.taken, 3), UNSPOOL_END_ROOT);
    for (int bit = 1; bit < 64; bit++) {
        later.taken.flags = 1ULL << bit;
        assert_int_equal(end_of(space, &later.taken, 0), UNSPOOL_END_INVALID);
    }
    unspool_space_free(space);
}

TEST(machines_do_not_mix)
{
    unspool_space *own = new_space(UNSPOOL_AARCH64, 0),
                  *other = new_space(UNSPOOL_X86_64, -UNSPOOL_EFOREIGN);
    const uint64_t stack[8] = {[3] = at(IN_START)};
    struct unspool_state taken = state_of(stack, 1ULL << 40);
    taken.known = UINT64_MAX;
    assert_int_equal(end_of(other, &taken, 0), UNSPOOL_END_INVALID);
    taken.size -= 8;
    assert_int_equal(end_of(own, &taken, 0), UNSPOOL_END_INVALID);

    uint64_t ip;
    enum unspool_end end;
    const struct unspool_snapshot snapshot = {.known = UINT64_MAX};
    assert_int_equal(unspool_space_unwind(own, &snapshot, &ip, NULL, 1, &end), 0);
    assert_int_equal(end, UNSPOOL_END_INVALID);
    unspool_space_free(own);
    unspool_space_free(other);

    assert_int_equal(unspool_space_new_for(EM_ARM, &other), -UNSPOOL_EFOREIGN);
    assert_null(other);
    assert_int_equal(unspool_space_new_for(UNSPOOL_AARCH64, NULL), -EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(signatures_and_tags_of_each_width),
        cmocka_unit_test(a_walk_says_what_it_lacks),
        cmocka_unit_test(a_later_releases_state_is_walked_unless_it_has_a_new_flag),
        cmocka_unit_test(machines_do_not_mix),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

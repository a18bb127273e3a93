/* aarch64's states, on any host. */
#include <errno.h>
#include <string.h>
#include <unspool.h>

#include "common/compiler.h"
#include "made_program.h"
#include "support/unit.h"

enum { FRAMES = 8, X29 = UNSPOOL_AARCH64_X29, X30 = UNSPOOL_AARCH64_X30 };

static unspool_space *new_space(unsigned machine, int verdict)
{
    unspool_space *space;
    assert_int_equal(unspool_space_new_for(machine, &space), 0);
    assert_int_equal(
        unspool_space_map_bytes(space, TEXT_BASE, 1 << 16, 0, "made", &image, sizeof image),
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

/* As after a call through a wild pointer, or one whose signature was wrong. */
TEST(a_wild_pc_says_nothing_of_the_width)
{
    static const uint64_t wild[] = {0x4141414141414141, 0x0020000000400100, 0x000d00000000beec};
    unspool_space *space = new_space(UNSPOOL_AARCH64, 0);
    const uint64_t stack[8] = {[1] = at(IN_START) | 0x35ULL << 48};
    for (size_t i = 0; i < COUNT_OF(wild); i++) {
        struct unspool_state taken = state_of(stack, 0xfffff0000000);
        taken.regs[X29] = taken.regs[UNSPOOL_AARCH64_SP];
        taken.regs[UNSPOOL_AARCH64_PC] = wild[i];
        uint64_t ips[FRAMES], truth[] = {wild[i], at(IN_OUTER), at(IN_START)};
        assert_int_equal(unspool_space_unwind_state(space, &taken, ips, NULL, FRAMES, NULL), 3);
        assert_memory_equal(ips, truth, sizeof truth);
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
        cmocka_unit_test(a_wild_pc_says_nothing_of_the_width),
        cmocka_unit_test(a_walk_says_what_it_lacks),
        cmocka_unit_test(a_later_releases_state_is_walked_unless_it_has_a_new_flag),
        cmocka_unit_test(machines_do_not_mix),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* What a call costs must hardly depend on how much a space already holds. The cost is counted in
 * instructions, by single-stepping, so that a busy machine does not matter. */
#include <elf.h>
#include <unspool.h>

#include "support/interleave.h"
#include "support/random.h"
#include "support/unit.h"

enum { PAGE = 4096, CALLS = 6, STEPS_MAX = 1000000 };

static long steps;
static uint64_t seed = 1;

/* Under ASan, most of the steps would be those of its own stack traces. */
__attribute__((visibility("default"))) const char *__asan_default_options(void)
{
    return "malloc_context_size=0";
}

static void count_step(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    if (++steps >= STEPS_MAX)
        ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~INTERLEAVE_TRAP_FLAG;
}

static long cost_at(int size, void (*add)(unspool_space *), void (*measured)(unspool_space *))
{
    unspool_space *space;
    assert_int_equal(unspool_space_new(&space), 0);
    while (size--)
        add(space);
    measured(space);
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = count_step, .sa_flags = SA_SIGINFO},
              NULL);
    steps = 0;
    interleave_set_flags(INTERLEAVE_TRAP_FLAG);
    for (int i = 0; i < CALLS; i++)
        measured(space);
    interleave_set_flags(0);
    unspool_space_free(space);
    return steps;
}

static void assert_gentle(int size, void (*add)(unspool_space *), void (*measured)(unspool_space *))
{
    long small = cost_at(size, add, measured), large = cost_at(100 * size, add, measured);
    print_message("%ld instructions at %d, %ld at %d\n", small, size, large, 100 * size);
    assert_in_range(small, CALLS, STEPS_MAX - 1);
    assert_in_range(large, CALLS, STEPS_MAX - 1);
    assert_true(large < 4 * small);
}

static uint64_t anywhere(void)
{
    return (uint64_t)random_below(&seed, 1 << 30) * PAGE;
}

static void map_anywhere(unspool_space *space)
{
    assert_int_equal(unspool_space_map_file(space, anywhere(), PAGE, 0, NULL, NULL, 0), 0);
}

static void map_upwards(unspool_space *space)
{
    static uint64_t next;
    assert_int_equal(unspool_space_map_file(space, next += PAGE, PAGE, 0, NULL, NULL, 0), 0);
}

static void fork_and_map(unspool_space *space)
{
    unspool_space *child;
    assert_int_equal(unspool_space_copy(space, &child), 0);
    map_anywhere(child);
    unspool_space_free(child);
}

static void map_new_module(unspool_space *space)
{
    static struct {
        Elf64_Ehdr header;
        Elf64_Phdr text;
    } image = {
        {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
         .e_type = ET_DYN,
         .e_machine = EM_X86_64,
         .e_phoff = sizeof image.header,
         .e_phentsize = sizeof image.text,
         .e_phnum = 1},
        {.p_type = PT_LOAD, .p_flags = PF_X, .p_filesz = sizeof image, .p_memsz = PAGE}};
    uint64_t start = ++image.header.e_entry * PAGE;
    assert_int_equal(unspool_space_map_bytes(space, start, PAGE, 0, "", &image, sizeof image), 0);
}

TEST(mappings_in_any_order)
{
    assert_gentle(300, map_anywhere, map_anywhere);
    assert_gentle(300, map_upwards, map_upwards);
}

TEST(a_change_to_a_copy)
{
    assert_gentle(300, map_anywhere, fork_and_map);
}

TEST(modules_under_a_cap_that_cannot_be_met)
{
    size_t former = unspool_set_memory_limit(0);
    assert_gentle(30, map_new_module, map_new_module);
    unspool_set_memory_limit(former);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mappings_in_any_order),
        cmocka_unit_test(a_change_to_a_copy),
        cmocka_unit_test(modules_under_a_cap_that_cannot_be_met),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

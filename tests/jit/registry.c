/* The registry of generated code, against a plain model, bad input and its own interruption. */
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <cmocka.h>

#include "common/sys.h"
#include "generate.h"
#include "jit/fdes.h"
#include "support/random.h"

enum { SLOTS = 64, MANY = 100000 };

/* Only its addresses matter: no code is run here. */
static uint8_t text[4096];
static struct generated_frames slots[SLOTS];
static const struct dwarf_bases no_bases;

static uintptr_t text_at(size_t offset)
{
    return (uintptr_t)text + offset;
}

static void describe(struct generated_frames *frames, uintptr_t start, uint32_t size)
{
    generate_cie(&frames->cie);
    generate_fde(&frames->fde, &frames->cie, start, size, 0);
    frames->terminator = 0;
}

static int add(const void *frames, size_t size)
{
    return usp_jit_add_frames(JIT_NATIVE, frames, size, no_bases);
}

static int add_slot(size_t slot, size_t offset, uint32_t size)
{
    describe(&slots[slot], text_at(offset), size);
    return add(&slots[slot], sizeof *slots);
}

static int remove_slots(void **state)
{
    (void)state;
    for (size_t slot = 0; slot < SLOTS; slot++)
        usp_jit_remove(JIT_NATIVE, &slots[slot]);
    return 0;
}

/* The start of the function that is found at `address`, or 0. */
static uintptr_t function_at(uintptr_t address)
{
    struct dwarf_fde fde;
    uint64_t ticket;
    return usp_jit_find(address, &fde, &ticket) ? fde.start : 0;
}

static void follows_a_model(void **state)
{
    (void)state;
    struct {
        size_t start, end;
        bool is_registered;
    } model[SLOTS] = {0};
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        size_t slot = random_below(&seed, SLOTS), start = 0, end = 0;
        bool adds = random_below(&seed, 3);
        if (adds) {
            start = random_below(&seed, sizeof text - 100);
            end = start + 1 + random_below(&seed, 100);
            assert_int_equal(add_slot(slot, start, end - start), 0);
        } else {
            assert_int_equal(usp_jit_remove(JIT_NATIVE, &slots[slot]),
                             model[slot].is_registered ? 0 : -ENOENT);
        }
        size_t offset = random_below(&seed, sizeof text);
        uintptr_t expected = 0;
        for (size_t i = 0; i < SLOTS; i++) {
            if (i == slot) {
                model[i].start = start;
                model[i].end = end;
                model[i].is_registered = adds;
            } else if (model[i].start < end && start < model[i].end) {
                model[i].start = model[i].end = 0;
            }
            if (model[i].start <= offset && offset < model[i].end)
                expected = text_at(model[i].start);
        }
        assert_int_equal(function_at(text_at(offset)), expected);
    }
}

static void tickets_expire(void **state)
{
    (void)state;
    struct dwarf_fde fde;
    uint64_t first, second, seed = 2;
    assert_int_equal(add_slot(0, 0, 10), 0);
    assert_true(usp_jit_find(text_at(9), &fde, &first) && usp_jit_is_current(first));
    assert_int_equal(add_slot(1, 9, 10), 0);
    assert_true(usp_jit_find(text_at(9), &fde, &second) && !usp_jit_is_current(first));
    assert_int_equal(usp_jit_remove(JIT_NATIVE, &slots[0]), 0);
    assert_true(usp_jit_is_current(second));
    assert_int_equal(usp_jit_remove(JIT_NATIVE, &slots[1]), 0);
    assert_int_equal(add_slot(1, 9, 10), 0);
    assert_false(usp_jit_is_current(first) || usp_jit_is_current(second));
    for (int i = 0; i < 100000; i++)
        assert_false(usp_jit_is_current(random_next(&seed) >> i % 64 | 1ULL << 63));
    assert_false(usp_jit_is_current(0));
}

static void two_sources_share_a_function(void **state)
{
    (void)state;
    assert_int_equal(add_slot(0, 0, 10), 0);
    assert_int_equal(usp_jit_add_frames(JIT_LIBGCC, slots, SIZE_MAX, no_bases), 0);
    assert_int_equal(usp_jit_remove(JIT_LIBGCC, slots), 0);
    assert_int_equal(function_at(text_at(5)), text_at(0));
    assert_int_equal(usp_jit_remove(JIT_NATIVE, slots), 0);
    assert_int_equal(function_at(text_at(5)), 0);
}

static void bad_input_changes_nothing(void **state)
{
    (void)state;
    assert_int_equal(add_slot(0, 0, 10), 0);
    describe(slots, text_at(4), 10);
    assert_int_equal(add(NULL, 100), -EINVAL);
    assert_int_equal(add((void *)0x2000, 100), -EFAULT);
    assert_int_equal(add(slots, 0), -EINVAL);
    for (size_t cut = 1; cut < sizeof slots->fde; cut++)
        assert_int_equal(add(slots, sizeof slots->cie + cut), -EINVAL);
    slots->fde.cie_distance = 4;
    assert_int_equal(add(slots, sizeof *slots), -EINVAL);
    describe(slots, text_at(4), 10);
    slots->cie.rest[0] = 99; /* its version */
    assert_int_equal(add(slots, sizeof *slots), -EINVAL);

    const int32_t lists_a_cie[] = {0, 0};
    assert_int_equal(
        usp_jit_add_table(JIT_NATIVE, slots, (uintptr_t)slots, (uintptr_t)lists_a_cie, 1), -EINVAL);
    assert_int_equal(usp_jit_add_table(JIT_NATIVE, slots, 0x2000, (uintptr_t)lists_a_cie, 1),
                     -EFAULT);
    assert_int_equal(usp_jit_add_table(JIT_NATIVE, slots, 0, 0x2000, 1), -EFAULT);
    assert_int_equal(function_at(text_at(5)), text_at(0));
}

static void damaged_frames_by_a_guard_page(void **state)
{
    (void)state;
    uint8_t *pages = sys_map(2L * LARGEST_PAGE), *end = pages + LARGEST_PAGE;
    assert_int_equal(mprotect(end, LARGEST_PAGE, PROT_NONE), 0);
    struct generated_frames *frames = (struct generated_frames *)end - 1;
    uint64_t seed = 3;
    int accepted = 0;
    for (int round = 0; round < 5000; round++) {
        describe(frames, (uintptr_t)pages, 10);
        ((uint8_t *)frames)[random_below(&seed, sizeof *frames)] = random_next(&seed);
        bool is_added = !add(frames, SIZE_MAX);
        assert_int_equal(usp_jit_remove(JIT_NATIVE, frames), is_added ? 0 : -ENOENT);
        assert_int_equal(function_at((uintptr_t)pages), 0);
        accepted += is_added;
    }
    assert_in_range(accepted, 100, 4900);
    sys_unmap(pages, 2L * LARGEST_PAGE);
}

/* One .eh_frame for `count` functions of a byte each, which lie over the section itself. */
static struct generated_cie *many_functions(size_t count)
{
    struct generated_cie *cie = calloc(1, sizeof *cie + (count + 1) * sizeof(struct generated_fde));
    assert_non_null(cie);
    generate_cie(cie);
    for (size_t i = 0; i < count; i++)
        generate_fde((struct generated_fde *)(cie + 1) + i, cie, (uintptr_t)cie + i * 7919 % count,
                     1, 0);
    return cie;
}

static long mapped_pages(void)
{
    char line[100] = "";
    int fd = sys_open("/proc/self/statm");
    sys_pread(fd, line, sizeof line - 1, 0);
    sys_close(fd);
    return strtol(line, NULL, 10);
}

static void churn_does_not_grow_memory(void **state)
{
    (void)state;
    long before = 0;
    for (size_t round = 0; round < 50000; round++) {
        if (round == 1000)
            before = mapped_pages();
        assert_int_equal(add_slot(round % SLOTS, round % 4000, 1 + round % 7), 0);
    }
    assert_in_range(mapped_pages(), 1, before);
}

static void assert_child_succeeds(pid_t child)
{
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void lack_of_memory_changes_nothing(void **state)
{
    (void)state;
    struct generated_cie *section = many_functions(MANY);
    assert_int_equal(add_slot(0, 0, 10), 0);
    pid_t child = fork();
    if (!child) {
        /* Room for the list of functions, but only for some of them. */
        struct rlimit limit = {mapped_pages() * getpagesize() + (4000 << 10), RLIM_INFINITY};
        _exit(setrlimit(RLIMIT_AS, &limit) || add(section, SIZE_MAX) != -ENOMEM ||
              function_at((uintptr_t)section) || !function_at(text_at(0)) || add_slot(1, 20, 10));
    }
    assert_child_succeeds(child);
    free(section);
}

/* Functions of 10 bytes: those in even slots stay, and those between them come and go. */
static void add_even_slots(void)
{
    for (size_t slot = 0; slot < SLOTS; slot += 2)
        assert_int_equal(add_slot(slot, slot * 10, 10), 0);
}

static void churn_odd_slot(void)
{
    static uint64_t seed;
    size_t slot = random_below(&seed, SLOTS) | 1;
    if (usp_jit_remove(JIT_NATIVE, &slots[slot]))
        add_slot(slot, slot * 10, 10);
}

static bool finds_slot(size_t slot)
{
    uintptr_t found = function_at(text_at(slot * 10 + 9));
    return found == text_at(slot * 10) || (slot % 2 && !found);
}

#ifdef __x86_64__ /* only there can a thread single-step itself */
static void (*volatile at_each_step)(void);
static volatile long steps, wrong_steps;

static void on_trap(int number, siginfo_t *info, void *context)
{
    enum { TRAP_FLAG = 0x100 };
    (void)number, (void)info;
    greg_t *flags = &((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL];
    *flags = at_each_step ? *flags | TRAP_FLAG : *flags & ~TRAP_FLAG;
    steps++;
    if (at_each_step)
        at_each_step();
}

/* Until at_each_step is cleared. */
static void start_stepping(void (*action)(void))
{
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO}, NULL);
    steps = wrong_steps = 0;
    at_each_step = action;
    __asm__ volatile("int3" ::: "memory");
}

static void look_up_some(void)
{
    for (size_t slot = steps % 9; slot < SLOTS; slot += 9)
        wrong_steps += !finds_slot(slot);
}

static void reader_interrupts_writer_everywhere(void **state)
{
    (void)state;
    add_even_slots();
    start_stepping(look_up_some);
    while (steps < 30000)
        churn_odd_slot();
    at_each_step = NULL;
    assert_int_equal(wrong_steps, 0);
}

static long overtaking_step;

/* Gives each odd slot's node to a function from the other end of the list. */
static void reuse_odd_nodes(void)
{
    for (size_t slot = 1; slot < SLOTS; slot += 2)
        usp_jit_remove(JIT_NATIVE, &slots[slot]);
    for (size_t slot = 1; slot < SLOTS; slot += 2)
        add_slot(slot, slot * 10, 10);
}

static void overtake(void)
{
    if (steps < overtaking_step)
        return;
    reuse_odd_nodes();
    at_each_step = NULL;
}

static void writer_overtakes_reader_everywhere(void **state)
{
    (void)state;
    add_even_slots();
    reuse_odd_nodes();
    for (overtaking_step = 1; overtaking_step < 750; overtaking_step += 3) {
        start_stepping(overtake);
        bool is_right = function_at(text_at(55)) == text_at(50);
        at_each_step = NULL;
        assert_true(is_right);
    }
}

static void do_nothing(void)
{
}

static long instructions_to_look_up(size_t count)
{
    enum { SAMPLES = 10 };
    struct generated_cie *section = many_functions(count);
    uintptr_t base = (uintptr_t)section;
    assert_int_equal(add(section, SIZE_MAX), 0);
    for (size_t i = 0; i <= count; i++)
        assert_int_equal(function_at(base + i), i < count ? base + i : 0);

    start_stepping(do_nothing);
    for (size_t i = 0; i < SAMPLES; i++)
        function_at(base + i * (count / SAMPLES));
    at_each_step = NULL;
    assert_int_equal(usp_jit_remove(JIT_NATIVE, section), 0);
    free(section);
    return steps / SAMPLES;
}

static void look_ups_stay_short(void **state)
{
    (void)state;
    long few = instructions_to_look_up(100), many = instructions_to_look_up(MANY);
    print_message("instructions a look-up: %ld among 100 functions, %ld among %d\n", few, many,
                  MANY);
    assert_in_range(many, 1, 4 * few);
}
#endif

static atomic_bool is_churning;

static void *churn(void *unused)
{
    while (is_churning)
        churn_odd_slot();
    return unused;
}

static void threads_and_forks_beside_a_writer(void **state)
{
    (void)state;
    add_even_slots();
    pthread_t writer;
    is_churning = true;
    assert_int_equal(pthread_create(&writer, NULL, churn, NULL), 0);
    long wrong = 0;
    for (int round = 0; round < 30; round++) {
        for (size_t i = 0; i < 10000; i++)
            wrong += !finds_slot(i % SLOTS);
        pid_t child = fork();
        if (!child) {
            alarm(60);
            _exit(!finds_slot(2) || add_slot(0, 1000, 10) || !function_at(text_at(1000)));
        }
        assert_child_succeeds(child);
    }
    is_churning = false;
    pthread_join(writer, NULL);
    assert_int_equal(wrong, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(follows_a_model, remove_slots),
        cmocka_unit_test_teardown(tickets_expire, remove_slots),
        cmocka_unit_test(two_sources_share_a_function),
        cmocka_unit_test_teardown(bad_input_changes_nothing, remove_slots),
        cmocka_unit_test(damaged_frames_by_a_guard_page),
        cmocka_unit_test_teardown(churn_does_not_grow_memory, remove_slots),
        cmocka_unit_test_teardown(lack_of_memory_changes_nothing, remove_slots),
#ifdef __x86_64__
        cmocka_unit_test_teardown(reader_interrupts_writer_everywhere, remove_slots),
        cmocka_unit_test_teardown(writer_overtakes_reader_everywhere, remove_slots),
        cmocka_unit_test(look_ups_stay_short),
#endif
        cmocka_unit_test_teardown(threads_and_forks_beside_a_writer, remove_slots),
    };
#ifdef UNSPOOL_RACE_CHECK
    cmocka_set_test_filter("threads_*");
#endif
    alarm(300);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

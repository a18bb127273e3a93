/* Code that is announced through GDB's JIT interface. jits.sh tries real compilers. */
#include <stdio.h>
#include <sys/mman.h>

#include "remote/made_object.h"
#include "remote/self.h"
#include "support/random.h"

enum { OBJECTS = 100 };

static struct sample sample;
static struct shadow notes;
static struct made_object objects[OBJECTS];
static uint8_t *code;

static int set_up(void **state)
{
    (void)state;
    __jit_debug_descriptor.first = NULL;
    if (!code)
        code = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1,
                    0);
    return code == MAP_FAILED;
}

static FRAME long take_sample(void)
{
    SHADOW_ENTER(&notes);
    sample_here(&notes, &sample);
    return 0;
}

/* Clang's UBSan would look for a signature before the code. */
static FRAME __attribute__((no_sanitize("undefined"))) void sample_through(made_fn *function)
{
    SHADOW_ENTER(&notes);
    SHADOW_ALLOW_GAP(&notes);
    function(take_sample);
}

static unspool_space *open_self(void)
{
    unspool_space *space;
    assert_int_equal(unspool_space_open_pid(getpid(), &space), 0);
    return space;
}

static void assert_crossed(const unspool_space *space, made_fn *function, const char *name)
{
    sample_through(function);
    struct trace trace = trace_of(space, &sample.snapshot);
    assert_true(is_stack_of(&sample, &trace));
    assert_int_equal(trace.end, UNSPOOL_END_ROOT);
    assert_int_equal(trace.ips[2], (uintptr_t)function + MADE_RETURN);
    assert_int_equal(trace.flags[3], 0);
    struct unspool_location location = locate(space, trace.ips[2]);
    assert_text_equal(location.symbol, name);
    assert_int_equal(location.symbol_offset, MADE_RETURN);
    assert_null(location.module);
}

static made_fn *add(int number, int place, uint8_t frame, const char *name)
{
    made_fn *function = make_object(&objects[number], code + place * MADE_CODE_BYTES, frame, name);
    announce(&objects[number].entry);
    return function;
}

static void each_function_has_its_table_and_name(void **state)
{
    (void)state;
    made_fn *functions[OBJECTS];
    char names[OBJECTS][16];
    for (int i = 0; i < OBJECTS; i++) {
        snprintf(names[i], sizeof names[i], "f%d", i);
        functions[i] = add(i, i * 37 % OBJECTS, 8 + 16 * (i % 7), names[i]);
    }
    withdraw(&objects[50].entry);
    unspool_space *opened = open_self(), *space;
    assert_int_equal(unspool_space_copy(opened, &space), 0);
    assert_crossed(opened, functions[0], names[0]);
    unspool_space_free(opened);
    for (int i = 0; i < OBJECTS; i++)
        if (i != 50)
            assert_crossed(space, functions[i], names[i]);
    assert_null(locate(space, (uintptr_t)functions[50]).symbol);
    assert_null(locate(space, (uintptr_t)code + OBJECTS * MADE_CODE_BYTES).symbol);
    unspool_space_free(space);
}

/* As -ffunction-sections gives. Only the first function has an FDE, which counts from its section.
 */
static void sections_share_a_copy_of_their_object(void **state)
{
    (void)state;
    enum { SECTIONS = 40, OTHERS = sizeof objects->sections / sizeof(Elf64_Shdr), FAR = 4 * PAGE };
    static struct {
        struct made_object made;
        Elf64_Shdr sections[OTHERS + SECTIONS];
        Elf64_Sym symbols[2 + SECTIONS];
        char bulk[1 << 18];
    } large;
    uint8_t *room = mmap(NULL, (SECTIONS + 1) * FAR, PROT_READ | PROT_WRITE | PROT_EXEC,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(room, MAP_FAILED);
    for (int step = MADE_CODE_BYTES; step <= FAR; step += FAR - MADE_CODE_BYTES) {
        /* Each section lies below the one before. */
        uint8_t *first = room + SECTIONS * step;
        made_fn *function = make_object(&large.made, first, 24, "shared");
        memcpy(large.sections, large.made.sections, sizeof large.made.sections);
        memcpy(large.symbols, large.made.symbols, sizeof large.made.symbols);
        for (int i = 0; i < SECTIONS; i++) {
            large.sections[OTHERS + i] = large.sections[1];
            large.sections[OTHERS + i].sh_addr -= (i + 1) * step;
            large.symbols[2 + i] = large.symbols[1];
            large.symbols[2 + i].st_shndx = OTHERS + i;
        }
        large.sections[3].sh_offset = (char *)large.symbols - (char *)&large;
        large.sections[3].sh_size = sizeof large.symbols;
        large.made.header.e_shoff = (char *)large.sections - (char *)&large;
        large.made.header.e_shnum = OTHERS + SECTIONS;
        large.made.entry.size = sizeof large;
        __jit_debug_descriptor.first = NULL;
        announce(&large.made.entry);

        unspool_space *space = open_self();
        assert_crossed(space, function, "shared");
        int64_t before = unspool_stat(UNSPOOL_STAT_MODULE_BYTES);
        for (int i = 1; i <= SECTIONS; i++) {
            struct unspool_location location = locate(space, (uintptr_t)(first - i * step + 5));
            assert_text_equal(location.symbol, "shared");
            assert_int_equal(location.symbol_offset, 5);
        }
        /* A module has room for 16 segments. */
        int more_copies = (int)((unspool_stat(UNSPOOL_STAT_MODULE_BYTES) - before) / sizeof large);
        assert_int_equal(more_copies, step == FAR ? SECTIONS / 16 : 0);
        unspool_space_free(space);
    }
    munmap(room, (SECTIONS + 1) * FAR);
}

static void newer_code_wins(void **state)
{
    (void)state;
    for (int shift = -1; shift <= 1; shift++) {
        __jit_debug_descriptor.first = NULL;
        add(0, 1, 24, "old");
        made_fn *function = make_object(&objects[1], code + MADE_CODE_BYTES + 8 * shift, 56, "new");
        announce(&objects[1].entry);
        unspool_space *space = open_self();
        assert_crossed(space, function, "new");
        unspool_space_free(space);
    }
}

static void damaged_lists_end(void **state)
{
    (void)state;
    made_fn *function = add(0, 0, 24, "last");
    add(1, 1, 24, "unreadable");
    add(2, 2, 24, "huge");
    objects[1].entry.object = (void *)8;
    objects[2].entry.size = UINT64_MAX;
    objects[2].entry.previous = &objects[0].entry;
    void *ends[] = {&objects[0].entry, &objects[1].entry, &objects[2].entry, (void *)8};
    for (size_t i = 0; i < sizeof ends / sizeof *ends; i++) {
        objects[0].entry.next = ends[i];
        unspool_space *space = open_self();
        assert_crossed(space, function, "last");
        assert_null(locate(space, (uintptr_t)code + MADE_CODE_BYTES).symbol);
        unspool_space_free(space);
    }
}

static void damaged_objects_spoil_only_their_own_frames(void **state)
{
    (void)state;
    uint64_t seed = 1;
    unspool_space *held = open_self();
    for (int round = 0; round < 500; round++) {
        __jit_debug_descriptor.first = NULL;
        sample_through(add(0, 0, 24, "damaged"));
        for (int i = 0; i < 4; i++)
            ((uint8_t *)objects)[random_below(&seed, objects->entry.size)] =
                random_below(&seed, 2) ? random_below(&seed, 256) : random_below(&seed, 5);
        unspool_space *space = open_self();
        struct trace trace = trace_of(space, &sample.snapshot);
        assert_int_equal(trace.ips[2], (uintptr_t)code + MADE_RETURN);
        assert_null(locate(space, trace.ips[2]).module);
        unspool_space_free(space);
    }
    unspool_space_free(held);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(each_function_has_its_table_and_name, set_up),
        cmocka_unit_test_setup(sections_share_a_copy_of_their_object, set_up),
        cmocka_unit_test_setup(newer_code_wins, set_up),
        cmocka_unit_test_setup(damaged_lists_end, set_up),
        cmocka_unit_test_setup(damaged_objects_spoil_only_their_own_frames, set_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

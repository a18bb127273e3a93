/* From samples to stacks: snapshots, chains and LBR, in this program's own code; and the search for
 * files and names. */
#include "aarch64/made_program.h"
#include "cli/alloc.h"
#include "cli/escape.h"
#include "cli/text.h"
#include "harness.h"
#include "support/restorer.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <ucontext.h>
#include <unistd.h>

#define KERNEL UINT64_C(0xffffffff81000000)
#define MODULE UINT64_C(0xffffffffc0000000)
#define KEPT __attribute__((noinline, used))

enum { CODE = 0x10000, LARGE_COPY = 65000 };

static volatile int effect;

KEPT static void inner(struct builder *builder, size_t limit)
{
    volatile char room[600] = {1};
    add_own_sample(builder, limit);
    effect += room[effect & 1];
}

KEPT static void outer(struct builder *builder, size_t limit)
{
    inner(builder, limit);
    effect++;
}

static struct builder start(uint64_t fields)
{
    struct builder builder = {.time = 1};
    add_event(&builder, fields);
    set_task(&builder, getpid());
    add_own_mappings(&builder);
    return builder;
}

static void a_snapshot_reaches_the_root(void **state)
{
    (void)state;
    struct builder builder = start(DWARF_FIELDS);
    builder.events->sample_stack_user = LARGE_COPY;
    outer(&builder, LARGE_COPY);
    struct replay *replay = replay_every_way(&builder, NULL);
    char *text = folded_text(&replay->profile);
    assert_memory_equal(text, "_start;", 7);
    assert_non_null(strstr(text, ";main;"));
    assert_non_null(strstr(text, ";a_snapshot_reaches_the_root;outer"));
    assert_non_null(strstr(text, ";add_own_sample 1\n"));
    assert_int_equal(replay->stacks.outcomes[OUTCOME_WHOLE], 1);
    free(text);
    replay_free(replay);
}

static void a_short_snapshot_says_why(void **state)
{
    (void)state;
    struct builder builder = start(DWARF_FIELDS);
    builder.events->sample_stack_user = 512;
    outer(&builder, 512);
    outer(&builder, 0);
    add_sample(&builder,
               &(struct fake_sample){.abi = PERF_SAMPLE_REGS_ABI_64, .rip = CODE, .stack_size = 8});
    add_sample(&builder, &(struct fake_sample){.abi = PERF_SAMPLE_REGS_ABI_32, .rip = CODE});
    struct replay *replay = replay_every_way(&builder, NULL);
    assert_int_equal(replay->stacks.outcomes[OUTCOME_COPY_TOO_SMALL], 1);
    assert_int_equal(replay->stacks.outcomes[OUTCOME_COPY_FAILED], 1);
    assert_int_equal(replay->stacks.outcomes[OUTCOME_NO_MAPPING], 1);
    assert_int_equal(replay->stacks.outcomes[OUTCOME_32_BIT], 1);
    assert_int_equal(replay->stacks.smallest_copy, 512);
    expect_folded(replay, "[incomplete];[unknown]+0x10000 2\n"
                          "[incomplete];add_own_sample 1\n"
                          "[incomplete];inner;add_own_sample 1\n");
}

/* An instruction of _start, which has no caller. */
static uint64_t root(void)
{
    return getauxval(AT_ENTRY) + 9;
}

void pushing(void);
__asm__(".pushsection .text; .type pushing, @function; pushing: .cfi_startproc;"
        "push %rbx; .cfi_adjust_cfa_offset 8; pop %rbx; .cfi_adjust_cfa_offset -8; ret;"
        ".cfi_endproc; .size pushing, 3; .popsection");

/* After the first instruction of `pushing`, and after its last. */
static void precise_samples_are_from_after_their_instruction(void **state)
{
    (void)state;
    const uint64_t words[] = {0xbad, root() + 1};
    struct builder builder = start(DWARF_FIELDS);
    struct fake_sample sample = {.mode = PERF_RECORD_MISC_USER | PERF_RECORD_MISC_EXACT_IP,
                                 .abi = PERF_SAMPLE_REGS_ABI_64,
                                 .rip = (uint64_t)pushing,
                                 .rsp = 0x7000,
                                 .stack = words,
                                 .stack_size = sizeof words};
    add_sample(&builder, &sample);
    sample.rip += 2;
    add_sample(&builder, &sample);
    struct replay *replay = replay_every_way(&builder, NULL);
    assert_int_equal(replay->stacks.outcomes[OUTCOME_RETURNED], 1);
    expect_folded(replay, "[incomplete];pushing 1\n_start;pushing 1\n");
}

static void a_signals_trampoline_has_its_own_name(void **state)
{
    (void)state;
    struct {
        void (*return_address)(void);
        ucontext_t context;
    } frame = {.return_address = restorer};
    frame.context.uc_mcontext.gregs[REG_RIP] = (greg_t)root();
    frame.context.uc_mcontext.gregs[REG_RSP] = 0x8000;
    struct builder builder = start(DWARF_FIELDS);
    add_sample(&builder, &(struct fake_sample){.abi = PERF_SAMPLE_REGS_ABI_64,
                                               .rip = (uint64_t)pushing,
                                               .rsp = 0x7008,
                                               .stack = &frame,
                                               .stack_size = sizeof frame});
    expect_built(&builder, "_start;restorer;pushing 1\n");
}

/* The first keeps its caller's stack pointer at rsp - 8; the second has a large frame. */
void realigned(void), roomy(void);
__asm__(
    ".pushsection .text; realigned: .cfi_startproc; .cfi_escape 0x0f, 5, 0x77, 0x78, 6, 0x23, 8;"
    "ud2; .cfi_endproc; roomy: .cfi_startproc; .cfi_def_cfa_offset 4096; ud2; .cfi_endproc;"
    ".popsection");

static void no_larger_copy_holds_the_red_zone(void **state)
{
    (void)state;
    for (int is_roomy = 0; is_roomy < 2; is_roomy++) {
        struct builder builder = start(DWARF_FIELDS);
        builder.events->sample_stack_user = 64;
        add_sample(&builder, &(struct fake_sample){.abi = PERF_SAMPLE_REGS_ABI_64,
                                                   .rip = (uint64_t)(is_roomy ? roomy : realigned),
                                                   .rsp = 0x7000,
                                                   .stack_size = 64});
        struct replay *replay = replay_every_way(&builder, NULL);
        assert_int_equal(replay->stacks.outcomes[OUTCOME_COPY_TOO_SMALL], is_roomy);
        assert_int_equal(replay->stacks.outcomes[OUTCOME_COPY_FAILED], !is_roomy);
        replay_free(replay);
    }
}

static void chains_are_taken_as_recorded(void **state)
{
    (void)state;
    uint64_t leaf = (uint64_t)inner, caller = (uint64_t)outer;
    struct builder builder = start(CHAIN_FIELDS);
    add_sample(&builder, &(struct fake_sample){
                             .chain = WORDS(PERF_CONTEXT_USER, leaf, caller + 1, root() + 1, 0)});
    add_sample(&builder, &(struct fake_sample){.chain = WORDS(leaf, caller + 1, 0)});
    add_sample(&builder, &(struct fake_sample){.chain = WORDS(PERF_CONTEXT_USER, 0, caller + 1)});
    add_sample(&builder, &(struct fake_sample){.mode = PERF_RECORD_MISC_GUEST_USER, .ip = leaf});
    expect_built(&builder, "[incomplete];[guest] 1\n[incomplete];outer 1\n"
                           "[incomplete];outer;inner 1\n_start;outer;inner 1\n");
}

/* As `perf record -g` does on aarch64: x30 is the only register. */
static void expect_with_link(uint64_t pc, uint64_t link, const char *expected)
{
    char path[PATH_MAX];
    write_scratch_file("made", &image, sizeof image);
    snprintf(path, sizeof path, "%s/made", scratch_directory());
    struct builder builder = {.time = 1, .architecture = "aarch64"};
    add_event(&builder, CHAIN_FIELDS | PERF_SAMPLE_REGS_USER)->sample_regs_user =
        1 << UNSPOOL_AARCH64_X30;
    set_task(&builder, 7);
    add_code(&builder, TEXT_BASE, path);
    add_sample(&builder, &(struct fake_sample){.chain = WORDS(PERF_CONTEXT_USER, pc, at(IN_START)),
                                               .abi = PERF_SAMPLE_REGS_ABI_64,
                                               .x30 = link});
    expect_built(&builder, expected);
}

static void a_leafs_caller_comes_from_its_link_register(void **state)
{
    (void)state;
    expect_with_link(at(LEAF + 1), at(IN_OUTER), "made+0x41510c;made+0x415120;made+0x415130 1\n");
    expect_with_link(at(LEAF), at(IN_OUTER) | 0x35ULL << 48,
                     "made+0x41510c;made+0x415120;made+0x41512c 1\n");
    /* A function that has made its record is followed by its caller already. */
    expect_with_link(at(IN_OUTER - 1), at(IN_START), "made+0x41510c;made+0x41511c 1\n");
    expect_with_link(at(IN_OUTER), at(IN_OUTER), "made+0x41510c;made+0x415120 1\n");
}

static void lbr_stacks_are_whole_only_at_a_root(void **state)
{
    (void)state;
    uint64_t leaf = (uint64_t)inner, caller = (uint64_t)outer;
    struct builder builder = start(CHAIN_FIELDS | PERF_SAMPLE_BRANCH_STACK);
    add_code(&builder, CODE, "/absent/a");
    struct fake_sample sample = {.chain = WORDS(PERF_CONTEXT_USER, leaf + 1, 0xbad),
                                 .calls = WORDS(caller, leaf, root(), caller)};
    add_sample(&builder, &sample);
    sample.calls.count = 2;
    add_sample(&builder, &sample);
    sample.calls.count = 0;
    add_sample(&builder, &sample);
    /* The call went to a stub, which jumped on. */
    sample.calls = (struct words)WORDS(CODE + 5, CODE + 0x40);
    add_sample(&builder, &sample);

    struct replay *replay = replay_every_way(&builder, NULL);
    assert_int_equal(replay->stacks.outcomes[OUTCOME_LBR_ENDS], 3);
    expect_folded(replay, "[incomplete];a+0x5;inner 1\n[incomplete];inner 1\n"
                          "[incomplete];outer;inner 1\n_start;outer;inner 1\n");
}

static void plain_branches_are_not_calls(void **state)
{
    (void)state;
    struct builder builder = start(BASIC_FIELDS | PERF_SAMPLE_BRANCH_STACK);
    builder.events->branch_sample_type = PERF_SAMPLE_BRANCH_ANY;
    add_sample(&builder, &(struct fake_sample){.ip = (uint64_t)inner,
                                               .calls = WORDS((uint64_t)outer, (uint64_t)inner)});
    expect_built(&builder, "[incomplete];inner 1\n");
}

static void expect_kernel(const char *id, uint64_t base, const char *expected)
{
    struct builder builder = start(CHAIN_FIELDS);
    add_build_id(&builder, "[kernel.kallsyms]", id, 4);
    add_mmap(&builder, PERF_RECORD_MISC_KERNEL, base, 0x1000, base, "[kernel.kallsyms]_text");
    add_mmap(&builder, PERF_RECORD_MISC_KERNEL, MODULE, 0x1000, 0, "/lib/modules/disk.ko");
    struct fake_sample sample = {.mode = PERF_RECORD_MISC_KERNEL,
                                 .chain = WORDS(PERF_CONTEXT_KERNEL, MODULE + 8, base + 0x200,
                                                PERF_CONTEXT_USER, (uint64_t)inner, root() + 1)};
    add_sample(&builder, &sample);
    sample.chain = (struct words)WORDS(PERF_CONTEXT_KERNEL, base + 0x200);
    add_sample(&builder, &sample);
    expect_built(&builder, expected);
}

static void kernel_frames_are_named_from_the_right_kernel(void **state)
{
    (void)state;
    static const char symbols[] = "ffffffff81000000 T _text\n"
                                  "ffffffff81000100 T enter\n"
                                  "ffffffff81000100 t __alias\n"
                                  "ffffffff81000200 t idle\n"
                                  "ffffffff81000300 D data\n"
                                  "ffffffffc0000000 t spin\t[disk]\n";
    write_scratch_file(".debug/.build-id/01/020304/kallsyms", symbols, strlen(symbols));
    expect_kernel("\1\2\3\4", KERNEL, "_start;inner;enter;spin 1\nidle 1\n");
    expect_kernel("\1\2\3\4", KERNEL + 0x200000, "_start;inner;enter;disk.ko+0x8 1\nidle 1\n");
    expect_kernel("\4\3\2\1", KERNEL,
                  "[kernel]+0xffffffff81000200 1\n"
                  "_start;inner;[kernel]+0xffffffff81000200;disk.ko+0x8 1\n");
}

static bool has_kernel_names(uint64_t start_address, uint64_t size, const char *os_release)
{
    struct builder builder = start(BASIC_FIELDS);
    builder.os_release = os_release;
    add_mmap(&builder, PERF_RECORD_MISC_KERNEL, start_address, size, start_address,
             "[kernel.kallsyms]_text");
    add_sample(&builder,
               &(struct fake_sample){.mode = PERF_RECORD_MISC_KERNEL, .ip = start_address + 16});
    struct bytes bytes = builder_output(&builder, LAYOUT_FILE);
    struct replay *replay = replay_bytes(bytes, FROM_FILE, NULL);
    bool is_named = replay->profile.frames[0].symbol != NO_ID;
    replay_free(replay);
    free(bytes.data);
    builder_free(&builder);
    return is_named;
}

static void an_unknown_kernel_must_lie_just_where_this_one_does(void **state)
{
    (void)state;
    struct symlist symbols = {0};
    symlist_read_kallsyms(&symbols, "/proc/kallsyms");
    uint64_t text = symlist_address(&symbols, "_text");
    uint64_t size = symlist_address(&symbols, "_etext") - text;
    symlist_free(&symbols);
    if (!text) {
        print_message("the kernel's addresses are hidden\n");
        skip();
    }
    struct utsname names;
    uname(&names);
    assert_true(has_kernel_names(text, size, NULL));
    assert_false(has_kernel_names(text, size + 64, NULL));
    assert_false(has_kernel_names(text + 0x200000, size, NULL));
    assert_true(has_kernel_names(text + 0x200000, size, names.release));
}

static void generated_code_is_named_by_its_perf_map(void **state)
{
    (void)state;
    char *path = xformat("/tmp/perf-%d.map", getpid());
    FILE *file = fopen(path, "wx");
    if (!file) {
        print_message("cannot create %s\n", path);
        free(path);
        skip();
        return;
    }
    fputs("10000 100 stale\nnonsense\n0x10000 20 JS:fib a;b.js:1\n10200 10 _Z3jitv\n", file);
    fclose(file);
    struct builder builder = start(CHAIN_FIELDS);
    add_code(&builder, CODE, "//anon");
    add_sample(&builder, &(struct fake_sample){.chain = WORDS(PERF_CONTEXT_USER, CODE + 0x1f,
                                                              CODE + 0x210, CODE + 0x211)});
    struct replay *replay = replay_every_way(&builder, NULL);
    unlink(path);
    free(path);
    char *text = folded_text(&replay->profile);
    assert_non_null(strstr(text, "[incomplete];[anon]+0x10211;"));
    assert_non_null(strstr(text, ";JS:fib a\\x3bb.js:1 1\n"));
    assert_non_null(strstr(text, "jit"));
    free(text);
    replay_free(replay);
}

/* A mapping of this process, with a sample in it, as if it had been recorded under another name. */
struct disguise {
    struct unspool_location location;
    uint64_t address;
    struct build_id id;
};

static struct disguise disguise_of(uint64_t address)
{
    struct disguise disguise = {.address = address};
    struct builder builder = start(BASIC_FIELDS);
    struct utsname names;
    assert_int_equal(uname(&names), 0);
    builder.os_release = names.release;
    add_ip(&builder, address);
    struct replay *replay = replay_every_way(&builder, NULL);
    const unspool_space *space = tasks_process(&replay->tasks, getpid())->now.space;
    assert_int_equal(
        unspool_space_locate(space, address, &disguise.location, sizeof disguise.location), 0);
    size_t size = disguise.location.build_id_size;
    if (size && size <= PERF_BUILD_ID_MAX) {
        disguise.id.size = size;
        memcpy(disguise.id.bytes, disguise.location.build_id, size);
    }
    replay_free(replay);
    if (!disguise.id.size) {
        /* Linkers put the note in the first page: look for its type and name there. */
        Dl_info module;
        assert_true(dladdr((void *)address, &module));
        assert_true(size || !memmem(module.dli_fbase, 4096, "\3\0\0\0GNU", 8));
        print_message("the code has no build-id that perf could record\n");
        skip();
    }
    return disguise;
}

/* Returns the error of the sample's file. */
static int replay_disguised(const struct disguise *disguise, const char *path, const char *symfs,
                            const char *os_release)
{
    const struct unspool_location *location = &disguise->location;
    struct builder builder = {.os_release = os_release};
    add_event(&builder, BASIC_FIELDS);
    if (disguise->id.size)
        add_build_id(&builder, path, disguise->id.bytes, disguise->id.size);
    add_mmap(&builder, PERF_RECORD_MISC_USER, location->map_start, location->map_size,
             location->file_offset - (disguise->address - location->map_start), path);
    add_ip(&builder, disguise->address);

    struct replay *replay = replay_every_way(&builder, symfs);
    const struct profile *profile = &replay->profile;
    int error = profile->mappings[0].error;
    assert_string_equal(profile_string(profile, profile->mappings[0].path), path);
    const char *name = profile_string(profile, profile->frames[profile->stacks[0].frames[0]].name);
    if (error)
        assert_memory_equal(name, base_name(path), strlen(base_name(path)));
    else if (disguise->address == (uint64_t)inner)
        assert_string_equal(name, "inner");
    replay_free(replay);
    return error;
}

static void link_to_this_program(const char *name)
{
    write_scratch_file(name, "", 0);
    char *path = xformat("%s/%s", scratch_directory(), name), *self = realpath("/proc/self/exe", 0);
    assert_int_equal(unlink(path), 0);
    assert_int_equal(symlink(self, path), 0);
    free(self);
    free(path);
}

static void files_are_found_by_symfs_and_cache_and_checked(void **state)
{
    (void)state;
    struct disguise right = disguise_of((uint64_t)inner), wrong = right;
    wrong.id.bytes[0] ^= 1;
    char *symfs = xformat("%s/root", scratch_directory());
    link_to_this_program("root/absent/program");
    assert_int_equal(replay_disguised(&right, "/absent/program", NULL, NULL), -ENOENT);
    assert_int_equal(replay_disguised(&right, "/absent/program", symfs, NULL), 0);
    assert_int_equal(replay_disguised(&right, "/absent/program (deleted)", symfs, NULL), 0);
    assert_int_equal(replay_disguised(&wrong, "/absent/program", symfs, NULL), -UNSPOOL_EBUILDID);

    char *fifo = xformat("%s/fifo", scratch_directory());
    assert_int_equal(mkfifo(fifo, 0600), 0);
    assert_int_not_equal(replay_disguised(&right, fifo, NULL, NULL), 0);
    free(fifo);

    char *hex = hex_text(right.id.bytes, right.id.size);
    char *cached = xformat(".debug/.build-id/%.2s/%s/elf", hex, hex + 2);
    link_to_this_program(cached);
    assert_int_equal(replay_disguised(&right, "/absent/program", NULL, NULL), 0);
    assert_int_equal(replay_disguised(&right, "/bin/sh", NULL, NULL), 0);
    free(cached);
    free(hex);
    free(symfs);
}

static void our_vdso_serves_only_the_same_kernel(void **state)
{
    (void)state;
    if (!getauxval(AT_SYSINFO_EHDR)) {
        print_message("there is no vDSO\n");
        skip();
    }
    struct disguise vdso = disguise_of(getauxval(AT_SYSINFO_EHDR) + 0x10);
    assert_int_equal(replay_disguised(&vdso, "[vdso]", NULL, "0.1"), 0);
    vdso.id.bytes[0] ^= 1;
    assert_int_not_equal(replay_disguised(&vdso, "[vdso]", NULL, NULL), 0);
    vdso.id.size = 0;
    struct utsname names;
    assert_int_equal(uname(&names), 0);
    assert_int_equal(replay_disguised(&vdso, "[vdso]", NULL, names.release), 0);
    assert_int_not_equal(replay_disguised(&vdso, "[vdso]", NULL, NULL), 0);
    assert_int_not_equal(replay_disguised(&vdso, "[vdso]", NULL, "0.1"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_snapshot_reaches_the_root),
        cmocka_unit_test(a_short_snapshot_says_why),
        cmocka_unit_test(precise_samples_are_from_after_their_instruction),
        cmocka_unit_test(a_signals_trampoline_has_its_own_name),
        cmocka_unit_test(no_larger_copy_holds_the_red_zone),
        cmocka_unit_test(chains_are_taken_as_recorded),
        cmocka_unit_test(a_leafs_caller_comes_from_its_link_register),
        cmocka_unit_test(lbr_stacks_are_whole_only_at_a_root),
        cmocka_unit_test(plain_branches_are_not_calls),
        cmocka_unit_test(kernel_frames_are_named_from_the_right_kernel),
        cmocka_unit_test(an_unknown_kernel_must_lie_just_where_this_one_does),
        cmocka_unit_test(generated_code_is_named_by_its_perf_map),
        cmocka_unit_test(files_are_found_by_symfs_and_cache_and_checked),
        cmocka_unit_test(our_vdso_serves_only_the_same_kernel),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    effect++; /* keeps main on the stack */
    return failed;
}

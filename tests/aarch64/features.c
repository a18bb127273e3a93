/* What only aarch64 has, in this process: tags, signatures, BTI, and the drop-in's registers. */
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/entry.h"
#include "support/host.h"
#include "support/shadow.h"
#include "support/unit.h"

enum { FRAMES = 64, STACK_BYTES = 256 << 10, PROT_GUARDED = 0x10, PROT_TAGGED = 0x20 };
enum { SET_TAGGING = 55, ALLOW_TAGS = 1, CHECK_AT_ONCE = 2 };

static struct shadow shadow;
static int right;

/* Three times each, so that the later ones come from the caches. */
static FRAME void trace_all_ways(void)
{
    SHADOW_ENTER(&shadow);
    void *ips[FRAMES];
    enum unspool_end end;
    for (volatile int round = 0; round < 3 * ENTRY_COUNT; round++)
        right += shadow_matches(&shadow, ips, entry_trace(round / 3, ips, FRAMES));
    unspool_trace(NULL, 0, ips, NULL, FRAMES, &end);
    right += end == UNSPOOL_END_ROOT;
}

static void assert_traced(void)
{
    int count = right;
    right = 0;
    assert_int_equal(count, 3 * ENTRY_COUNT + 1);
}

static FRAME void allocate_and_trace(void)
{
    SHADOW_ENTER(&shadow);
    __asm__ volatile("" : : "r"(__builtin_alloca(5000 + right)) : "memory");
    trace_all_ways();
}

static FRAME void coroutine(void)
{
    SHADOW_ENTER(&shadow);
    allocate_and_trace();
}

static void run_on(void *stack, size_t size)
{
    ucontext_t here, there;
    getcontext(&there);
    there.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
    there.uc_link = &here;
    makecontext(&there, coroutine, 0);
    swapcontext(&here, &there);
}

static char *map(int protection)
{
    char *memory = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE | protection,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(memory, MAP_FAILED);
    return memory;
}

TEST(a_stack_with_a_tag)
{
    char *stack = map(0);
    assert_int_equal(prctl(SET_TAGGING, ALLOW_TAGS, 0, 0, 0), 0);
    for (uint64_t tag = 0x2a; tag < 0x100; tag += 0x80) {
        run_on(stack + (tag << 56), STACK_BYTES);
        assert_traced();
    }
}

static void print_crash(int number, siginfo_t *info, void *context)
{
    dprintf(STDERR_FILENO, "signal %d at %#llx, for %p\n", number,
            CONTEXT_PC((ucontext_t *)context), info->si_addr);
    unspool_print(STDERR_FILENO, context);
    _exit(number);
}

/* Runs it in a child, whose mode of checking dies with it. */
static void assert_child(bool (*body)(void))
{
    int status = -1;
    pid_t child = fork();
    if (!child) {
        struct sigaction action = {.sa_sigaction = print_crash,
                                   .sa_flags = SA_SIGINFO | SA_ONSTACK};
        sigaltstack(&(stack_t){.ss_sp = map(0), .ss_size = STACK_BYTES}, NULL);
        sigaction(SIGSEGV, &action, NULL);
        sigaction(SIGILL, &action, NULL);
        _exit(!body());
    }
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
}

/* Its CFI claims a caller 288 bytes up. */
void overreach(void (*callee)(void));
__asm__(".pushsection .text\n"
        "overreach: .cfi_startproc; hint #34; str x30, [sp, #-16]!; .cfi_def_cfa_offset 288\n"
        ".cfi_offset x30, -8; blr x0; ldr x30, [sp], #16; ret; .cfi_endproc; .popsection");

static void trace_once(void)
{
    void *ips[FRAMES];
    for (volatile int round = 0; round < 3; round++)
        right = unspool_trace(NULL, 0, ips, NULL, FRAMES, NULL) >= 2;
}

static void trace_too_far(void)
{
    overreach(trace_once);
    __asm__ volatile("");
}

/* Gives the memory the tag of the pointer. */
static void set_tags(char *memory, size_t size)
{
    for (size_t at = 0; at < size; at += 16) {
        register char *granule __asm__("x0") = memory + at;
        __asm__ volatile(".inst 0xd9200800" : : "r"(granule) : "memory"); /* stg x0, [x0] */
    }
}

/* The stack ends in the middle of a page, and what follows has another tag. */
static bool trace_among_tags(void)
{
    enum { SIZE = STACK_BYTES - 2048 };
    prctl(SET_TAGGING, ALLOW_TAGS | CHECK_AT_ONCE, 0, 0, 0);
    char *stack = map(PROT_TAGGED) + (5ULL << 56);
    set_tags(stack, SIZE);
    run_on(stack, SIZE);
    bool is_right = right == 3 * ENTRY_COUNT + 1;

    ucontext_t here, there;
    getcontext(&there);
    there.uc_stack = (stack_t){.ss_sp = stack, .ss_size = SIZE};
    there.uc_link = &here;
    makecontext(&there, trace_too_far, 0);
    swapcontext(&here, &there);
    return is_right && right == 1;
}

/* As -fsanitize=memtag has it: sp keeps no tag, and a local gets one. */
static FRAME void trace_with_local(size_t size, bool is_tagged)
{
    SHADOW_ENTER(&shadow);
    char *local = __builtin_alloca(size);
    set_tags(local + is_tagged * (5ULL << 56), size);
    trace_all_ways();
    set_tags(local, size);
}

/* The local comes to cover the frames of the traces before. */
static void *trace_over_dead_frames(void *unused)
{
    prctl(SET_TAGGING, ALLOW_TAGS | CHECK_AT_ONCE, 0, 0, 0);
    for (volatile int round = 0; round < 2; round++)
        trace_with_local(round ? 4096 : 256, round);
    return unused;
}

static bool trace_among_tagged_locals(void)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, map(PROT_TAGGED), STACK_BYTES);
    return !pthread_create(&thread, &attributes, trace_over_dead_frames, NULL) &&
           !pthread_join(thread, NULL) && right == 2 * (3 * ENTRY_COUNT + 1);
}

/* qemu-system 7.2 keeps only two tags for a page. */
static bool has_memory_tags(void)
{
    if (!(getauxval(AT_HWCAP2) >> 18 & 1))
        return false;
    char *page = map(PROT_TAGGED);
    register char *first __asm__("x0") = page + (5ULL << 56), *second __asm__("x1") = page + 32;
    __asm__ volatile(".inst 0xd9200800; .inst 0xd9600021" /* stg x0, [x0]; ldg x1, [x1] */
                     : "+r"(second)
                     : "r"(first)
                     : "memory");
    return second == page + 32;
}

TEST(memory_whose_tags_are_checked)
{
    if (!has_memory_tags()) {
        print_message("the processor has no working memory tags\n");
        skip();
    }
    assert_child(trace_among_tags);
    assert_child(trace_among_tagged_locals);
}

/* Each calls its argument, with its own return address changed while that runs. */
void signs_with_a(void (*callee)(void)), signs_with_b(void (*callee)(void));
void adds_a_tag(void (*callee)(void));
#define DISGUISING(name, frame, before, after)                                                     \
    __asm__(".pushsection .text; .globl " #name "\n" #name ": .cfi_startproc; " frame              \
            "; hint #34; " before "\n"                                                             \
            "stp x29, x30, [sp, #-16]!; .cfi_def_cfa_offset 16; .cfi_offset x29, -16\n"            \
            ".cfi_offset x30, -8; blr x0; ldp x29, x30, [sp], #16; " after "; ret; .cfi_endproc\n" \
            ".popsection")
DISGUISING(signs_with_a, "", "hint #25; .cfi_window_save", "hint #29");
DISGUISING(signs_with_b, ".cfi_b_key_frame", "hint #27; .cfi_window_save", "hint #31");
DISGUISING(adds_a_tag, "", "orr x30, x30, #0x3c << 56", "and x30, x30, #(1 << 56) - 1");

static FRAME void through(void (*frame)(void (*)(void)))
{
    SHADOW_ENTER(&shadow);
    SHADOW_ALLOW_GAP(&shadow);
    frame(trace_all_ways);
}

TEST(return_addresses_that_are_signed_or_tagged)
{
    through(signs_with_a);
    assert_traced();
    through(signs_with_b);
    assert_traced();
    through(adds_a_tag);
    assert_traced();
}

/* stp x29, x30, [sp, #-48]!; mov x29, sp; blr x0; then it leaves in a way that tells nothing:
 * ldp x29, x30, [sp]; ldr x9, 1f; add sp, sp, x9; ret; 1: 48 */
TEST(generated_code_with_only_a_record)
{
    static const uint32_t words[] = {0xa9bd7bfd, 0x910003fd, 0xd63f0000, 0xa9407bfd, 0x58000089,
                                     0x8b2963ff, 0xd65f03c0, 0,          48,         0};
    char *code = map(PROT_EXEC);
    memcpy(code, words, sizeof words);
    __builtin___clear_cache(code, code + sizeof words);
    through((void (*)(void (*)(void)))code);
    assert_traced();
}

static sigjmp_buf recovery;

static void on_fault(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    void *ips[FRAMES];
    enum unspool_end end;
    int count = unspool_trace(context, 0, ips, NULL, FRAMES, &end);
    right = end == UNSPOOL_END_ROOT && shadow_matches(&shadow, ips + 1, count - 1);
    siglongjmp(recovery, 1);
}

static FRAME void call_wildly(void (*target)(void))
{
    SHADOW_ENTER(&shadow);
    target(); /* NOLINT(clang-analyzer-core.CallAndMessage) */
}

TEST(a_call_that_has_gone_wild)
{
    /* As data, this reads as an epilogue. */
    static const uint32_t data[] = {0xa8c17bfd, 0xd65f03c0};
    char *heap = memcpy(map(0), data, sizeof data);
    void *targets[] = {NULL, heap};
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
    sigaction(SIGSEGV, &action, NULL);
    for (volatile size_t i = 0; i < 2; i++) {
        if (!sigsetjmp(recovery, 1))
            call_wildly((void (*)(void))targets[i]);
        assert_int_equal(right, 1);
        right = shadow.depth = 0;
    }
}

static int guard_ours(struct dl_phdr_info *info, size_t size, void *count)
{
    (void)size;
    for (const Elf64_Phdr *phdr = info->dlpi_phdr; phdr < info->dlpi_phdr + info->dlpi_phnum;
         phdr++)
        if (strstr(info->dlpi_name, "/libun") && phdr->p_type == PT_LOAD && phdr->p_flags & PF_X)
            *(int *)count += !mprotect((void *)(info->dlpi_addr + phdr->p_vaddr), phdr->p_memsz,
                                       PROT_READ | PROT_EXEC | PROT_GUARDED);
    return 0;
}

static bool trace_guarded(void)
{
    int guarded = 0;
    dl_iterate_phdr(guard_ours, &guarded);
    allocate_and_trace();
    return guarded >= 2 && right == 3 * ENTRY_COUNT + 1;
}

TEST(our_code_under_bti)
{
    if (!getenv("BUILT_WITH_BTI") || !(getauxval(AT_HWCAP2) >> 17 & 1)) {
        print_message("the processor has no BTI, or the build does not use it\n");
        skip();
    }
    assert_child(trace_guarded);
}

/* Returns x19 + d8 + what `callee` returns, with the first two set to 100 and 20 before the call.
 */
long keeps_registers(long (*callee)(void));
extern const char kept_registers[];
__asm__(".pushsection .text\n"
        ".globl kept_registers\n"
        "keeps_registers: .cfi_startproc; stp x19, x30, [sp, #-32]!; .cfi_def_cfa_offset 32\n"
        "str d8, [sp, #16]; .cfi_offset x19, -32; .cfi_offset x30, -24; .cfi_offset d8, -16\n"
        "mov x19, #100; mov x9, #20; fmov d8, x9; blr x0\n"
        "kept_registers: fmov x9, d8; add x0, x0, x9; add x0, x0, x19\n"
        "ldr d8, [sp, #16]; ldp x19, x30, [sp], #32; ret; .cfi_endproc; .popsection");

static FRAME void resume_at(uint64_t pc, unw_word_t result)
{
    unw_context_t context;
    unw_cursor_t cursor;
    unw_word_t ip = 0;
    unw_getcontext(&context);
    unw_init_local(&cursor, &context);
    while (ip != pc && unw_step(&cursor) > 0)
        unw_get_reg(&cursor, UNW_REG_IP, &ip);
    unw_set_reg(&cursor, UNW_AARCH64_X0, result);
    unw_resume(&cursor);
}

static FRAME long clobber_and_resume(void)
{
    __asm__ volatile("mov x19, #0; movi d8, #0" : : : "x19", "d8");
    resume_at((uint64_t)kept_registers, 3);
    return 0;
}

TEST(resuming_restores_registers_and_vectors)
{
    assert_int_equal(keeps_registers(clobber_and_resume), 123);
}

static void resume_interrupted(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    resume_at(CONTEXT_PC((ucontext_t *)context), 7);
}

static void resume_from(void *context)
{
    unw_cursor_t cursor;
    unw_init_local2(&cursor, context, UNW_INIT_SIGNAL_FRAME);
    unw_set_reg(&cursor, UNW_AARCH64_X0, 7);
    unw_resume(&cursor);
}

static void resume_from_context(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    resume_from(context);
}

/* It ends before the kernel's records do. */
static void resume_from_copy(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    char *memory = memset(map(0), 0xff, STACK_BYTES);
    memcpy(memory + 1024, context, sizeof(unw_context_t));
    resume_from(memory + 1024);
}

static bool resumes_by(void (*handler)(int, siginfo_t *, void *))
{
    sigset_t mask;
    sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO}, NULL);
    long process = getpid();
    register long x0 __asm__("x0") = process;
    __asm__ volatile("mov x9, #50; fmov d0, x9; mov x1, %1; mov x8, #129; svc #0\n" /* kill */
                     "fmov x1, d0; add x0, x0, x1; add x0, x0, x9"
                     : "+r"(x0)
                     : "i"(SIGUSR1)
                     : "x1", "x8", "x9", "d0", "memory");
    long result = x0;
    sigprocmask(SIG_SETMASK, NULL, &mask);
    return result == 107 && !sigismember(&mask, SIGUSR1);
}

static bool resumes_from_copy(void)
{
    return resumes_by(resume_from_copy);
}

TEST(resuming_an_interrupted_frame_leaves_the_handler)
{
    assert_true(resumes_by(resume_interrupted));
    assert_true(resumes_by(resume_from_context));
    assert_child(resumes_from_copy);
}

/* A system call would clear the predicates, so the signal is a trap. */
static void skip_trap(int number, siginfo_t *info, void *context)
{
    CONTEXT_PC((ucontext_t *)context) += 4;
    resume_from_context(number, info, context);
}

TEST(resuming_from_the_handlers_context_restores_sve)
{
    if (!(getauxval(AT_HWCAP) >> 22 & 1)) {
        print_message("the processor has no SVE\n");
        skip();
    }
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = skip_trap, .sa_flags = SA_SIGINFO},
              NULL);
    register long x0 __asm__("x0");
    /* ptrue p1.b, vl3; brk; cntp x0, p1, p1.b */
    __asm__ volatile(".inst 0x2518e061; brk #0; .inst 0x25208420" : "=r"(x0) : : "memory");
    long lanes = x0;
    assert_int_equal(lanes, 3);
}

/* getcontext's has the kernel's record of vectors, but says nothing of the signal stack. */
static bool resumes_from_getcontext(void)
{
    static ucontext_t context;
    static volatile int returns;
    stack_t stack;
    context.uc_stack.ss_flags = SS_DISABLE;
    getcontext(&context);
    if (!returns++)
        resume_from(&context);
    return returns == 2 && !sigaltstack(NULL, &stack) && !stack.ss_flags;
}

TEST(resuming_from_getcontext_keeps_the_signal_stack)
{
    assert_child(resumes_from_getcontext);
}

/* A target that has just made a wild call. All its memory reads as calls. */
struct made_target {
    unw_word_t sp, link, signature;
};

static int find_nothing(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *info, int need,
                        void *arg)
{
    (void)space, (void)ip, (void)info, (void)need, (void)arg;
    return -UNW_ENOINFO;
}

static int read_calls(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                      void *arg)
{
    (void)space, (void)address, (void)write, (void)arg;
    *value = 0xd63f0000d63f0000; /* blr x0 */
    return 0;
}

static int read_register(unw_addr_space_t space, unw_regnum_t reg, unw_word_t *value, int write,
                         void *arg)
{
    (void)space, (void)write;
    const struct made_target *target = arg;
    *value = reg == UNW_AARCH64_PC    ? 0x4141414141414141
             : reg == UNW_AARCH64_X30 ? target->link | target->signature
                                      : target->sp;
    return 0;
}

static unw_word_t tell_signature(unw_addr_space_t space, void *target)
{
    (void)space;
    return ((const struct made_target *)target)->signature;
}

static void assert_stripped(unw_addr_space_t space, int sp_bits, int bits)
{
    struct made_target target = {1ULL << (sp_bits - 1), (1ULL << bits) - 4096,
                                 (1ULL << 55) - (1ULL << bits)};
    unw_cursor_t cursor;
    unw_word_t ip = 0;
    assert_int_equal(unw_init_remote(&cursor, space, &target), 0);
    assert_int_equal(unw_step(&cursor), 1);
    unw_get_reg(&cursor, UNW_REG_IP, &ip);
    assert_int_equal(ip, target.link);
}

TEST(the_width_of_a_target_behind_accessors)
{
    /* An old client's table ends before the last member, and anything may follow. */
    unw_accessors_t accessors = {.find_proc_info = find_nothing,
                                 .access_mem = read_calls,
                                 .access_reg = read_register,
                                 .ptrauth_insn_mask = (__typeof__(&tell_signature))8};
    unw_addr_space_t space = unw_create_addr_space(&accessors, 0);
    assert_stripped(space, 48, 48);
    assert_stripped(space, 52, 52);
    unw_get_accessors(space)->ptrauth_insn_mask = tell_signature;
    assert_stripped(space, 32, 39);
    assert_stripped(space, 32, 52);
    unw_destroy_addr_space(space);
}

TEST(the_cursors_registers)
{
    unw_context_t context;
    unw_cursor_t cursor;
    unw_word_t ip = 0, pc = 0, other;
    unw_fpreg_t vector;
    assert_int_equal(unw_getcontext(&context), 0);
    unw_init_local(&cursor, &context);
    assert_false(unw_get_reg(&cursor, UNW_REG_IP, &ip) ||
                 unw_get_reg(&cursor, UNW_AARCH64_PC, &pc));
    assert_true(ip == pc && pc == context.uc_mcontext.pc);
    assert_int_equal(unw_get_reg(&cursor, UNW_AARCH64_PSTATE, &other), 0);
    assert_int_equal(unw_get_reg(&cursor, UNW_AARCH64_V8, &other), -UNW_EBADREG);
    assert_int_equal(unw_get_fpreg(&cursor, UNW_AARCH64_V0, &vector), -UNW_EBADREG);
    assert_true(unw_is_fpreg(UNW_AARCH64_V31) && !unw_is_fpreg(UNW_AARCH64_FPSR));
    assert_int_equal(unw_step(&cursor), 1);
    unw_get_reg(&cursor, UNW_REG_IP, &ip);
    assert_ptr_equal(ip, __builtin_return_address(0));
    assert_int_equal(unw_get_reg(&cursor, UNW_AARCH64_PSTATE, &other), -UNW_EBADREG);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stack_with_a_tag),
        cmocka_unit_test(memory_whose_tags_are_checked),
        cmocka_unit_test(return_addresses_that_are_signed_or_tagged),
        cmocka_unit_test(generated_code_with_only_a_record),
        cmocka_unit_test(a_call_that_has_gone_wild),
        cmocka_unit_test(our_code_under_bti),
        cmocka_unit_test(resuming_restores_registers_and_vectors),
        cmocka_unit_test(resuming_an_interrupted_frame_leaves_the_handler),
        cmocka_unit_test(resuming_from_the_handlers_context_restores_sve),
        cmocka_unit_test(resuming_from_getcontext_keeps_the_signal_stack),
        cmocka_unit_test(the_width_of_a_target_behind_accessors),
        cmocka_unit_test(the_cursors_registers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

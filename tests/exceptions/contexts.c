/* What callbacks are shown, against libgcc: by our walk and by its, through our accessors and its.
 */
#include <dlfcn.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unwind.h>

#include "support/unit.h"

#define FRAME __attribute__((noinline))

enum { FRAMES_MAX = 32, FIELDS = 16, RBX = 3 };

typedef uintptr_t accessor_fn(struct _Unwind_Context *context, ...);

/* Ours, and libgcc's. */
static void *libraries[2];

static struct log {
    void *accessors;
    int count, result;
    uintptr_t frames[FRAMES_MAX][FIELDS];
} logs[2][2];

static uintptr_t get(void *library, const char *name, struct _Unwind_Context *context,
                     uintptr_t arg)
{
    return ((accessor_fn *)dlsym(library, name))(context, arg);
}

static _Unwind_Reason_Code note(struct _Unwind_Context *context, void *arg)
{
    static const int saved[] = {RBX, 6, 12, 13, 14, 15};
    struct log *log = arg;
    require(log->count < FRAMES_MAX, "the walk ends");
    uintptr_t *field = log->frames[log->count++];
    int is_exact = -1;
    uintptr_t ip = *field++ =
        get(log->accessors, "_Unwind_GetIPInfo", context, (uintptr_t)&is_exact);
    *field++ = is_exact;
    *field++ = get(log->accessors, "_Unwind_GetIP", context, 0);
    *field++ = get(log->accessors, "_Unwind_GetCFA", context, 0);
    *field++ = get(log->accessors, "_Unwind_GetLanguageSpecificData", context, 0);
    if (!ip)
        return _URC_NO_REASON;
    *field++ = get(log->accessors, "_Unwind_GetRegionStart", context, 0);
    *field++ = get(log->accessors, "_Unwind_GetTextRelBase", context, 0);
    *field++ = get(log->accessors, "_Unwind_GetDataRelBase", context, 0);
    /* The first frame's are the loop's own variables. */
    for (size_t i = 0; log->count > 1 && i < sizeof saved / sizeof *saved; i++)
        *field++ = get(log->accessors, "_Unwind_GetGR", context, saved[i]);
    if (is_exact)
        *field = get(log->accessors, "_Unwind_GetGR", context, 1);
    return _URC_NO_REASON;
}

static _Unwind_Reason_Code note_forced(int version, _Unwind_Action actions,
                                       _Unwind_Exception_Class kind,
                                       struct _Unwind_Exception *exception,
                                       struct _Unwind_Context *context, void *arg)
{
    struct log *log = arg;
    note(context, log);
    log->frames[log->count - 1][FIELDS - 1] = version << 8 | actions;
    assert_int_equal(kind, exception->exception_class);
    return _URC_NO_REASON;
}

static bool is_forced;

static FRAME void walk_all_ways(void)
{
    static struct _Unwind_Exception exception = {.exception_class = 77};
    for (volatile int i = 0; i < 4; i++) {
        struct log *log = &logs[i / 2][i % 2];
        *log = (struct log){.accessors = libraries[i % 2]};
        int (*walk)(void *, void *, void *) = (int (*)(void *, void *, void *))dlsym(
            libraries[i / 2], is_forced ? "_Unwind_ForcedUnwind" : "_Unwind_Backtrace");
        log->result =
            is_forced ? walk(&exception, (void *)note_forced, log) : walk((void *)note, log, NULL);
    }
}

static void expect_equal_logs(int at_least)
{
    const struct log *truth = &logs[1][1];
    assert_in_range(truth->count, at_least, FRAMES_MAX);
    for (int i = 0; i < 3; i++) {
        const struct log *log = &logs[i / 2][i % 2];
        assert_int_equal(log->result, truth->result);
        assert_int_equal(log->count, truth->count);
        for (int frame = 0; frame < truth->count; frame++)
            for (int field = 0; field < FIELDS; field++)
                require(log->frames[frame][field] == truth->frames[frame][field],
                        "way %d, frame %d, field %d", i, frame, field);
    }
}

static void do_nothing(const int *unused)
{
    __asm__ volatile("" : : "r"(unused) : "memory");
}

static void (*volatile innermost)(void);

static FRAME void realigned(int size)
{
    _Alignas(64) int aligned[16] = {0};
    int varying[size];
    varying[0] = 0;
    innermost();
    do_nothing(aligned);
    do_nothing(varying);
}

/* It keeps rbx in r12 and its CFA in r13, which only the interpreter can follow. */
void unusual(void (*callee)(int), int argument);
__asm__(".pushsection .text\n"
        "unusual: .cfi_startproc; push %r12; push %r13; .cfi_def_cfa_offset 24\n"
        ".cfi_offset r12, -16; .cfi_offset r13, -24; mov %rbx, %r12; .cfi_register rbx, r12\n"
        "mov %rsp, %r13; .cfi_def_cfa_register r13; sub $8, %rsp; mov $5, %ebx\n"
        "mov %rdi, %rax; mov %esi, %edi; call *%rax; mov %r13, %rsp; mov %r12, %rbx\n"
        "pop %r13; pop %r12; ret; .cfi_endproc; .popsection");

static FRAME void with_cleanup(void)
{
    __attribute__((cleanup(do_nothing))) int guard = 0;
    unusual(realigned, 100);
}

static void on_trap(int number)
{
    walk_all_ways();
    do_nothing(&number);
}

static FRAME void trap(void)
{
    sigaction(SIGTRAP, &(struct sigaction){.sa_handler = on_trap}, NULL);
    __asm__ volatile("int3; nop" : : "d"(1234) : "memory");
}

TEST(a_backtrace_is_as_libgccs)
{
    is_forced = false;
    for (int round = 0; round < 4; round++) {
        innermost = round % 2 ? trap : walk_all_ways;
        with_cleanup();
        expect_equal_logs(8);
    }
}

TEST(forced_unwinding_is_as_libgccs)
{
    is_forced = true;
    for (int round = 0; round < 4; round++) {
        innermost = round % 2 ? trap : walk_all_ways;
        unusual(realigned, 100);
        expect_equal_logs(7);
    }
}

static FRAME void span_pages(void)
{
    int large[5000] = {0};
    with_cleanup();
    do_nothing(large);
}

TEST(a_coroutine_is_as_libgccs)
{
    static char stack[1 << 17];
    is_forced = false;
    innermost = walk_all_ways;
    for (volatile int round = 0; round < 3; round++) {
        ucontext_t outer, inner;
        getcontext(&inner);
        inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
        inner.uc_link = &outer;
        makecontext(&inner, span_pages, 0);
        swapcontext(&outer, &inner);
        /* libgcc leaves the function of the frame before in one that has no FDE. */
        for (int i = 0; i < 4; i++)
            logs[i / 2][i % 2].frames[logs[1][1].count - 1][5] = 0;
        expect_equal_logs(6);
    }
}

static _Unwind_Reason_Code count_to_three(struct _Unwind_Context *context, void *count)
{
    (void)context;
    return ++*(int *)count == 3 ? _URC_NORMAL_STOP : _URC_NO_REASON;
}

TEST(a_callback_can_end_a_backtrace)
{
    int count = 0;
    assert_int_equal(_Unwind_Backtrace(count_to_three, &count), _URC_FATAL_PHASE1_ERROR);
    assert_int_equal(count, 3);
}

/* Calls _Unwind_Backtrace from a frame whose frame pointer is `wild`. */
int trace_from(_Unwind_Trace_Fn visit, void *arg, void *wild);
extern char traced_from[];
__asm__(".pushsection .text\n"
        "trace_from: .cfi_startproc; push %rbp; .cfi_def_cfa rbp, 16; .cfi_offset rbp, -16\n"
        "mov %rdx, %rbp; call _Unwind_Backtrace@PLT\n"
        "traced_from: pop %rbp; ret; .cfi_endproc; .popsection");

TEST(a_damaged_stack_ends_a_backtrace)
{
    char *unreadable = mmap(NULL, 8192, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void *const wild[] = {NULL, unreadable + 4096, (void *)-4096L, (void *)(INT64_MAX - 4095)};
    for (size_t i = 0; i < sizeof wild / sizeof *wild; i++) {
        int count = 0;
        assert_int_equal(trace_from(count_to_three, &count, wild[i]), _URC_FATAL_PHASE1_ERROR);
        assert_int_equal(count, 1);
    }
}

TEST(a_cycle_ends_a_backtrace)
{
    void *record[] = {record, traced_from};
    int count = 0;
    assert_int_equal(trace_from(count_to_three, &count, record), _URC_FATAL_PHASE1_ERROR);
    assert_int_equal(count, 2);
}

/* Its FDE restores a state that was never remembered. */
int trace_badly(_Unwind_Trace_Fn visit, void *arg);
__asm__(".pushsection .text\n"
        "trace_badly: .cfi_startproc; .cfi_escape 0x0b; push %rax; call _Unwind_Backtrace@PLT\n"
        "pop %rcx; ret; .cfi_endproc; .popsection");

TEST(a_frame_with_a_bad_fde_is_not_shown)
{
    int count = 0;
    assert_int_equal(trace_badly(count_to_three, &count), _URC_FATAL_PHASE1_ERROR);
    assert_int_equal(count, 0);
}

static void destroy(_Unwind_Reason_Code reason, struct _Unwind_Exception *exception)
{
    exception->exception_class = reason;
}

TEST(an_exception_that_nobody_catches_comes_back)
{
    struct _Unwind_Exception exception = {.exception_class = 77};
    assert_int_equal(_Unwind_RaiseException(&exception), _URC_END_OF_STACK);
    assert_int_equal(_Unwind_Resume_or_Rethrow(&exception), _URC_END_OF_STACK);
    _Unwind_DeleteException(&exception);
    exception.exception_cleanup = destroy;
    _Unwind_DeleteException(&exception);
    assert_int_equal(exception.exception_class, _URC_FOREIGN_EXCEPTION_CAUGHT);
}

TEST(the_enclosing_function_is_found)
{
    assert_ptr_equal(_Unwind_FindEnclosingFunction((char *)unusual + 1), unusual);
    assert_ptr_not_equal(_Unwind_FindEnclosingFunction((char *)unusual), unusual);
    assert_null(_Unwind_FindEnclosingFunction(logs));
    assert_null(_Unwind_FindEnclosingFunction(NULL));
}

int main(int argc, char **argv)
{
    libraries[0] = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_NOLOAD) : NULL;
    libraries[1] = dlopen("libgcc_s.so.1", RTLD_NOW);
    if (!libraries[0] || !libraries[1] ||
        dlsym(libraries[0], "_Unwind_Backtrace") != (void *)_Unwind_Backtrace)
        return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_backtrace_is_as_libgccs),
        cmocka_unit_test(forced_unwinding_is_as_libgccs),
        cmocka_unit_test(a_coroutine_is_as_libgccs),
        cmocka_unit_test(a_callback_can_end_a_backtrace),
        cmocka_unit_test(a_damaged_stack_ends_a_backtrace),
        cmocka_unit_test(a_cycle_ends_a_backtrace),
        cmocka_unit_test(a_frame_with_a_bad_fde_is_not_shown),
        cmocka_unit_test(an_exception_that_nobody_catches_comes_back),
        cmocka_unit_test(the_enclosing_function_is_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

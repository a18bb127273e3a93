/* Local cursors: their steps, their registers, and resuming them. */
#include <errno.h>
#include <signal.h>
#include <xmmintrin.h>

#include "compat/common.h"

static const int saved_regs[] = {UNW_X86_64_RBX, UNW_X86_64_RBP, UNW_X86_64_R12,
                                 UNW_X86_64_R13, UNW_X86_64_R14, UNW_X86_64_R15};
enum { SAVED_COUNT = sizeof saved_regs / sizeof *saved_regs };

static struct shadow notes;

static FRAME void descend(int depth, void (*innermost)(void))
{
    SHADOW_ENTER(&notes);
    if (depth)
        descend(depth - 1, innermost);
    else
        innermost();
}

static void on_signal(int number, void (*handler)(int, siginfo_t *, void *))
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO};
    assert_int_equal(sigaction(number, &action, NULL), 0);
}

/* Trap 8: clients skip a fixed number of frames, so none of ours may show. */
static FRAME void trace_every_way(void)
{
    SHADOW_ENTER(&notes);
    struct stack stepped;
    void *ips[FRAMES_MAX];
    errno = EDOM;
    CURSOR_HERE(cursor);
    walk_to_end(&cursor, &stepped);
    assert_true(shadow_matches(&notes, stepped.ips, stepped.count));

    int count = unw_backtrace(ips, FRAMES_MAX);
    assert_int_equal(count, stepped.count);
    assert_memory_equal(ips + 1, stepped.ips + 1, (count - 1) * sizeof *ips);
    assert_int_equal(unw_backtrace2(ips, FRAMES_MAX, NULL, 0), count);
    assert_memory_equal(ips + 1, stepped.ips + 1, (count - 1) * sizeof *ips);
    assert_int_equal(unw_backtrace2(ips, FRAMES_MAX, &cursor_context, 0), count);
    assert_memory_equal(ips, stepped.ips, count * sizeof *ips);
    assert_int_equal(unw_backtrace2(ips, FRAMES_MAX, &cursor_context, 2), 0);
    assert_int_equal(unw_backtrace(ips, 3), 3);
    assert_int_equal(unw_backtrace(ips, 0), 0);
    assert_int_equal(errno, EDOM);

    assert_int_equal(stepped.result, 0);
    assert_int_equal(reg_of(&cursor, UNW_REG_IP), 0);
    assert_int_equal(unw_step(&cursor), 0);
    assert_int_equal(unw_resume(&cursor), -UNW_EINVAL);
}

static void trap_8_no_frame_of_ours_shows(void **state)
{
    (void)state;
    descend(5, trace_every_way);
    descend(5, trace_every_way);
}

static FRAME void copy_about(void)
{
    SHADOW_ENTER(&notes);
    _Alignas(16) struct {
        uint64_t misalign;
        unw_cursor_t cursor;
    } first, second;
    unw_context_t context;
    struct stack stack;
    unw_getcontext(&context);
    assert_int_equal(unw_init_local(&first.cursor, &context), 0);
    second = first;
    walk_to_end(&first.cursor, &stack);
    assert_true(shadow_matches(&notes, stack.ips, stack.count));
    for (int i = 0; i < stack.count; i++) {
        first = second;
        memset(&second, 0xff, sizeof second);
        assert_int_equal(reg_of(&first.cursor, UNW_REG_IP), stack.ips[i]);
        assert_int_equal(unw_step(&first.cursor), i + 1 < stack.count);
        second = first;
        memset(&first, 0xff, sizeof first);
    }
}

static void trap_7_cursors_are_plain_data(void **state)
{
    (void)state;
    descend(3, copy_about);
}

/* ---- Registers ---- */

static long (*innermost)(void);

/* So that the known values must be found on the stack. */
static FRAME long clobber_registers(void)
{
    __asm__ volatile("xor %%ebx, %%ebx; xor %%r12d, %%r12d; xor %%r13d, %%r13d; xor %%r14d, %%r14d"
                     :
                     :
                     : "rbx", "r12", "r13", "r14");
    long result = innermost();
    NO_TAIL_CALL();
    return result;
}

static int frames_left, clobbering;

static FRAME long read_at_last(void)
{
    CURSOR_HERE(cursor);
    step_to(&cursor, known_return);
    for (int i = 0; i < SAVED_COUNT; i++)
        assert_int_equal(reg_of(&cursor, saved_regs[i]), KNOWN + saved_regs[i]);
    unw_save_loc_t location;
    assert_int_equal(unw_get_save_loc(&cursor, UNW_REG_IP, &location), 0);
    assert_int_equal(location.u.addr, reg_of(&cursor, UNW_REG_SP) - 8);
    return 0;
}

/* Most of these frames save nothing. Of those that do, only the outermost has the known values. */
static FRAME long descend_clobbering(void)
{
    long result = !frames_left--                  ? read_at_last()
                  : frames_left % clobbering == 0 ? clobber_registers()
                                                  : descend_clobbering();
    NO_TAIL_CALL();
    return result;
}

static void registers_are_found_after_many_steps(void **state)
{
    (void)state;
    innermost = descend_clobbering;
    for (int depth = 0; depth < 80; depth++) {
        for (clobbering = 7; clobbering < 100; clobbering *= 3) {
            frames_left = depth;
            with_known_registers(descend_clobbering);
        }
    }
}

static FRAME long read_and_write(void)
{
    CURSOR_HERE(cursor);
    step_to(&cursor, known_return);
    for (int i = 0; i < SAVED_COUNT; i++) {
        unw_save_loc_t location;
        assert_int_equal(reg_of(&cursor, saved_regs[i]), KNOWN + saved_regs[i]);
        assert_int_equal(unw_get_save_loc(&cursor, saved_regs[i], &location), 0);
        assert_int_equal(location.type, UNW_SLT_MEMORY);
        assert_int_equal(*(uint64_t *)location.u.addr, KNOWN + saved_regs[i]);
    }
    assert_int_equal(unw_set_reg(&cursor, UNW_X86_64_R13, 77), 0);
    assert_int_equal(reg_of(&cursor, UNW_X86_64_R13), 77);

    unw_word_t value;
    unw_fpreg_t fp = 0;
    unw_save_loc_t location;
    for (int reg = 0; reg <= UNW_X86_64_CFA; reg++)
        reg_of(&cursor, reg);
    assert_int_equal(reg_of(&cursor, UNW_X86_64_CFA), reg_of(&cursor, UNW_REG_SP));
    assert_int_equal(((void **)reg_of(&cursor, UNW_REG_SP))[-1], known_return);
    assert_int_equal(unw_get_reg(&cursor, 18, &value), -UNW_EBADREG);
    assert_int_equal(unw_get_reg(&cursor, -1, &value), -UNW_EBADREG);
    assert_int_equal(unw_set_reg(&cursor, 18, 0), -UNW_EBADREG);
    assert_int_equal(unw_set_reg(&cursor, UNW_X86_64_CFA, 0), -UNW_EREADONLYREG);
    assert_int_equal(unw_get_fpreg(&cursor, 0, &fp), -UNW_EBADREG);
    assert_int_equal(unw_set_fpreg(&cursor, 0, fp), -UNW_EBADREG);
    assert_int_equal(unw_get_save_loc(&cursor, UNW_X86_64_RCX, &location), 0);
    assert_int_equal(location.type, UNW_SLT_NONE);
    assert_int_equal(unw_get_save_loc(&cursor, 999, &location), 0);
    assert_int_equal(location.type, UNW_SLT_NONE);
    return 0;
}

static void saved_registers_are_found_and_written(void **state)
{
    (void)state;
    innermost = read_and_write;
    with_known_registers(clobber_registers);
    assert_int_equal(registers_after[UNW_X86_64_R13], 77);
    assert_int_equal(registers_after[UNW_X86_64_R12], KNOWN + UNW_X86_64_R12);
}

static void first_frame_is_the_context(void **state)
{
    (void)state;
    CURSOR_HERE(cursor);
    greg_t *gregs = cursor_context.uc_mcontext.gregs;
    assert_int_equal(unw_set_reg(&cursor, UNW_X86_64_RBX, 11), 0);
    assert_int_equal(unw_set_reg(&cursor, UNW_X86_64_RSI, 12), 0);
    assert_int_equal(gregs[REG_RBX], 11);
    assert_int_equal(gregs[REG_RSI], 12);
    assert_int_equal(unw_init_local2(&cursor, &cursor_context, 2), -UNW_EINVAL);

    assert_int_equal(unw_init_remote(&cursor, unw_local_addr_space, &cursor_context), 0);
    assert_int_equal(reg_of(&cursor, UNW_REG_SP), gregs[REG_RSP]);
    assert_int_equal(unw_step(&cursor), 1);
    assert_int_equal(reg_of(&cursor, UNW_REG_IP), __builtin_return_address(0));

    gregs[REG_RSP] = gregs[REG_RBP] = 4096;
    assert_int_equal(unw_init_local(&cursor, &cursor_context), 0);
    assert_int_equal(unw_step(&cursor), -UNW_EUNSPEC);
}

/* ---- Resuming ---- */

/* ASan must hear of frames that are left without returning. */
extern void __asan_handle_no_return(void) __attribute__((weak));

static void resume(unw_cursor_t *cursor)
{
    if (__asan_handle_no_return)
        __asan_handle_no_return();
    fail_msg("unw_resume returned %d", unw_resume(cursor));
}

static FRAME long resume_with_result(void)
{
    CURSOR_HERE(cursor);
    step_to(&cursor, known_return);
    assert_int_equal(unw_set_reg(&cursor, UNW_REG_EH, 42), 0);
    assert_int_equal(unw_set_reg(&cursor, UNW_X86_64_R15, 15), 0);
    _MM_SET_ROUNDING_MODE(_MM_ROUND_UP);
    resume(&cursor);
    return 0;
}

static void resume_returns_to_an_outer_frame(void **state)
{
    (void)state;
    innermost = resume_with_result;
    assert_int_equal(with_known_registers(clobber_registers), 42);
    for (int i = 0; i + 1 < SAVED_COUNT; i++)
        assert_int_equal(registers_after[saved_regs[i]], KNOWN + saved_regs[i]);
    assert_int_equal(registers_after[UNW_X86_64_R15], 15);
    assert_int_equal(_MM_GET_ROUNDING_MODE(), _MM_ROUND_NEAREST);
}

static FRAME long resume_at_landing_pad(void)
{
    CURSOR_HERE(cursor);
    step_to(&cursor, pushed_return);
    assert_int_equal(unw_set_reg(&cursor, UNW_REG_IP, (unw_word_t)pushed_landing_pad), 0);
    resume(&cursor);
    return 0;
}

static void landing_pad_gets_no_pushed_arguments(void **state)
{
    (void)state;
    assert_int_equal(with_pushed_arguments(resume_at_landing_pad), 0);
}

static bool starts_from_kernel_context;

static void skip_trap(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    CURSOR_HERE(cursor);
    if (starts_from_kernel_context)
        assert_int_equal(unw_init_local2(&cursor, context, UNW_INIT_SIGNAL_FRAME), 0);
    step_to(&cursor, starts_with_trap);
    assert_int_equal(unw_set_reg(&cursor, UNW_REG_IP, (unw_word_t)trap_end), 0);
    assert_int_equal(unw_set_reg(&cursor, UNW_X86_64_RAX, 43), 0);
    resume(&cursor);
}

static void resuming_an_interrupted_frame_restores_the_mask(void **state)
{
    (void)state;
    on_signal(SIGILL, skip_trap);
    for (int i = 0; i < 2; i++) {
        starts_from_kernel_context = i;
        assert_int_equal(with_known_registers((long (*)(void))(uintptr_t)starts_with_trap), 43);
        assert_int_equal(registers_after[UNW_X86_64_RBX], KNOWN + UNW_X86_64_RBX);
        sigset_t blocked;
        sigprocmask(SIG_SETMASK, NULL, &blocked);
        assert_false(sigismember(&blocked, SIGILL));
    }
}

/* ---- Signal frames ---- */

static void *trap_caller;
static int traps_seen;

static void inspect_trap(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    unw_proc_info_t procedure;
    CURSOR_HERE(cursor);
    do {
        assert_int_equal(unw_get_proc_info(&cursor, &procedure), 0);
        assert_int_equal(unw_is_signal_frame(&cursor), 0);
        assert_int_equal(unw_step(&cursor), 1);
    } while (reg_of(&cursor, UNW_REG_IP) != (unw_word_t)starts_with_trap);

    for (int from_context = 0; from_context < 2; from_context++) {
        assert_int_equal(unw_get_proc_info(&cursor, &procedure), 0);
        assert_int_equal(procedure.start_ip, starts_with_trap);
        assert_int_equal(unw_is_signal_frame(&cursor), !from_context);
        assert_int_equal(unw_step(&cursor), 1);
        assert_int_equal(unw_is_signal_frame(&cursor), 0);
        assert_int_equal(unw_step(&cursor), 1);
        assert_int_equal(reg_of(&cursor, UNW_REG_IP), trap_caller);
        assert_int_equal(unw_init_local2(&cursor, context, UNW_INIT_SIGNAL_FRAME), 0);
    }
    void *ips[3];
    assert_int_equal(unw_backtrace2(ips, 3, context, UNW_INIT_SIGNAL_FRAME), 3);
    assert_ptr_equal(ips[0], starts_with_trap);
    assert_ptr_equal(ips[2], trap_caller);
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] = (greg_t)trap_end;
    traps_seen++;
}

static FRAME void trap(void)
{
    trap_caller = __builtin_return_address(0);
    starts_with_trap();
    NO_TAIL_CALL();
}

static void trap_2_the_interrupted_frame_is_the_signal_frame(void **state)
{
    (void)state;
    traps_seen = 0;
    on_signal(SIGILL, inspect_trap);
    trap();
    assert_int_equal(traps_seen, 1);
}

static jmp_buf way_out;
static void *last_call_caller;

static FRAME void never_returns(void)
{
    void *ips[4];
    CURSOR_HERE(cursor);
    assert_int_equal(unw_backtrace(ips, 4), 4);
    assert_ptr_equal(ips[1], starts_with_trap);
    assert_ptr_equal(ips[3], last_call_caller);
    for (int i = 1; i < 4; i++) {
        assert_int_equal(unw_step(&cursor), 1);
        assert_int_equal(reg_of(&cursor, UNW_REG_IP), ips[i]);
    }
    longjmp(way_out, 1);
}

static FRAME void make_last_call(void)
{
    last_call_caller = __builtin_return_address(0);
    if (!setjmp(way_out))
        ends_in_call(never_returns);
    NO_TAIL_CALL();
}

static void trap_6_one_address_is_exact_and_a_return_address(void **state)
{
    (void)state;
    traps_seen = 0;
    on_signal(SIGILL, inspect_trap);
    unw_flush_cache(unw_local_addr_space, 0, 0);
    for (int i = 0; i < 2; i++) {
        make_last_call();
        trap();
    }
    assert_int_equal(traps_seen, 2);
}

static void texts(void **state)
{
    (void)state;
    assert_string_equal(unw_regname(UNW_X86_64_RDX), "RDX");
    assert_string_equal(unw_regname(UNW_X86_64_R15), "R15");
    assert_string_equal(unw_regname(UNW_REG_IP), "RIP");
    assert_string_equal(unw_regname(17), "???");
    assert_string_equal(unw_regname(-1), "???");
    assert_string_equal(unw_strerror(-UNW_ENOINFO), "no unwind info found");
    assert_string_equal(unw_strerror(UNW_ENOINFO), unw_strerror(INT32_MIN));
    assert_false(unw_is_fpreg(0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(trap_8_no_frame_of_ours_shows),
        cmocka_unit_test(trap_7_cursors_are_plain_data),
        cmocka_unit_test(registers_are_found_after_many_steps),
        cmocka_unit_test(saved_registers_are_found_and_written),
        cmocka_unit_test(first_frame_is_the_context),
        cmocka_unit_test(resume_returns_to_an_outer_frame),
        cmocka_unit_test(landing_pad_gets_no_pushed_arguments),
        cmocka_unit_test(resuming_an_interrupted_frame_restores_the_mask),
        cmocka_unit_test(trap_2_the_interrupted_frame_is_the_signal_frame),
        cmocka_unit_test(trap_6_one_address_is_exact_and_a_return_address),
        cmocka_unit_test(texts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

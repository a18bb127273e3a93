/* What is done in a frame: with a personality routine of our own, and with tables of C's that
 * compilers seldom make. Where libgcc has an answer, it takes each test too. */
#include <dlfcn.h>
#include <signal.h>
#include <unwind.h>

#include "support/unit.h"

enum { RBX = 3, LANDED = 321, HANDLING = _UA_CLEANUP_PHASE | _UA_HANDLER_FRAME };

typedef int action_fn(void);

int own_calling(action_fn *callee), own_trapping(void), pushing(action_fn *callee);
int calling_then_trapping(action_fn *callee), rebased(action_fn *callee);
int own_raising(struct _Unwind_Exception *exception);

int cleanups;

static struct _Unwind_Exception thrown;
static _Unwind_Reason_Code (*raise_exception)(struct _Unwind_Exception *exception);

/* One hexadecimal digit for each call of the routine: its answers from the right, and the actions
 * that it saw from the left. */
static unsigned answers, actions_seen;

_Unwind_Reason_Code own_personality(int version, _Unwind_Action actions,
                                    _Unwind_Exception_Class kind,
                                    struct _Unwind_Exception *exception,
                                    struct _Unwind_Context *context)
{
    assert_true(version == 1 && kind == 77 && exception == &thrown);
    actions_seen = actions_seen << 4 | actions;
    _Unwind_Reason_Code answer = answers & 15;
    answers >>= 4;
    if (answer == _URC_INSTALL_CONTEXT) {
        const int *lsda = _Unwind_GetLanguageSpecificData(context);
        _Unwind_SetGR(context, 1, 20);
        _Unwind_SetGR(context, RBX, _Unwind_GetGR(context, RBX) + 300);
        _Unwind_SetIP(context, _Unwind_GetRegionStart(context) + lsda[2]);
    }
    return answer;
}

static void expect(unsigned script)
{
    thrown = (struct _Unwind_Exception){.exception_class = 77, .private_1 = -1, .private_2 = -1};
    answers = script;
    actions_seen = cleanups = 0;
}

enum { CATCH = _URC_INSTALL_CONTEXT << 4 | _URC_HANDLER_FOUND };

static int throw_it(void)
{
    return raise_exception(&thrown);
}

static void on_trap(int number)
{
    (void)number;
    fail_msg("the throw gave %d", throw_it());
}

/* Round 0 is libgcc's. We meet the sites in the next, and know them in the last. */
enum { ROUNDS = 3 };

static void start_round(int round)
{
    void *scope = round ? RTLD_DEFAULT : dlopen("libgcc_s.so.1", RTLD_NOW);
    raise_exception = (__typeof__(raise_exception))dlsym(scope, "_Unwind_RaiseException");
    sigaction(SIGILL, &(struct sigaction){.sa_handler = on_trap, .sa_flags = SA_NODEFER}, NULL);
}

TEST(another_language_is_always_asked)
{
    for (int round = 1; round < ROUNDS; round++) {
        expect(CATCH);
        assert_int_equal(own_raising(&thrown), LANDED);
        assert_int_equal(actions_seen, _UA_SEARCH_PHASE << 4 | HANDLING);
        expect(_URC_CONTINUE_UNWIND);
        assert_int_equal(own_raising(&thrown), _URC_FATAL_PHASE1_ERROR);
        expect(_URC_FATAL_PHASE2_ERROR);
        assert_int_equal(own_raising(&thrown), _URC_FATAL_PHASE1_ERROR);
    }
}

TEST(an_interrupted_handler_is_marked_as_by_libgcc)
{
    uintptr_t mark = 0;
    for (volatile int round = 0; round < ROUNDS; round++) {
        start_round(round);
        expect(CATCH);
        assert_int_equal(own_trapping(), LANDED);
        mark = round ? mark : thrown.private_2;
        assert_int_equal(thrown.private_1, 0);
        assert_int_equal(thrown.private_2, mark);
    }
}

static int throw_two_deep(void)
{
    return own_calling(throw_it);
}

static int throw_three_deep(void)
{
    return own_calling(throw_two_deep);
}

/* libgcc aborts. */
TEST(nothing_beyond_a_handler_that_backs_out_is_cleaned_up)
{
    enum { PASS = _URC_CONTINUE_UNWIND };
    start_round(1);
    expect(PASS | _URC_HANDLER_FOUND << 4 | PASS << 8 | PASS << 12);
    assert_int_equal(own_calling(throw_three_deep), _URC_FATAL_PHASE2_ERROR);
    assert_int_equal(actions_seen, 0x1100 | _UA_CLEANUP_PHASE << 4 | HANDLING);
}

static int (*frame)(action_fn *callee);
static action_fn *innermost;

static int call_frame(void)
{
    return frame(innermost);
}

static int cleanups_in(int (*chosen)(action_fn *callee), action_fn *callee)
{
    frame = chosen;
    innermost = callee;
    expect(CATCH);
    assert_int_equal(own_calling(call_frame), LANDED);
    return cleanups;
}

TEST(a_cleanup_starts_without_the_arguments)
{
    for (int round = 0; round < ROUNDS; round++) {
        start_round(round);
        assert_int_equal(cleanups_in(pushing, throw_it), 1);
    }
}

TEST(a_table_may_have_its_own_base)
{
    for (int round = 0; round < ROUNDS; round++) {
        start_round(round);
        assert_int_equal(cleanups_in(rebased, throw_it), 1);
    }
}

static int do_nothing(void)
{
    return 0;
}

TEST(a_trap_at_a_return_address_has_its_own_duty)
{
    for (int round = 0; round < ROUNDS; round++) {
        start_round(round);
        assert_int_equal(cleanups_in(calling_then_trapping, throw_it), 0);
        assert_int_equal(cleanups_in(calling_then_trapping, do_nothing), 1);
    }
}

int main(int argc, char **argv)
{
    void *ours = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_NOLOAD) : NULL;
    if (!ours ||
        dlsym(ours, "_Unwind_RaiseException") != dlsym(RTLD_DEFAULT, "_Unwind_RaiseException"))
        return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(another_language_is_always_asked),
        cmocka_unit_test(an_interrupted_handler_is_marked_as_by_libgcc),
        cmocka_unit_test(nothing_beyond_a_handler_that_backs_out_is_cleaned_up),
        cmocka_unit_test(a_cleanup_starts_without_the_arguments),
        cmocka_unit_test(a_table_may_have_its_own_base),
        cmocka_unit_test(a_trap_at_a_return_address_has_its_own_duty),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

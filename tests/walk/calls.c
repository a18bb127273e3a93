/* The local calls at their edges: buffers, depth, skipping, end reasons and counters. */
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include "common/compiler.h"
#include "support/entry.h"
#include "support/host.h"
#include "support/libgcc.h"
#include "support/shadow.h"
#include "support/sites.h"
#include "support/unit.h"

enum { FRAMES_MAX = 64, DEEP = 100000, UNTOUCHED = 0x55 };
#define SITES 200000

static bool same_callers(void **ips, void **truth, int count)
{
    return count < 2 || !memcmp(ips + 1, truth + 1, (count - 1) * sizeof *ips);
}

TEST(every_buffer_size_gets_the_innermost_frames)
{
    void *truth[FRAMES_MAX], *ips[FRAMES_MAX + 2];
    int depth = libgcc_backtrace(truth, FRAMES_MAX);
    assert_in_range(depth, 4, FRAMES_MAX - 1);
    for (int entry = 0; entry < ENTRY_COUNT; entry++) {
        /* Up and down again: a short trace must not spoil a longer one after it, nor the reverse.
         */
        for (int step = -depth - 1; step <= depth + 1; step++) {
            int max = depth + 1 - abs(step);
            ips[max] = (void *)UNTOUCHED;
            int count = entry_trace(entry, ips, max);
            assert_int_equal(count, MIN(max, depth));
            assert_true(same_callers(ips, truth, count));
            assert_ptr_equal(ips[max], UNTOUCHED);
        }
        assert_int_equal(entry_trace(entry, NULL, 0), 0);
        assert_int_equal(entry_trace(entry, NULL, -1), 0);
        assert_int_equal(entry_trace(entry, ips, INT_MAX), depth);
    }
}

/* Calls trace(ips, max), which returns to `after_call`. */
int call_from_here(void **ips, int max, int (*trace)(void **, int));
extern const char after_call[];
__asm__(".pushsection .text\n"
#ifdef __x86_64__
        "call_from_here: .cfi_startproc; push %rax; .cfi_def_cfa_offset 16; call *%rdx\n"
        "after_call: pop %rcx; .cfi_def_cfa_offset 8; ret; .cfi_endproc\n"
#else
        ".globl call_from_here, after_call\n" /* ld gives a local label no entry of its own in the
                                                 GOT */
        "call_from_here: .cfi_startproc; str x30, [sp, #-16]!; .cfi_def_cfa_offset 16\n"
        ".cfi_offset x30, -16; blr x2; after_call: ldr x30, [sp], #16; ret; .cfi_endproc\n"
#endif
        ".popsection");

TEST(the_first_frame_is_the_return_address_into_the_caller)
{
    void *ip = NULL;
    assert_int_equal(call_from_here(&ip, 1, unspool_backtrace), 1);
    assert_ptr_equal(ip, after_call);
}

TEST(a_buffer_is_full_only_if_a_frame_was_left_out)
{
    void *ips[FRAMES_MAX];
    int depth = libgcc_backtrace(ips, FRAMES_MAX);
    for (int max = 0; max <= depth + 1; max++) {
        for (volatile int round = 0; round < 3; round++) {
            enum unspool_end end = 0;
            assert_int_equal(unspool_trace(NULL, 0, ips, NULL, max, &end), MIN(max, depth));
            assert_int_equal(end, max < depth ? UNSPOOL_END_FULL : UNSPOOL_END_ROOT);
        }
    }
}

TEST(skipped_frames_take_no_room)
{
    void *truth[FRAMES_MAX], *ips[2];
    int depth = libgcc_backtrace(truth, FRAMES_MAX);
    for (int skip = 1; skip < depth; skip++) {
        int count = unspool_trace(NULL, skip, ips, NULL, 2, NULL);
        assert_int_equal(count, MIN(2, depth - skip));
        assert_memory_equal(ips, truth + skip, count * sizeof *ips);
    }
    enum unspool_end end = 0;
    assert_int_equal(unspool_trace(NULL, INT_MAX, ips, NULL, 2, &end), 0);
    assert_int_equal(end, UNSPOOL_END_ROOT);
}

TEST(wrong_arguments_are_named_as_such)
{
    void *ips[1];
    const struct {
        void **ips;
        int skip, max;
    } calls[] = {{ips, -1, 1}, {ips, 0, -1}, {NULL, 0, 1}};
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        enum unspool_end end = 0;
        assert_int_equal(unspool_trace(NULL, calls[i].skip, calls[i].ips, NULL, calls[i].max, &end),
                         0);
        assert_int_equal(end, UNSPOOL_END_INVALID);
    }
    assert_int_equal(unspool_backtrace(NULL, 1), 0);
}

/* Never run: walks are started in them. */
extern const char plain_code[], framed_code[], bad_cfi_code[], vector_cfa_code[], root_code[];
__asm__(".pushsection .text\n"
#ifdef __x86_64__
        ".cfi_startproc; plain_code: nop; .cfi_endproc\n"
        ".cfi_startproc; .cfi_def_cfa rbp, 16; .cfi_offset rbp, -16; call *%rax; framed_code: nop; "
        ".cfi_endproc\n"
        ".cfi_startproc; .cfi_escape 0x0f, 1, 0x22; bad_cfi_code: nop; .cfi_endproc\n"
        ".cfi_startproc; .cfi_def_cfa xmm3, 8; vector_cfa_code: nop; .cfi_endproc\n"
        ".cfi_startproc; .cfi_undefined rip; root_code: nop; .cfi_endproc\n"
#else
        ".globl plain_code, framed_code, bad_cfi_code, vector_cfa_code, root_code\n"
        ".cfi_startproc; .cfi_def_cfa_offset 16; .cfi_offset x30, -16; plain_code: nop; "
        ".cfi_endproc\n"
        ".cfi_startproc; .cfi_def_cfa x29, 16; .cfi_offset x29, -16; .cfi_offset x30, -8; blr x0\n"
        "framed_code: nop; .cfi_endproc\n"
        ".cfi_startproc; .cfi_escape 0x0f, 1, 0x22; bad_cfi_code: nop; .cfi_endproc\n"
        ".cfi_startproc; .cfi_def_cfa 67, 8; vector_cfa_code: nop; .cfi_endproc\n"
        ".cfi_startproc; .cfi_undefined x30; root_code: nop; .cfi_endproc\n"
#endif
        ".popsection");

static void expect_end(const char *pc, const void *sp, const void *bp, enum unspool_end wanted)
{
    ucontext_t context = {0};
    CONTEXT_PC(&context) = (long)pc;
    CONTEXT_SP(&context) = (long)sp;
    CONTEXT_FP(&context) = (long)bp;
    for (int round = 0; round < 3; round++) {
        void *ips[FRAMES_MAX] = {0};
        uint8_t flags[FRAMES_MAX] = {0};
        enum unspool_end end = 0;
        int count = unspool_trace(&context, 0, ips, flags, FRAMES_MAX, &end);
        assert_string_equal(unspool_end_text(end), unspool_end_text(wanted));
        assert_in_range(count, 1, FRAMES_MAX - 1);
        assert_ptr_equal(ips[0], pc);
        assert_int_equal(flags[0], UNSPOOL_FRAME_EXACT);
        assert_non_null(ips[count - 1]);
    }
}

TEST(each_end_has_its_reason)
{
    const void *words[4] = {0};
    expect_end(root_code, words, NULL, UNSPOOL_END_ROOT);
    expect_end(plain_code, (void *)4096, NULL, UNSPOOL_END_UNREADABLE);
    expect_end(framed_code, words, (void *)-4096, UNSPOOL_END_UNREADABLE);
    expect_end(bad_cfi_code, words, NULL, UNSPOOL_END_BAD_INFO);
    expect_end(vector_cfa_code, words, NULL, UNSPOOL_END_NO_REGISTER);
    expect_end(plain_code, words, NULL, UNSPOOL_END_BAD_ADDRESS);
    words[0] = "data, not code";
    expect_end(plain_code, words, NULL, UNSPOOL_END_BAD_ADDRESS);
    words[0] = words;
    words[1] = framed_code;
    expect_end(framed_code, words, words, UNSPOOL_END_LOOP);
}

TEST(every_reason_has_its_own_text)
{
    for (int end = 0; end <= UNSPOOL_END_INVALID; end++) {
        assert_true(strlen(unspool_end_text(end)) > 0);
        for (int other = 0; other < end; other++)
            assert_string_not_equal(unspool_end_text(end), unspool_end_text(other));
    }
    assert_non_null(unspool_end_text(1000));
    assert_non_null(unspool_error_text(INT_MIN));
}

struct dive {
    void *truth[DEEP + FRAMES_MAX], *ips[DEEP + FRAMES_MAX];
    int right;
};

static FRAME void compare_deep(struct dive *dive)
{
    int depth = libgcc_backtrace(dive->truth, COUNT_OF(dive->truth));
    for (volatile int round = 0; round < 3 * ENTRY_COUNT; round++) {
        memset(dive->ips, 0, sizeof dive->ips);
        int count = entry_trace(round / 3, dive->ips, COUNT_OF(dive->ips));
        dive->right +=
            depth > DEEP && count == depth && same_callers(dive->ips, dive->truth, count);
    }
}

/* Two call sites, in no simple order. */
static FRAME void descend(struct dive *dive, int levels)
{
    if (!levels) {
        compare_deep(dive);
        __asm__ volatile("/* bottom */");
    } else if (__builtin_parity(levels)) {
        descend(dive, levels - 1);
        __asm__ volatile("/* odd */");
    } else {
        descend(dive, levels - 1);
        __asm__ volatile("/* even */");
    }
}

static void *dive_deep(void *dive)
{
    descend(dive, DEEP);
    return NULL;
}

TEST(a_hundred_thousand_frames)
{
    static struct dive dive;
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 64 << 20);
    assert_int_equal(pthread_create(&thread, &attributes, dive_deep, &dive), 0);
    pthread_join(thread, NULL);
    assert_int_equal(dive.right, 3 * ENTRY_COUNT);
}

DEFINE_SITES(many_sites, SITES);

static FRAME void count_right(void *right)
{
    void *ips[FRAMES_MAX];
    enum unspool_end end;
    *(int *)right += unspool_trace(NULL, 0, ips, NULL, FRAMES_MAX, &end) > 2 &&
                     end == UNSPOOL_END_ROOT && ips[1] == __builtin_return_address(0);
}

TEST(the_counters_follow_the_cache)
{
    int right = 0;
    int64_t misses[3], flushes = unspool_stat(UNSPOOL_STAT_FLUSHES);
    unspool_flush();
    assert_int_equal(unspool_stat(UNSPOOL_STAT_FLUSHES), flushes + 1);
    assert_int_equal(unspool_stat(UNSPOOL_STAT_SHAPES), 0);
    misses[0] = unspool_stat(UNSPOOL_STAT_MISSES);
    for (volatile int round = 1; round <= 2; round++) {
        many_sites(count_right, &right);
        misses[round] = unspool_stat(UNSPOOL_STAT_MISSES);
    }
    assert_int_equal(right, 2 * SITES);
    assert_in_range(misses[1] - misses[0], SITES, SITES + SITES / 100);
    assert_in_range(misses[2] - misses[1], 0, SITES / 100);

    int64_t capacity = unspool_stat(UNSPOOL_STAT_CAPACITY);
    assert_in_range(unspool_stat(UNSPOOL_STAT_SHAPES), SITES - SITES / 100, SITES + SITES / 100);
    assert_in_range(capacity, SITES, 8 * SITES);
    assert_in_range(unspool_stat(UNSPOOL_STAT_GROWTHS), 1, 24);
    assert_in_range(unspool_stat(UNSPOOL_STAT_BYTES), 8 * capacity, 32 * capacity);
    assert_int_equal(unspool_stat(0), -EINVAL);
    assert_int_equal(unspool_stat(1000), -EINVAL);
}

void frame_fp_saved_near(void *, void (*)(void *));
void frame_on_other(void *, void (*)(void *));

TEST(only_a_frame_without_a_shape_is_interpreted)
{
    int right = 0;
    int64_t before = unspool_stat(UNSPOOL_STAT_INTERPRETED);
    frame_fp_saved_near(&right, count_right);
    assert_int_equal(unspool_stat(UNSPOOL_STAT_INTERPRETED), before);
    frame_on_other(&right, count_right);
    /* Twice, if the first try lacked a register. */
    assert_in_range(unspool_stat(UNSPOOL_STAT_INTERPRETED) - before, 1, 2);
    assert_int_equal(right, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_buffer_size_gets_the_innermost_frames),
        cmocka_unit_test(the_first_frame_is_the_return_address_into_the_caller),
        cmocka_unit_test(a_buffer_is_full_only_if_a_frame_was_left_out),
        cmocka_unit_test(skipped_frames_take_no_room),
        cmocka_unit_test(wrong_arguments_are_named_as_such),
        cmocka_unit_test(each_end_has_its_reason),
        cmocka_unit_test(every_reason_has_its_own_text),
        cmocka_unit_test(a_hundred_thousand_frames),
        cmocka_unit_test(the_counters_follow_the_cache),
        cmocka_unit_test(only_a_frame_without_a_shape_is_interpreted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

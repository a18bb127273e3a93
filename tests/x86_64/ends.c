/* Stacks that end at a word which is no return address end alike each time, until the code changes.
 */
#include <sys/mman.h>
#include <unspool.h>

#include "support/unit.h"

enum { FRAMES = 16, ROUNDS = 6, HALT = 0xf4, RETURN = 0xc3 };

/* Both run `function` under a first frame whose return address is `word`. The first one's last
 * instruction is never run. The second has pushed the word itself, and its CFI misses that. */
void run_fiber(uintptr_t word, void (*function)(void));
void run_misdescribed(uintptr_t word, void (*function)(void));
/* As the first, with two calls whose return addresses differ in one bit. */
void run_twice(uintptr_t word, void (*first)(void), void (*second)(void));
extern uint8_t fiber_last[], fiber_return[];
__asm__(
    ".pushsection .text\n"
    "run_fiber: push %rbx; mov %rsp, %rbx; push %rdi\n"
    "    .cfi_startproc; push %rax; .cfi_def_cfa_offset 16; call *%rsi\n"
    "fiber_return: call 1f; pop %rax; .cfi_def_cfa_offset 8\n"
    "fiber_last: hlt; .cfi_endproc\n"
    "1:  mov %rbx, %rsp; pop %rbx; ret\n"
    "run_twice: push %rbx; push %rbp; push %rax; mov %rsp, %rbp; mov %rdx, %rbx; push %rdi\n"
    "    .balign 4; .cfi_startproc; push %rax; .cfi_def_cfa_offset 16; nop; call *%rsi\n"
    "    call *%rbx; call 1f; pop %rax; .cfi_def_cfa_offset 8; ret; .cfi_endproc\n"
    "1:  mov %rbp, %rsp; pop %rax; pop %rbp; pop %rbx; ret\n"
    "run_misdescribed: .cfi_startproc; push %rbx; .cfi_def_cfa_offset 16; push %rdi; push %rdi\n"
    "    call *%rsi; pop %rdi; pop %rdi; pop %rbx; .cfi_def_cfa_offset 8; ret; .cfi_endproc\n"
    ".popsection");

static void *ips[FRAMES];
static int count;
static enum unspool_end end;

static __attribute__((noinline)) void trace(void)
{
    count = unspool_trace(NULL, 0, ips, NULL, FRAMES, &end);
    __asm__ volatile("" ::: "memory");
}

static void rest(void)
{
}

static void expect(uintptr_t word, int frames, enum unspool_end wanted)
{
    for (int round = 0; round < ROUNDS; round++) {
        run_fiber(word, trace);
        assert_string_equal(unspool_end_text(end), unspool_end_text(wanted));
        assert_int_equal(count, frames);
        assert_ptr_equal(ips[1], fiber_return);
    }
}

static void end_fiber_with(uint8_t opcode)
{
    void *page = fiber_last - (uintptr_t)fiber_last % 4096;
    assert_int_equal(mprotect(page, 4096, PROT_READ | PROT_WRITE | PROT_EXEC), 0);
    *fiber_last = opcode;
    unspool_flush();
}

TEST(a_null_is_the_root_only_while_its_function_cannot_return)
{
    for (int turn = 0; turn < 2; turn++) {
        end_fiber_with(HALT);
        expect(0, 2, UNSPOOL_END_ROOT);
        expect(UINT64_MAX, 3, UNSPOOL_END_BAD_ADDRESS);
        expect(0x1234, 3, UNSPOOL_END_BAD_ADDRESS);
        expect(0, 2, UNSPOOL_END_ROOT);
        end_fiber_with(RETURN);
        expect(0x1234, 3, UNSPOOL_END_BAD_ADDRESS);
        expect(0, 2, UNSPOOL_END_BAD_ADDRESS);
    }
}

TEST(wrong_cfi_is_mended_each_time)
{
    for (int round = 0; round < 2 * ROUNDS; round++) {
        expect(0x1234, 3, UNSPOOL_END_BAD_ADDRESS);
        run_misdescribed(round % 2 ? 0x1234 : 0, trace);
        assert_string_equal(unspool_end_text(end), unspool_end_text(UNSPOOL_END_ROOT));
        assert_ptr_equal(ips[3], __builtin_return_address(0));
    }
}

TEST(neighbouring_calls_have_verdicts_of_their_own)
{
    for (int round = 0; round < ROUNDS; round++) {
        run_twice(0x1234, trace, rest);
        run_twice(0, rest, trace);
        assert_string_equal(unspool_end_text(end), unspool_end_text(UNSPOOL_END_BAD_ADDRESS));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_null_is_the_root_only_while_its_function_cannot_return),
        cmocka_unit_test(neighbouring_calls_have_verdicts_of_their_own),
        cmocka_unit_test(wrong_cfi_is_mended_each_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

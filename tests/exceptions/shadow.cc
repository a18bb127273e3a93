/* Throws and unw_resume under a shadow stack. Few machines have one, so it is emulated: the thread
 * is single-stepped, and each call, return, signal, rdssp and incssp acts as the hardware and Linux
 * would have it. At each instruction a backtrace must also get through to the outermost frame. */
#include <csignal>
#include <cstdint>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

#define UNW_LOCAL_ONLY
#include <libunwind.h>

#include "exceptions/scene.h"

extern "C" void set_flags(long flags);
__asm__(".pushsection .text\n"
        "set_flags: .cfi_startproc; push %rdi; .cfi_def_cfa_offset 16\n"
        "popf; .cfi_def_cfa_offset 8; ret; .cfi_endproc; .popsection");

namespace
{
enum { TRAP_FLAG = 0x100, WORDS = 1024 };
constexpr uint64_t TOKEN = 1ULL << 63;

uint64_t shadow[WORDS], *pointer;
uintptr_t outermost;
bool was_call, is_tracing;
long popped;

void insist(bool condition, const char *what, greg_t pc)
{
    if (!condition) {
        printf("%s, at %llx\n", what, pc);
        exit(1);
    }
}

bool is_call(const uint8_t *code)
{
    while (*code == 0x66 || *code == 0x67 || *code == 0xf2 || *code == 0x3e || *code >> 4 == 4)
        code++;
    return *code == 0xe8 || (*code == 0xff && (code[1] >> 3 & 7) == 2);
}

greg_t &operand(greg_t *regs, const uint8_t *code)
{
    static const int places[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                 REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                 REG_R12, REG_R13, REG_R14, REG_R15};
    return regs[places[(code[1] & 1) * 8 + (code[4] & 7)]];
}

/* Looks at the instruction that is to run next. */
void emulate(greg_t *regs)
{
    const uint64_t top = *reinterpret_cast<uint64_t *>(regs[REG_RSP]);
    const auto *code = reinterpret_cast<const uint8_t *>(regs[REG_RIP]);
    if (was_call)
        *--pointer = top;
    for (; code[0] == 0xf3 && (code[1] & 0xfe) == 0x48 && code[2] == 0x0f; code += 5) {
        if (code[3] == 0x1e && code[4] >> 3 == 0x19) {
            operand(regs, code) = reinterpret_cast<greg_t>(pointer);
        } else if (code[3] == 0xae && code[4] >> 3 == 0x1d) {
            pointer += operand(regs, code) & 255;
            popped += operand(regs, code) & 255;
        } else {
            break;
        }
        regs[REG_RIP] += 5;
    }
    was_call = is_call(code);
    insist(pointer > shadow && pointer < shadow + WORDS, "the pointer ran away", regs[REG_RIP]);
    if (code[0] == 0xc3 || ((code[0] == 0xf3 || code[0] == 0xf2) && code[1] == 0xc3))
        insist(*pointer++ == top, "a return to another address", regs[REG_RIP]);
    if (code[0] == 0x0f && code[1] == 0x05 && regs[REG_RAX] == SYS_rt_sigreturn)
        insist(*pointer++ == TOKEN, "a return from a signal without its token", regs[REG_RIP]);
}

_Unwind_Reason_Code seek_outermost(_Unwind_Context *context, void *is_found)
{
    *static_cast<bool *>(is_found) |= _Unwind_GetIP(context) == outermost;
    return _URC_NO_REASON;
}

void on_step(int, siginfo_t *, void *context)
{
    greg_t *regs = static_cast<ucontext_t *>(context)->uc_mcontext.gregs;
    bool is_found = false;
    if (is_tracing) {
        _Unwind_Backtrace(seek_outermost, &is_found);
        insist(is_found, "a backtrace is cut short", regs[REG_RIP]);
    }
    emulate(regs);
}

Callee *in_handler;

/* The kernel clears the trap flag for a handler. */
void on_fault(int)
{
    *--pointer = TOKEN;
    *--pointer = reinterpret_cast<uint64_t>(__builtin_return_address(0));
    set_flags(TRAP_FLAG);
    in_handler();
    abort();
}

template <typename Action> FRAME bool is_sound(Action action)
{
    struct sigaction handler = {};
    handler.sa_sigaction = on_step;
    handler.sa_flags = SA_SIGINFO;
    sigaction(SIGTRAP, &handler, nullptr);
    handler.sa_handler = on_fault;
    handler.sa_flags = SA_NODEFER;
    sigaction(SIGSEGV, &handler, nullptr);
    outermost = reinterpret_cast<uintptr_t>(__builtin_return_address(0));
    pointer = shadow + WORDS - 1;
    set_flags(TRAP_FLAG);
    const bool is_right = action();
    set_flags(0);
    return is_right && popped && pointer == shadow + WORDS - 1;
}

FRAME void recurse(int depth, Callee *callee)
{
    depth ? recurse(depth - 1, callee) : callee();
    __asm__ volatile("");
}

FRAME void guarded(int depth, Callee *callee)
{
    const Counted counted;
    recurse(depth, callee);
}

/* It returns 1, unless a handler does something about its fault. The first instruction after a
 * signal is not stepped. */
extern "C" long fault();
extern "C" const char after_fault[];
__asm__(".pushsection .text\n"
        "fault: .cfi_startproc; mov $1, %eax; movl $1, 0; after_fault: nop; ret; .cfi_endproc\n"
        ".popsection");

FRAME void rethrower()
{
    try {
        thrower();
    } catch (...) {
        throw;
    }
}

template <Callee *callee, int depth> FRAME bool throws()
{
    try {
        guarded(depth, callee);
    } catch (int) {
        return true;
    }
    return false;
}

void call_fault()
{
    fault();
}

/* One incssp pops at most 255 words. */
bool thrown(char **)
{
    const auto all = [] { return throws<thrower, 300>() && throws<rethrower, 1>(); };
    if (!all())
        return false;
    is_tracing = true;
    return is_sound(all);
}

bool signalled(char **)
{
    in_handler = thrower;
    return is_sound(throws<call_fault, 2>);
}

int steps;

FRAME void resume_outside()
{
    unw_context_t context;
    unw_cursor_t cursor;
    unw_getcontext(&context);
    unw_init_local(&cursor, &context);
    for (int i = 0; i < steps; i++)
        unw_step(&cursor);
    if (unw_is_signal_frame(&cursor))
        unw_set_reg(&cursor, UNW_REG_IP, reinterpret_cast<unw_word_t>(after_fault));
    unw_set_reg(&cursor, UNW_X86_64_RAX, 2);
    unw_resume(&cursor);
    abort();
}

/* Back to its own unw_getcontext. */
FRAME bool resumes_here()
{
    unw_context_t context;
    unw_cursor_t cursor;
    volatile int passes = 0;
    unw_getcontext(&context);
    if (!passes++ && !unw_init_local(&cursor, &context))
        unw_resume(&cursor);
    return passes == 2;
}

bool resumed(char **)
{
    in_handler = resume_outside;
    return is_sound([] {
        steps = 3;
        recurse(4, resume_outside);
        return fault() == 2 && resumes_here();
    });
}
} // namespace

int main(int, char **argv)
{
    return play_scene(argv, {{"thrown", thrown}, {"signalled", signalled}, {"resumed", resumed}});
}

/* Exceptions that pass between our unwinder and another, or through frames that no call made. */
#include <csignal>
#include <cxxabi.h>
#include <mutex>
#include <pthread.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "exceptions/scene.h"

namespace
{
Through *through = [](Callee *callee, int *) {
    const Counted counted;
    callee();
};
Callee *throw_there = thrower;

/* [PLUGIN [deep]] */
void load(char **arguments)
{
    if (!arguments[0])
        return;
    void *plugin = dlopen(arguments[0], RTLD_NOW | (arguments[1] ? RTLD_DEEPBIND : 0));
    through = symbol_of<Through>(plugin, "through");
    throw_there = symbol_of<Callee>(plugin, "throw_here");
}

FRAME void nest(Callee *callee)
{
    const Counted counted;
    through(callee, &destroyed);
}

bool passing(char **arguments)
{
    load(arguments);
    return is_caught(4, [] { through([] { nest(thrower); }, &destroyed); });
}

bool receiving(char **arguments)
{
    load(arguments);
    return is_caught(2, [] { nest(throw_there); });
}

/* glibc starts these with libgcc, and the first landing pad hands them to us. */
int thread_cleanups, thread_catches;

void *leave_through(void *how)
{
    struct Last {
        ~Last()
        {
            thread_cleanups = destroyed;
        }
    } const last;
    try {
        nest(reinterpret_cast<Callee *>(how));
    } catch (abi::__forced_unwind &) {
        thread_catches++;
        throw;
    }
    return nullptr;
}

bool leaves_thread(char **arguments, Callee *how, void *expected)
{
    load(arguments);
    for (int round = 1; round <= 2; round++) {
        pthread_t thread;
        void *result = nullptr;
        thread_cleanups = 0;
        if (pthread_create(&thread, nullptr, leave_through, reinterpret_cast<void *>(how)) ||
            pthread_join(thread, &result) || result != expected || thread_cleanups != 3 ||
            thread_catches != round)
            return false;
    }
    return true;
}

bool exiting(char **arguments)
{
    const auto leave = [] {
        const Counted counted;
        pthread_exit(&thread_catches);
    };
    return leaves_thread(arguments, leave, &thread_catches);
}

/* The thread is most likely blocked by then, and is unwound from a signal handler. */
bool cancelled(char **arguments)
{
    const auto block = [] {
        static pthread_t victim;
        const Counted counted;
        const auto cancel = [](void *unused) {
            usleep(20000);
            pthread_cancel(victim);
            return unused;
        };
        pthread_t canceller;
        victim = pthread_self();
        pthread_create(&canceller, nullptr, cancel, nullptr);
        pthread_detach(canceller);
        for (;;)
            pause();
    };
    return leaves_thread(arguments, block, PTHREAD_CANCELED);
}

/* glibc's own cleanup, which lets the next call try again, goes through libgcc. */
bool once(char **)
{
    static std::once_flag flag;
    return is_caught(3, [] { nest([] { std::call_once(flag, thrower); }); });
}

bool rethrown(char **)
{
    std::exception_ptr kept;
    const auto keep = [&] {
        try {
            nest(thrower);
        } catch (...) {
            kept = std::current_exception();
            throw;
        }
    };
    return is_caught(3, keep) && is_caught(0, [&] { std::rethrow_exception(kept); });
}

int *volatile nowhere;

FRAME void fault()
{
    const Counted counted;
    *nowhere = 1;
}

/* Its fault is at its first instruction, and it has no frame. */
extern "C" void fault_at_once();
/* A signal's way back with no FDE, as musl's: after a function that has one, or after a gap. */
extern "C" void adjacent_restorer(), lone_restorer();
__asm__(".pushsection .text\n"
        "fault_at_once: .cfi_startproc; movl $1, 0; ret; .cfi_endproc\n"
        "adjacent_restorer: mov $15, %rax; syscall; nop\n"
        "lone_restorer: mov $15, %rax; syscall; .popsection");

void on_fault(int)
{
    thrower();
}

bool survives_faults()
{
    return is_caught(4, [] { nest(fault); }) && is_caught(3, [] { nest(fault_at_once); });
}

bool signalled(char **)
{
    struct sigaction action = {};
    action.sa_handler = on_fault;
    action.sa_flags = SA_NODEFER | SA_ONSTACK;
    sigaction(SIGSEGV, &action, nullptr);
    /* A signal stack below the frames that it interrupts, and one above. */
    static char below[1 << 16];
    char above[sizeof below];
    bool is_right = survives_faults();
    for (char *memory : {below, above}) {
        const stack_t stack = {memory, 0, sizeof below};
        is_right &= !sigaltstack(&stack, nullptr) && survives_faults();
    }
    return is_right;
}

/* The interrupted frame is the one that catches, and a plugin's unwinder may have to know it. */
bool interrupted(char **arguments)
{
    load(arguments);
    struct sigaction action = {};
    action.sa_handler = [](int) { through(thrower, &destroyed); };
    action.sa_flags = SA_NODEFER;
    sigaction(SIGSEGV, &action, nullptr);
    for (int round = 0; round < 2; round++) {
        try {
            *nowhere = 1;
        } catch (int) {
        }
    }
    return destroyed == 4;
}

bool restored(char **)
{
    enum { RESTORER = 0x4000000 };
    for (Callee *restorer : {lone_restorer, adjacent_restorer}) {
        const struct {
            void (*handler)(int);
            unsigned long flags;
            Callee *restorer;
            unsigned long mask;
        } action = {on_fault, SA_NODEFER | RESTORER, restorer, 0};
        if (syscall(SYS_rt_sigaction, SIGSEGV, &action, nullptr, 8) || !survives_faults())
            return false;
    }
    return true;
}

/* As split stacks and Rust's stacker do, it makes a call on another stack. */
extern "C" void call_on(void *top, Callee *callee);
__asm__(".pushsection .text\n"
        "call_on: .cfi_startproc; push %rbp; mov %rsp, %rbp; .cfi_def_cfa rbp, 16\n"
        ".cfi_offset rbp, -16; mov %rdi, %rsp; call *%rsi; leave; ret; .cfi_endproc; .popsection");

constexpr int SEGMENTS = 200;
int segments_used;

/* Each segment lies above its caller's, so the unwinding keeps going down. */
void use_next_segment()
{
    alignas(16) static char segments[SEGMENTS + 1][1 << 15];
    const Counted counted;
    segments_used++;
    call_on(segments[segments_used], segments_used < SEGMENTS ? use_next_segment : thrower);
}

bool segmented(char **)
{
    return is_caught(SEGMENTS + 1, [] {
        segments_used = 0;
        use_next_segment();
    });
}

bool coroutine(char **)
{
    static char stack[1 << 16];
    static bool is_right;
    ucontext_t outer, inner;
    getcontext(&inner);
    inner.uc_stack = {stack, 0, sizeof stack};
    inner.uc_link = &outer;
    const auto body = [] {
        is_right = is_caught(3, [] { nest(thrower); });
        std::set_terminate([] { _exit(!is_right || destroyed); });
        destroyed = 0;
        nest(thrower);
    };
    makecontext(&inner, body, 0);
    try {
        swapcontext(&outer, &inner);
    } catch (...) {
    }
    return false;
}
} // namespace

int main(int, char **argv)
{
    return play_scene(argv, {{"passing", passing},
                             {"receiving", receiving},
                             {"exiting", exiting},
                             {"cancelled", cancelled},
                             {"once", once},
                             {"rethrown", rethrown},
                             {"signalled", signalled},
                             {"interrupted", interrupted},
                             {"restored", restored},
                             {"segmented", segmented},
                             {"coroutine", coroutine}});
}

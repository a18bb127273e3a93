/* Exceptions restore d8 to d15 and x19 to x28, also across SVE frames and signal frames. */
#include <csignal>
#include <cstdio>
#include <unwind.h>

#ifdef __ARM_FEATURE_SVE
#include <arm_sve.h>
#endif

#include "support/shadow.h"

static volatile long seed = 3;
static int destroyed;

struct Counted {
    ~Counted()
    {
        destroyed++;
    }
};

static FRAME void throws()
{
    throw 1L;
}

static FRAME void faults()
{
    struct sigaction action = {};
    action.sa_handler = [](int) { throws(); };
    action.sa_flags = SA_NODEFER;
    sigaction(SIGUSR1, &action, nullptr);
    void (*volatile hidden)(int) = reinterpret_cast<void (*)(int)>(reinterpret_cast<void *>(raise));
    hidden(SIGUSR1);
}

static FRAME void clobbers_all(void (*next)())
{
    Counted counted;
    asm volatile(".irp n, 8, 9, 10, 11, 12, 13, 14, 15; movi d\\n, #0; .endr\n"
                 "mov x19, #0; mov x24, #0; mov x28, #0" ::
                     : "d8", "d9", "d10", "d11", "d12", "d13", "d14", "d15", "x19", "x24", "x28");
    next();
}

static FRAME void clobbers_a_few(void (*next)())
{
    asm volatile("mov x19, #0; mov x20, #0; mov x21, #0" ::: "x19", "x20", "x21");
#ifdef __ARM_FEATURE_SVE
    svint64_t vector = svdup_s64(seed);
    asm volatile("" : : "r"(&vector) : "memory");
#endif
    clobbers_all(next);
    asm volatile("");
}

static FRAME bool survives(void (*next)())
{
    long a = seed, b = seed * 3, c = seed * 5, d = seed * 7, e = seed * 11, f = seed * 13;
    /* Left alone, a compiler keeps these in memory, or works them out after the catch. */
    register double d8 asm("d8") = 8, d9 asm("d9") = 9, d10 asm("d10") = 10, d11 asm("d11") = 11,
                       d12 asm("d12") = 12, d13 asm("d13") = 13, d14 asm("d14") = 14,
                       d15 asm("d15") = 15;
#define PIN_VECTORS()                                                                         \
    asm volatile(""                                                                           \
                 : "+w"(d8), "+w"(d9), "+w"(d10), "+w"(d11), "+w"(d12), "+w"(d13), "+w"(d14), \
                   "+w"(d15))
    PIN_VECTORS();
    try {
        clobbers_a_few(next);
    } catch (long thrown) {
        PIN_VECTORS();
        return thrown == 1 && a == 3 && b == 9 && c == 15 && d == 21 && e == 33 && f == 39 &&
               d8 == 8 && d9 == 9 && d10 == 10 && d11 == 11 && d12 == 12 && d13 == 13 &&
               d14 == 14 && d15 == 15;
    }
    return false;
}

/* A frame that saves d8, and names its personality routine through a pointer. */
extern "C" void saves_a_vector(void (*next)());
extern "C" int (*personality_of_it)();
asm(".pushsection .data; .balign 8; .globl personality_of_it; .hidden personality_of_it\n"
    "personality_of_it: .quad __gxx_personality_v0; .popsection; .pushsection .text\n"
    "saves_a_vector: .cfi_startproc; .cfi_personality 0x9b, personality_of_it\n"
    "stp x29, x30, [sp, #-32]!; str d8, [sp, #16]; .cfi_def_cfa_offset 32; .cfi_offset x29, -32\n"
    ".cfi_offset x30, -24; .cfi_offset d8, -16; blr x0; brk #0; .cfi_endproc; .popsection");

/* Only a throw that reads the frame's FDE again can find the changed pointer. */
static bool is_learned_once()
{
    static bool is_asked;
    for (volatile int round = 0; round < 4; round = round + 1) {
        if (round == 3)
            personality_of_it = [] { return is_asked = true, int(_URC_CONTINUE_UNWIND); };
        try {
            saves_a_vector(throws);
        } catch (long) {
            continue;
        }
    }
    return !is_asked;
}

int main()
{
    int right = 0;
    for (int round = 0; round < 3; round++)
        right += survives(throws) + survives(faults);
    bool is_cached = is_learned_once();
    printf("%d of 6 right, %d destroyed, %s\n", right, destroyed,
           is_cached ? "cached" : "not cached");
    return right != 6 || destroyed != 6 || !is_cached;
}

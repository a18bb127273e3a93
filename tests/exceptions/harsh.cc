/* Throws where there is no memory, no system call, or no way to take the loader's lock. */
#include <atomic>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <thread>
#include <unistd.h>

#include "exceptions/scene.h"
#include "support/machine.h"

namespace
{
/* More sites than the first table holds. */
enum { DEPTH = 300 };

template <int depth> FRAME void descend()
{
    const Counted counted;
    descend<depth - 1>();
}

template <> void descend<1>()
{
    thrower();
}

bool throws_deeply(Through *through)
{
    return is_caught(DEPTH + 1, [=] { through(descend<DEPTH>, &destroyed); });
}

/* [PLUGIN] */
Through *load(char **arguments)
{
    if (!arguments[0])
        return [](Callee *callee, int *) {
            const Counted counted;
            callee();
        };
    return symbol_of<Through>(dlopen(arguments[0], RTLD_NOW), "through");
}

FRAME void grow_stack()
{
    volatile char room[1 << 17];
    for (size_t i = sizeof room; i; i -= 1024)
        room[i - 1] = 0;
}

bool starved(char **arguments)
{
    Through *through = load(arguments);
    const rlimit none = {0, 0};
    grow_stack();
    if (setrlimit(RLIMIT_AS, &none))
        return false;
    static void *volatile taken;
    do
        taken = malloc(16);
    while (taken);
    return throws_deeply(through);
}

bool locked_out(char **arguments)
{
    static std::atomic<bool> is_held;
    Through *through = load(arguments);
    const auto hold = [](dl_phdr_info *, size_t, void *) {
        is_held = true;
        return pause();
    };
    std::thread([=] { dl_iterate_phdr(hold, nullptr); }).detach();
    while (!is_held)
        std::this_thread::yield();
    _exit(!throws_deeply(through));
}

/* Only a table that grows calls the system. */
bool quiet(char **arguments)
{
    Through *through = load(arguments);
    sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
    };
    const sock_fprog filter = {sizeof code / sizeof *code, code};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
        exit(has_seccomp_filters() ? 1 : 77);
    _exit(!is_caught(2, [=] { through(thrower, &destroyed); }));
}
} // namespace

int main(int, char **argv)
{
    return play_scene(argv, {{"starved", starved}, {"locked-out", locked_out}, {"quiet", quiet}});
}

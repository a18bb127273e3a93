/* Exits with 0 if destructors run on a throw and on pthread_exit, with libunwind loaded. */
#include <libunwind.h>
#include <pthread.h>

namespace
{
int destroyed;

struct Counted {
    Counted() = default;
    Counted(const Counted &) = delete;
    Counted &operator=(const Counted &) = delete;
    ~Counted()
    {
        destroyed++;
    }
};

void *leave(void *result)
{
    const Counted outer;
    try {
        const Counted inner;
        throw 1;
    } catch (int) {
        void *ip;
        destroyed += unw_backtrace(&ip, 1);
    }
    pthread_exit(result);
}
} // namespace

int main()
{
    pthread_t thread;
    return pthread_create(&thread, nullptr, leave, nullptr) || pthread_join(thread, nullptr) ||
           destroyed != 3;
}

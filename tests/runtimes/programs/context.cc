// Boost.Context fibers that take turns with the main one.
#include <boost/context/fiber.hpp>
#include <cstdio>

using boost::context::fiber;

static __attribute__((noinline)) long fibonacci(long n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

int main(int argc, char **)
{
    long sum = 0;
    for (int round = 0; round < 20000; round++) {
        fiber worker([&](fiber &&parent) {
            for (int i = 0; i < 50; i++) {
                sum += fibonacci(10 + argc + i % 4);
                parent = std::move(parent).resume();
            }
            return std::move(parent);
        });
        while (worker)
            worker = std::move(worker).resume();
    }
    std::printf("%ld\n", sum);
}

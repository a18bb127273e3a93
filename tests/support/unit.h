/* cmocka, with the headers that it expects before it. */
#pragma once
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* A test that takes no state. */
#define TEST(name) static void name(void **state __attribute__((unused)))

/* Unlike cmocka's assertions, this is known to the static analyser not to return on failure. */
#define require(condition, ...)                \
    do {                                       \
        if (!(condition)) {                    \
            print_error(__VA_ARGS__);          \
            print_error(": %s\n", #condition); \
            fail();                            \
            __builtin_trap();                  \
        }                                      \
    } while (0)

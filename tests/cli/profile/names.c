/* Readable names, and what one may cost. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "cli/alloc.h"
#include "cli/profile/demangle.h"
#include "cli/profile/shorten.h"
#include "config.h"
#include "support/random.h"
#include "support/unit.h"

static void expect_name(const char *symbol, const char *expected)
{
    char *name = demangle(symbol);
    assert_string_equal(name, expected);
    free(name);
}

static void need_cxx(void)
{
#ifndef HAVE_CXX_DEMANGLER
    print_message("libsupc++ is not installed\n");
    skip();
#endif
}

static void need_rust(void)
{
#ifndef HAVE_RUST_DEMANGLER
    print_message("libiberty is not installed\n");
    skip();
#endif
}

TEST(others_are_left_alone)
{
    static const char *const symbols[] = {"", "f", "_", "_Z", "_R", "_Z!@plt", "_Read", "_RNv"};
    for (size_t i = 0; i < sizeof symbols / sizeof *symbols; i++)
        expect_name(symbols[i], symbols[i]);
}

TEST(cxx)
{
    need_cxx();
    expect_name("_ZN1a1bEi", "a::b(int)");
    expect_name("_Znwm@plt", "operator new(unsigned long)@plt");
    expect_name("_ZN1a1bEi.cold", "a::b(int) [clone .cold]");
}

TEST(rust)
{
    need_rust();
    expect_name(
        "_ZN53_$LT$shop..Basket$LT$T$GT$$u20$as$u20$shop..Total$GT$5total17h0123456789abcdefE",
        "<shop::Basket<T> as shop::Total>::total");
    expect_name("_ZN4shop4main17h0123456789abcdefE.llvm.123", "shop::main");
    expect_name("_RNvNtCs1a2b3c4d5e6_4shop4till4open@plt", "shop::till::open@plt");
    expect_name("_RNvCs1a2b3c4d5e6_4shop4main.llvm.1234567890", "shop::main");
    expect_name("_RINvCs1_4shop3addmE.cold.1", "shop::add::<u32>");
}

static void append(char **text, char *more)
{
    char *longer = xformat("%s%s", *text, more);
    free(*text);
    free(more);
    *text = longer;
}

static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";

/* f(p<a, a>, p<p<a, a>, p<a, a>>, ...): each parameter is twice the one before. */
static char *doubling(int levels)
{
    char *symbol = xstrdup("_Z1f1pI1aS0_E");
    for (int i = 1; i < levels; i++)
        append(&symbol, xformat("S_IS%c_S%c_E", digits[i], digits[i]));
    return symbol;
}

TEST(a_cxx_name_has_a_size_limit)
{
    need_cxx();
    size_t longest = 0;
    for (int levels = 1; levels < 35; levels++) {
        char *symbol = doubling(levels), *name = demangle(symbol);
        assert_true(strlen(name) <= NAME_BYTES_MAX);
        assert_true(levels > 9 ? levels < 12 || !strcmp(name, symbol) : !strncmp(name, "f(p<", 4));
        longest = strlen(name) > longest ? strlen(name) : longest;
        free(name);
        free(symbol);
    }
    assert_true(longest > NAME_BYTES_MAX / 3);
}

/* The search for a pack goes through all 2^35 leaves of the type, and writes nothing. */
TEST(a_cxx_name_has_a_time_limit)
{
    need_cxx();
    char *symbol = xstrdup("_Z1fDp1pI");
    for (int i = 1; i < 35; i++)
        append(&symbol, xstrdup("S_I"));
    append(&symbol, xstrdup("1a"));
    for (int i = 0; i < 35; i++)
        append(&symbol, xformat("S%c_E", digits[i]));

    sigset_t all, former;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &former);
    expect_name(symbol, symbol);
    expect_name(symbol, symbol);
    sigprocmask(SIG_SETMASK, &former, NULL);
    expect_name("_ZN1a1bEi", "a::b(int)");
    free(symbol);
}

TEST(a_rust_name_has_both)
{
    need_rust();
    /* A function type with billions of lifetimes: shown, and in a path that is not shown. */
    expect_name("_RINvC1a1fFG1_EuE", "a::f::<for<'a, 'b, 'c> fn()>");
    expect_name("_RINvC1a1fFGzzzzzzzz_EuE", "_RINvC1a1fFGzzzzzzzz_EuE");
    char *name = demangle("_RNvC1a1fINvC1a1fFGzzzzzzzzzz_EuE");
    assert_true(strlen(name) < 40);
    free(name);
}

TEST(a_long_symbol_is_cut)
{
    char *symbol = memset(xcalloc(2 * NAME_BYTES_MAX, 1), 'x', NAME_BYTES_MAX + 1);
    char *name = demangle(symbol);
    assert_int_equal(strlen(name), NAME_BYTES_MAX);
    assert_string_equal(name + NAME_BYTES_MAX - 4, "x...");
    free(name);
    free(symbol);
}

static void expect_short(const char *const (*cases)[2], bool is_demangled)
{
    for (; (*cases)[0]; cases++) {
        char *name = short_name((*cases)[0], is_demangled);
        assert_string_equal(name, (*cases)[1] ? (*cases)[1] : (*cases)[0]);
        free(name);
    }
}

TEST(short_names)
{
    static const char *const demangled[][2] = {
        {"unsigned long const& std::max<unsigned long>(unsigned long const&)", "std::max"},
        {"std::vector<std::pair<a, b> >::at(unsigned long) const &", "std::vector::at"},
        {"(anonymous namespace)::f[abi:cxx11](int) [clone .isra.0] [clone .cold]", "f"},
        {"operator new[](unsigned long)@plt", "operator new[]@plt"},
        {"bool operator< <a>(a const&, a const&)", "operator<"},
        {"std::ostream& std::operator<< <b>(std::ostream&, char const*)", "std::operator<<"},
        {"a<b>::operator->() const", "a::operator->"},
        {"a::operator unsigned long() const", "a::operator unsigned long"},
        {"f(int)::{lambda(a<b>)#1}::operator()(a<b>) const", "f::{lambda#1}::operator()"},
        {"a::f() const::{unnamed type#1}::g()", "a::f::{unnamed type#1}::g"},
        {"decltype (({parm#1}->b)()) f<a>(a*)", "f"},
        {"std::enable_if<(1)<(2), void>::type f<&a::operator<, ((3)>(2))>()", "f"},
        {"void (*f<int>(int))(char)", "f"},
        {"non-virtual thunk to a<b>::~a()", "non-virtual thunk to a::~a"},
        {"cooperator(int)", "cooperator"},
        {"<shop::Basket<T> as shop::Total<U>>::total", "shop::Basket::total"},
        {"<&mut [T]>::sort::{{closure}}", "&mut [T]::sort::{{closure}}"},
        {"core::ptr::drop_in_place<a::B<fn() -> u8>>", "core::ptr::drop_in_place"},
        {"core::slice::<impl [T]>::iter::<u32>", "core::slice::iter"},
        {"f<a(int)", NULL},
        {"<", NULL},
        {"", NULL},
        {NULL, NULL}};
    static const char *const plain[][2] = {{"swap<int*>", "swap"},
                                           {"operator()<a, b>", "operator()"},
                                           {"slices.Sort[go.shape.[]int]", "slices.Sort"},
                                           {"main.(*Server).handle", NULL},
                                           {"JS:*fib <anonymous> (a.js:1)", NULL},
                                           {NULL, NULL}};
    expect_short(demangled, true);
    expect_short(plain, false);
}

TEST(scopes)
{
    static const char *const cases[][2] = {
        {"std::vector::at", "at"},
        {"a::f::{lambda#1}::operator()", "f::{lambda#1}::operator()"},
        {"net/http.(*conn).serve.func1", "serve.func1"},
        {"a::function", "function"},
        {"runtime/cgo(.text)", "runtime/cgo(.text)"},
        {"&mut a::B::put at b.rs:1", "put at b.rs:1"},
        {"a::operator b::c", "operator b::c"},
        {"parse.part.0", "parse.part.0"},
        {"libc.so.6+0x10", "libc.so.6+0x10"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_string_equal(cases[i][0] + scope_length(cases[i][0]), cases[i][1]);
}

TEST(any_text_can_be_shortened)
{
    static const char *const pieces[] = {"<",    ">",   "(",      ")",         "[",  "]",
                                         "{",    " ",   "::",     "a",         "->", "operator",
                                         " as ", " (*", " const", "[go.shape."};
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        char *text = xstrdup("");
        for (uint64_t count = random_below(&seed, 9); count; count--)
            append(&text, xstrdup(pieces[random_below(&seed, sizeof pieces / sizeof *pieces)]));
        char *name = short_name(text, round % 2);
        assert_in_range(strlen(name), *text != 0, strlen(text));
        assert_true(scope_length(name) <= strlen(name));
        free(name);
        free(text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(others_are_left_alone),
        cmocka_unit_test(cxx),
        cmocka_unit_test(rust),
        cmocka_unit_test(a_cxx_name_has_a_size_limit),
        cmocka_unit_test(a_cxx_name_has_a_time_limit),
        cmocka_unit_test(a_rust_name_has_both),
        cmocka_unit_test(a_long_symbol_is_cut),
        cmocka_unit_test(short_names),
        cmocka_unit_test(scopes),
        cmocka_unit_test(any_text_can_be_shortened),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

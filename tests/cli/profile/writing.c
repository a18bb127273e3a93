/* Names as text, and the tree and folded formats. */
#include "cli/alloc.h"
#include "cli/escape.h"
#include "cli/text.h"
#include "support/random.h"
#include "written.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static void expect_taken(char *actual, const char *expected)
{
    assert_string_equal(actual, expected);
    free(actual);
}

static char *captured(void (*put)(FILE *, const char *), const char *text)
{
    char *result;
    size_t size;
    FILE *file = open_memstream(&result, &size);
    put(file, text);
    fclose(file);
    return result;
}

static void names_stay_text(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"operator<\\\"", "operator<\\\"", "\"operator<\\\\\\\"\""},
        {"\033[2J\n\177", "\\x1b[2J\\x0a\\x7f", "\"\\u001b[2J\\u000a\\u007f\""},
        {"é€😀", "é€😀", "\"é€😀\""},
        {"\xc2\x9b\xe2\x80\xa8", "\\xc2\\x9b\\xe2\\x80\\xa8", "\"\\u009b\\u2028\""},
        {"\xc0\xaf", "\\xc0\\xaf", "\"\\ufffd\\ufffd\""},
        {"\xed\xa0\x80", "\\xed\\xa0\\x80", "\"\\ufffd\\ufffd\\ufffd\""},
        {"z\xe2\x82", "z\\xe2\\x82", "\"z\\ufffd\\ufffd\""},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        expect_taken(captured(put_text, cases[i][0]), cases[i][1]);
        expect_taken(escape_text(cases[i][0], ""), cases[i][1]);
        expect_taken(captured(put_json, cases[i][0]), cases[i][2]);
    }
    expect_taken(captured(put_json, NULL), "null");
}

/* Each name is given a new address, as two calls from one function would have. */
static void add_names(struct profile *profile, const char *root_first, uint64_t samples)
{
    size_t depth = strlen(root_first);
    uint32_t *frames = xcalloc(depth, sizeof *frames);
    for (size_t i = 0; i < depth; i++) {
        const char name[] = {root_first[depth - 1 - i], '\0'};
        struct profile_frame frame = {
            .address = profile->frame_count, .mapping = NO_ID, .symbol = NO_ID};
        frame.name = profile_add_string(profile, name);
        frames[i] = profile_add_frame(profile, &frame);
    }
    if (!profile->event_count)
        profile_add_event(profile, "cpu", true, 1000);
    profile_add_stack(
        profile, &(struct profile_stack){.frames = frames, .depth = depth, .samples = samples});
    free(frames);
}

static void stacks_merge_by_name_in_both_orders(void **state)
{
    (void)state;
    struct profile profile = {0};
    add_names(&profile, "smzb", 3);
    add_names(&profile, "smab", 1);
    add_names(&profile, "smzb", 2);
    add_names(&profile, "smz", 1);
    add_names(&profile, ";\n", 3);
    expect_taken(written(write_folded, &profile, ORDER_CALLER),
                 "\\x3b;\\x0a 3\ns;m;a;b 1\ns;m;z 1\ns;m;z;b 5\n");
    expect_taken(written(write_folded, &profile, ORDER_CALLEE),
                 "\\x0a;\\x3b 3\nb;a;m;s 1\nb;z;m;s 5\nz;m;s 1\n");
    expect_taken(written(write_tree, &profile, ORDER_CALLER),
                 "  share   samples      self  function, then what it calls\n"
                 " 70.00%         7         0  +- s\n"
                 " 70.00%         7         0  |  m\n"
                 " 60.00%         6         1  |  +- z\n"
                 " 50.00%         5         5  |  |  +- b\n"
                 " 10.00%         1         0  |  +- a\n"
                 " 10.00%         1         1  |     b\n"
                 " 30.00%         3         0  +- ;\n"
                 " 30.00%         3         3     \\x0a\n");
    expect_taken(written(write_tree, &profile, ORDER_CALLEE),
                 "  share   samples      self  function, then its callers\n"
                 " 60.00%         6         6  +- b\n"
                 " 50.00%         5         0  |  +- z\n"
                 " 50.00%         5         0  |  |  m\n"
                 " 50.00%         5         0  |  |  s\n"
                 " 10.00%         1         0  |  +- a\n"
                 " 10.00%         1         0  |     m\n"
                 " 10.00%         1         0  |     s\n"
                 " 30.00%         3         3  +- \\x0a\n"
                 " 30.00%         3         0  |  ;\n"
                 " 10.00%         1         1  +- z\n"
                 " 10.00%         1         0     m\n"
                 " 10.00%         1         0     s\n");
    profile_free(&profile);
}

/* A stack of the names 1, 2 and 3 is a number in base 4, which indexes a plain table of counts. */
static void random_stacks_keep_their_counts(void **state)
{
    (void)state;
    enum { DEEPEST = 6 };
    uint64_t expected[1 << 2 * DEEPEST] = {0}, seed = 3;
    struct profile profile = {0};
    for (int i = 0; i < 5000; i++) {
        char names[DEEPEST + 1] = "";
        for (int depth = (int)random_below(&seed, DEEPEST); depth >= 0; depth--)
            names[depth] = (char)('1' + random_below(&seed, 3));
        uint64_t samples = 1 + random_below(&seed, 9);
        add_names(&profile, names, samples);
        expected[strtol(names, NULL, 4)] += samples;
    }
    char *text = folded_text(&profile);
    for (char *at = text; *at; at++) {
        size_t index = 0;
        do
            index = 4 * index + (*at - '0');
        while (at += 2, at[-1] == ';');
        assert_int_equal(strtoull(at, &at, 10), expected[index]);
        expected[index] = 0;
    }
    for (size_t i = 0; i < sizeof expected / sizeof *expected; i++)
        assert_int_equal(expected[i], 0);
    free(text);
    profile_free(&profile);
}

static void depth_needs_no_recursion(void **state)
{
    (void)state;
    enum { DEPTH = 200000 };
    struct profile profile = {0};
    char *names = memset(xcalloc(DEPTH + 1, 1), 'r', DEPTH);
    add_names(&profile, names, 1);
    char *text = folded_text(&profile);
    assert_int_equal(strlen(text), 2 * DEPTH + 2);
    free(text);
    free(names);
    profile_free(&profile);
}

static void add_leaf(struct profile *profile, const char *name, uint32_t line,
                     struct profile_stack stack)
{
    uint32_t whole = profile_add_string(profile, name), file = profile_add_string(profile, "a.cc");
    uint32_t symbol = profile_add_string(profile, "_Z"), main = profile_add_string(profile, "main");
    struct profile_frame frame = {
        .address = profile->frame_count, .mapping = NO_ID, .name = main, .symbol = main};
    uint32_t id = profile_add_frame(profile, &frame);
    const struct profile_source sources[] = {{whole, symbol, file, line}, {main, main, file, 9}};
    profile_describe(profile, id, sources, 2);
    stack.frames = &id;
    stack.depth = stack.samples = 1;
    profile_add_stack(profile, &stack);
}

static void expect_folded(struct profile *profile, unsigned details, const char *expected)
{
    profile->details = details;
    expect_taken(folded_text(profile), expected);
}

static void each_detail_shows(void **state)
{
    (void)state;
    struct profile profile = {.details = DETAIL_THREADS};
    profile_add_event(&profile, "idle", false, 1);
    struct profile_stack stack = {.program = "p", .thread = "t", .tid = 7, .weight = 10};
    stack.event = profile_add_event(&profile, "faults", false, 1);
    add_leaf(&profile, "int f<a>(a)", 1, stack);
    add_leaf(&profile, "int f<a>(a)", 1, stack);
    stack.weight = 30;
    add_leaf(&profile, "int f<a>(a)", 2, stack);
    add_leaf(&profile, "int f<b>(b)", 1, stack);
    stack = (struct profile_stack){.program = "q", .weight = 20, .event = stack.event};
    add_leaf(&profile, "g()", 3, stack);
    stack.event = profile_add_event(&profile, "misses", false, 1);
    add_leaf(&profile, "g()", 3, stack);

    expect_folded(&profile, 0, "main 6\n");
    expect_folded(&profile, DETAIL_WEIGHTS, "main 100\n");
    expect_folded(&profile, DETAIL_PROGRAMS, "p;main 4\nq;main 2\n");
    expect_folded(&profile, DETAIL_THREADS, "main 2\nt/7;main 4\n");
    expect_folded(&profile, DETAIL_LINES, "main at a.cc:9 6\n");
    expect_folded(&profile, DETAIL_INLINES,
                  "main;g()_[i] 2\nmain;int f<a>(a)_[i] 3\nmain;int f<b>(b)_[i] 1\n");

    profile.details = DETAIL_WEIGHTS | DETAIL_INLINES | DETAIL_PROGRAMS | DETAIL_SHORT_NAMES;
    expect_taken(written(write_tree, &profile, ORDER_CALLEE),
                 "faults:\n"
                 "  share    events      self  function, then its callers\n"
                 " 80.00%        80         0  +- p\n"
                 " 80.00%        80        80  |  f [inlined]\n"
                 " 80.00%        80         0  |  main\n"
                 " 20.00%        20         0  +- q\n"
                 " 20.00%        20        20     g [inlined]\n"
                 " 20.00%        20         0     main\n"
                 "\nmisses:\n"
                 "  share   samples      self  function, then its callers\n"
                 "100.00%         1         0  +- q\n"
                 "100.00%         1         1     g [inlined]\n"
                 "100.00%         1         0     main\n");
    char *graph = written(write_svg, &profile, ORDER_CALLER);
    assert_non_null(strstr(graph, ">int f&lt;a&gt;(a) [inlined] (50 events, 50.00%)\na.cc:2<"));
    assert_non_null(strstr(graph, ">int f&lt;b&gt;(b) [inlined] (30 events, 30.00%)\na.cc:1<"));
    assert_non_null(strstr(graph, ">f</text>"));
    assert_non_null(strstr(graph, ">5 samples, 100 faults;"));
    free(graph);

    stack.weight = UINT64_MAX;
    add_leaf(&profile, "g()", 3, stack);
    assert_int_equal(profile.events[stack.event].weight, INT64_MAX);
    profile_free(&profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_stay_text),
        cmocka_unit_test(stacks_merge_by_name_in_both_orders),
        cmocka_unit_test(random_stacks_keep_their_counts),
        cmocka_unit_test(each_detail_shows),
        cmocka_unit_test(depth_needs_no_recursion),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

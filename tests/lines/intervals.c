/* Flattened intervals, against a search through all of them. */
#include "lines/intervals.h"
#include "support/random.h"
#include "support/unit.h"

TEST(the_highest_value_that_covers_an_address_wins)
{
    enum { ADDRESSES = 200, MOST = 60 };
    struct intervals intervals = {0};
    struct vector map = {0};
    for (uint64_t round = 0, seed = 1; round < 500; round++) {
        uint64_t expected[2 * ADDRESSES + 1] = {0}; /* a value plus 1 */
        for (unsigned count = random_below(&seed, MOST); count; count--) {
            uint64_t start = random_below(&seed, ADDRESSES), value = random_below(&seed, MOST);
            uint64_t end = start + 1 + random_below(&seed, round % 2 ? ADDRESSES : 10);
            assert_true(intervals_add(&intervals, start, end, value));
            for (uint64_t address = start; address < end; address++)
                expected[address] = MAX(expected[address], value + 1);
        }
        assert_true(usp_intervals_flatten(&intervals, &map));
        for (uint64_t address = 0; address < COUNT_OF(expected); address++)
            assert_int_equal(
                intervals_find(map.pages.data, VECTOR_COUNT(map, struct pair), address) + 1,
                expected[address]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_highest_value_that_covers_an_address_wins)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The word map by itself. */
#include <pthread.h>

#include "common/wordmap.h"
#include "support/random.h"
#include "support/unit.h"
#include "walk/shape.h"

enum { ADDRESSES = 200000, THREADS = 4 };

/* A table is at least an eighth full when it grows, and grows at most fourfold. */
enum { SLOTS_PER_RECORD_MAX = 32 };

/* Like return addresses: close together, at uneven distances. */
static uint64_t address_of(uint64_t n)
{
    uint64_t state = n;
    return 0x555555554000 + 24 * n + random_below(&state, 20);
}

static uint64_t value_of(uint64_t key)
{
    return random_next(&key);
}

static void put(struct wordmap *map, uint64_t key)
{
    usp_wordmap_put(map, wordmap_generation(map), key, value_of(key));
}

static bool holds(struct wordmap *map, uint64_t key)
{
    uint64_t value;
    return usp_wordmap_find(map, key, &value) && value == value_of(key);
}

static size_t count_held(struct wordmap *map, uint64_t limit)
{
    size_t count = 0;
    for (uint64_t n = 0; n < limit; n++)
        count += holds(map, address_of(n));
    return count;
}

/* Races leave the use count above the truth: writers count records that are then lost with the old
 * table. `overcount` stands for those. Carried over a growth, it would bring on the next too soon.
 */
static void fill_and_watch(uint32_t overcount)
{
    struct wordmap map = {0};
    put(&map, address_of(0));
    map.used += overcount;

    size_t capacity = usp_wordmap_capacity(&map), growths = 0;
    for (uint64_t n = 1; n < ADDRESSES; n++) {
        put(&map, address_of(n));
        if (usp_wordmap_capacity(&map) == capacity)
            continue;
        bool is_excused = overcount && !growths;
        require(is_excused || n >= capacity / 8, "%lu records outgrew %zu slots", n, capacity);
        assert_int_equal(map.used, count_held(&map, n + 1));
        capacity = usp_wordmap_capacity(&map);
        growths++;
    }
    assert_in_range(capacity, ADDRESSES, ADDRESSES * SLOTS_PER_RECORD_MAX / 4);
    assert_int_equal(map.growths, growths);
    assert_int_equal(map.generation, 0);
    assert_in_range(map.bytes, capacity * sizeof(struct wordmap_slot),
                    2 * capacity * sizeof(struct wordmap_slot));
    assert_in_range(count_held(&map, ADDRESSES), ADDRESSES - ADDRESSES / 1000, ADDRESSES);
    usp_wordmap_release(&map);
}

TEST(it_grows_only_as_the_load_requires)
{
    fill_and_watch(0);
}

TEST(growth_resets_the_use_count)
{
    fill_and_watch(ADDRESSES);
}

TEST(replacing_a_record_uses_no_room)
{
    struct wordmap map = {0};
    uint64_t value = 0, key = address_of(0);
    assert_false(usp_wordmap_find(&map, key, &value));
    for (uint64_t i = 0; i < ADDRESSES; i++)
        usp_wordmap_put(&map, 0, key, i);
    assert_true(usp_wordmap_find(&map, key, &value));
    assert_int_equal(value, ADDRESSES - 1);
    assert_int_equal(map.used, 1);
    assert_int_equal(map.growths, 0);
    usp_wordmap_release(&map);
}

TEST(an_exact_address_is_another_key)
{
    struct wordmap map = {0};
    uint64_t value, address = address_of(0);
    put(&map, cache_key(address, false));
    assert_false(usp_wordmap_find(&map, cache_key(address, true), &value));
    put(&map, cache_key(address, true));
    assert_true(holds(&map, cache_key(address, false)) && holds(&map, cache_key(address, true)));
    usp_wordmap_release(&map);
}

/* Copies of one library, or of one generated stub, differ in their high bits only. */
TEST(regular_strides_do_not_crowd_each_other_out)
{
    enum { COUNT = 4000 };
    for (int shift = 0; shift <= 32; shift++) {
        struct wordmap map = {0};
        size_t held = 0;
        for (uint64_t n = 0; n < COUNT; n++)
            put(&map, 0x100000001234 + (n << shift));
        for (uint64_t n = 0; n < COUNT; n++)
            held += holds(&map, 0x100000001234 + (n << shift));
        require(held >= COUNT - COUNT / 100, "%zu held at a stride of 2^%d", held, shift);
        assert_in_range(usp_wordmap_capacity(&map), COUNT, COUNT * SLOTS_PER_RECORD_MAX);
        usp_wordmap_release(&map);
    }
}

TEST(clearing_forgets_all_and_keeps_the_memory)
{
    enum { COUNT = 3000 };
    struct wordmap map = {0};
    size_t bytes = 0;
    for (int round = 0; round < 20; round++) {
        for (uint64_t n = 0; n < COUNT; n++)
            put(&map, address_of(n));
        assert_in_range(count_held(&map, COUNT), COUNT - 3, COUNT);
        usp_wordmap_clear(&map);
        assert_int_equal(count_held(&map, COUNT), 0);
        bytes = round ? bytes : map.bytes;
        assert_int_equal(map.bytes, bytes);
    }
    usp_wordmap_release(&map);
    assert_int_equal(usp_wordmap_capacity(&map), 0);
}

TEST(the_largest_table_is_cleared_when_it_fills)
{
    struct wordmap map = {0};
    uint64_t n = 0;
    while (!map.generation && n <= 1U << WORDMAP_MAX_BITS)
        put(&map, address_of(n++));
    assert_int_equal(map.generation, 1);
    assert_int_equal(usp_wordmap_capacity(&map), 1U << WORDMAP_MAX_BITS);
    assert_true(holds(&map, address_of(n - 1)));
    usp_wordmap_release(&map);
}

struct racer {
    struct wordmap *map;
    uint64_t random;
    uint32_t addresses, hits, wrong;
};

static void *race(void *arg)
{
    struct racer *racer = arg;
    for (int i = 0; i < ADDRESSES; i++) {
        uint64_t value, key = address_of(random_below(&racer->random, racer->addresses));
        if (!usp_wordmap_find(racer->map, key, &value))
            put(racer->map, key);
        else if (value == value_of(key))
            racer->hits++;
        else
            racer->wrong++;
        if (!random_below(&racer->random, 4 * racer->addresses))
            usp_wordmap_clear(racer->map);
    }
    return NULL;
}

TEST(racing_threads_never_get_another_keys_value)
{
    for (uint32_t addresses = 50; addresses <= 50000; addresses *= 10) {
        struct wordmap map = {0};
        struct racer racers[THREADS];
        pthread_t threads[THREADS];
        for (int i = 0; i < THREADS; i++) {
            racers[i] = (struct racer){.map = &map, .random = i, .addresses = addresses};
            assert_int_equal(pthread_create(&threads[i], NULL, race, &racers[i]), 0);
        }
        for (int i = 0; i < THREADS; i++)
            pthread_join(threads[i], NULL);
        uint32_t hits = 0;
        for (int i = 0; i < THREADS; i++) {
            assert_int_equal(racers[i].wrong, 0);
            hits += racers[i].hits;
        }
        assert_true(hits > 0);
        usp_wordmap_release(&map);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_grows_only_as_the_load_requires),
        cmocka_unit_test(growth_resets_the_use_count),
        cmocka_unit_test(replacing_a_record_uses_no_room),
        cmocka_unit_test(an_exact_address_is_another_key),
        cmocka_unit_test(regular_strides_do_not_crowd_each_other_out),
        cmocka_unit_test(clearing_forgets_all_and_keeps_the_memory),
        cmocka_unit_test(the_largest_table_is_cleared_when_it_fills),
        cmocka_unit_test(racing_threads_never_get_another_keys_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

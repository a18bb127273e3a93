/* Each operation of the word map against each other one. A key's right value changes with
 * `version`, as a shape does when its code is patched; a clearing follows each change. */
#include "common/wordmap.h"
#include "races.h"

enum { KEYS = 40, FIRST_GROWTH = 64, TAGS = 1 << (64 - WORDMAP_KEY_BITS), STRANGERS = 1 << 20 };

static struct wordmap map;
static volatile uint64_t version;
static uint64_t filled_in = UINT64_MAX; /* the generation in which an intruder added strangers */
static bool is_wrong, may_leak, may_lose;
static long bytes_before;
static size_t grown_to; /* by an intruder; a slower grower must not undo that */

/* A stranger first probes the slot of the key that it is made from. */
static uint64_t key_of(uint64_t n)
{
    return 0x1000 + n % STRANGERS * 4 + (n / STRANGERS << 40);
}

static void learn(uint64_t n)
{
    uint64_t generation = wordmap_generation(&map);
    usp_wordmap_put(&map, generation, key_of(n), n << 16 | version);
}

static bool look_up(uint64_t n)
{
    uint64_t oldest = version, value;
    bool is_found = usp_wordmap_find(&map, key_of(n), &value);
    is_wrong |= is_found && (value >> 16 != n || (uint16_t)value < oldest);
    return is_found;
}

static void fill(uint64_t first, uint64_t count)
{
    for (uint64_t n = first; n < first + count; n++)
        learn(n);
}

static void start(uint64_t count)
{
    data_bytes();
    bytes_before = data_bytes();
    fill(0, count);
}

static bool all_is_well(void)
{
    for (uint64_t n = 0; n <= FIRST_GROWTH; n++) {
        look_up(n);
        bool is_due = n <= KEYS && filled_in == wordmap_generation(&map) && !may_lose;
        is_wrong |= !look_up(STRANGERS + n) && is_due;
    }
    is_wrong |= usp_wordmap_capacity(&map) < grown_to;
    fill(2 * STRANGERS, 3);
    return !is_wrong && look_up(2 * STRANGERS + 2) &&
           (may_leak || data_bytes() - bytes_before == (long)map.bytes);
}

static bool finding(void)
{
    start(KEYS);
    INTERLEAVED(look_up(1));
    return all_is_well();
}

static bool adding(void)
{
    start(KEYS);
    INTERLEAVED(learn(KEYS));
    return all_is_well();
}

static bool replacing(void)
{
    start(KEYS);
    INTERLEAVED(learn(1));
    return all_is_well();
}

/* What is added to the old table during its copy is lost. */
static bool growing(void)
{
    start(FIRST_GROWTH - 1);
    may_lose = true;
    INTERLEAVED(learn(FIRST_GROWTH));
    /* A later writer takes over from a grower that is gone. */
    fill(4 * STRANGERS, interleaving.was_left ? FIRST_GROWTH / 4 : 0);
    bool is_due = interleaving.was_left || !interleaving.was_intruded;
    return all_is_well() && (!is_due || usp_wordmap_capacity(&map) > 1 << WORDMAP_MIN_BITS);
}

/* The largest table is cleared when it fills, and then takes the record that filled it. */
static bool overflowing(void)
{
    may_leak = may_lose = true;
    map.table = (uintptr_t)map_bytes(sizeof(struct wordmap_slot) << WORDMAP_MAX_BITS, MAP_PRIVATE) |
                WORDMAP_MAX_BITS;
    map.used = (1 << (WORDMAP_MAX_BITS - 1)) - 1;
    INTERLEAVED(learn(KEYS));
    return map.generation && all_is_well();
}

/* One clearing in 16 also wipes the table. */
static bool clearing(void)
{
    start(KEYS);
    while (wordmap_generation(&map) < 15)
        usp_wordmap_clear(&map);
    fill(0, KEYS);
    INTERLEAVED(usp_wordmap_clear(&map));
    return all_is_well();
}

static void add_strangers(void)
{
    filled_in = wordmap_generation(&map);
    fill(STRANGERS, KEYS + 1);
    for (uint64_t n = 0; n <= KEYS; n++)
        look_up(n);
}

static void patch_and_refill(void)
{
    version++;
    usp_wordmap_clear(&map);
    add_strangers();
}

static void use_every_tag(void)
{
    version++;
    for (int i = 0; i < TAGS; i++)
        usp_wordmap_clear(&map);
}

static void make_it_grow(void)
{
    fill(3 * STRANGERS, 300);
    grown_to = usp_wordmap_capacity(&map);
}

static void fork_away(void)
{
    may_leak = true;
    interleave_abandon();
}

int main(void)
{
    static const struct intruder intruders[] = {
        {"a clearing", patch_and_refill},
        {"1,024 clearings", use_every_tag},
        {"a growth", make_it_grow},
        {"siglongjmp", interleave_jump},
        {"a fork", fork_away},
    };
    bool is_right = against_each("a look-up", finding, intruders, COUNT(intruders));
    is_right &= against_each("an addition", adding, intruders, COUNT(intruders));
    is_right &= against_each("a replacement", replacing, intruders, COUNT(intruders));
    is_right &= against_each("a growth", growing, intruders, COUNT(intruders));
    is_right &= against_each("a clearing", clearing, intruders, COUNT(intruders));
    is_right &= against_each("an overflow", overflowing, intruders, 1);
    return !is_right;
}

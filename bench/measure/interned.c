/* Open addressing, at most half full, with unspool's own hash. A slot holds enough of the hash that
 * only the right stack is read, and the stacks lie side by side. */
#include "interned.h"
#include "job.h"

#include "common/hash.h"
#include "common/sys.h"

enum { FIRST_SLOTS = 1 << 16, STACK_WORDS = 1 << 27 };

struct slot {
    uint32_t hash, at; /* in `words`, which has the stack's id and depth, and then its frames */
};

static struct slot *slots;
static uint64_t *words;
static uint32_t slot_count, stack_count, word_count = 1;

/* Not by malloc, inside which this runs. */
static void *map(size_t size)
{
    void *memory = sys_map(size);
    if (!memory)
        job_fail("no memory for the table of stacks");
    return memory;
}

static __attribute__((noinline)) void grow(void)
{
    uint32_t count = slot_count ? 2 * slot_count : FIRST_SLOTS;
    struct slot *grown = map(count * sizeof *grown);
    for (const struct slot *slot = slots; slot_count && slot < slots + slot_count; slot++) {
        uint32_t i = slot->hash & (count - 1);
        while (slot->at && grown[i].at)
            i = (i + 1) & (count - 1);
        if (slot->at)
            grown[i] = *slot;
    }
    if (slots)
        sys_unmap(slots, slot_count * sizeof *slots);
    else
        words = map(STACK_WORDS * sizeof *words);
    slots = grown;
    slot_count = count;
}

int32_t interned_id(void *const *ips, int depth)
{
    if (2 * stack_count >= slot_count)
        grow();
    uint32_t hash = (uint32_t)hash_words((const uint64_t *)ips, depth), i = hash & (slot_count - 1);
    for (; slots[i].at; i = (i + 1) & (slot_count - 1)) {
        const uint64_t *stack = words + slots[i].at;
        if (slots[i].hash == hash && (int)*stack == depth &&
            !memcmp(stack + 1, ips, depth * sizeof *ips))
            return (int32_t)(*stack >> 32);
    }
    if (word_count + 1 + depth > STACK_WORDS)
        job_fail("the table of stacks is full");
    slots[i] = (struct slot){hash, word_count};
    words[word_count] = (uint64_t)++stack_count << 32 | depth;
    memcpy(words + word_count + 1, ips, depth * sizeof *ips);
    word_count += 1 + depth;
    return (int32_t)stack_count;
}

#include "jit/skiplist.h"

#include "common/hash.h"
#include "common/sys.h"

enum { FIRST_CHUNK_BITS = 8, BLOCK_MIN_BITS = 4, BLOCK_MAX_BITS = 32, SLAB_BYTES = 1 << 16 };

/* ThreadSanitizer would report each stale read, though the reader discards it. */
#ifdef UNSPOOL_RACE_CHECK
#define REUSES false
#else
#define REUSES true
#endif

_Static_assert(sizeof(struct jit_node) == 128, "two cache lines");

/* Chunk n holds the nodes whose number has n as its highest bit. */
static struct jit_node *_Atomic chunks[32];
static uint32_t fresh_number = 1 << FIRST_CHUNK_BITS;
static uint32_t free_nodes; /* linked through `count` */

static void *free_blocks[BLOCK_MAX_BITS + 1];
static uint8_t *slab;
static size_t slab_left;

static unsigned highest_bit(uint64_t value)
{
    return 63 - __builtin_clzll(value | 1);
}

static struct jit_node *node_at(uint32_t number)
{
    unsigned bit = highest_bit(number);
    struct jit_node *chunk = chunks[bit];
    return chunk ? &chunk[number - (1U << bit)] : NULL;
}

struct jit_node *usp_skiplist_node(uint64_t ticket)
{
    /* Pairs with the fence in unlink: a caller that has read a reused byte finds the ticket gone.
     */
    atomic_thread_fence(memory_order_acquire);
    struct jit_node *node = node_at((uint32_t)ticket);
    return node && node->ticket == ticket ? node : NULL;
}

/* A node gets its ticket before it is linked and loses it after it is unlinked, so the search
 * starts again only if the writer has moved: never because it was interrupted. */
struct jit_node *usp_skiplist_floor(struct jit_node *head, uint64_t key, uint64_t *ticket)
{
    struct jit_node *node = head;
    uint64_t held = head->ticket;
    for (int level = JIT_LEVELS - 1; level >= 0;) {
        uint32_t number = node->next[level];
        struct jit_node *next = node_at(number);
        uint64_t next_ticket = next ? next->ticket : 0;
        bool advances = next && next->key <= key;

        if (node->next[level] != number || node->ticket != held ||
            (next && (!next_ticket || next->ticket != next_ticket))) {
            node = head;
            held = head->ticket;
            level = JIT_LEVELS - 1;
        } else if (advances) {
            node = next;
            held = next_ticket;
        } else {
            level--;
        }
    }
    *ticket = held;
    return node == head ? NULL : node;
}

struct jit_node *usp_skiplist_new(void)
{
    struct jit_node *node = node_at(free_nodes);
    if (REUSES && node) {
        free_nodes = node->count;
        return node;
    }
    unsigned bit = highest_bit(fresh_number);
    if (!chunks[bit] && fresh_number)
        chunks[bit] = sys_map(sizeof *node << bit);
    node = node_at(fresh_number);
    if (node)
        node->number = fresh_number++;
    return node;
}

void usp_skiplist_delete(struct jit_node *node)
{
    node->count = free_nodes;
    free_nodes = node->number;
}

struct jit_node *usp_skiplist_next(const struct jit_node *node)
{
    return node_at(node->next[0]);
}

/* On each level, the last node with a key below `key`. */
static void find_predecessors(struct jit_node *node, uint64_t key,
                              struct jit_node *before[JIT_LEVELS])
{
    for (int level = JIT_LEVELS - 1; level >= 0; level--) {
        for (struct jit_node *next; (next = node_at(node->next[level])) && next->key < key;)
            node = next;
        before[level] = node;
    }
}

void usp_skiplist_link(struct jit_node *head, struct jit_node *node)
{
    struct jit_node *before[JIT_LEVELS];
    find_predecessors(head, node->key + 1, before);

    uint64_t ticket = (uint64_t)++node->serial << 32 | node->number;
    int top = __builtin_ctzll(hash_word(0, ticket) | 1ULL << 2 * (JIT_LEVELS - 1)) / 2;
    node->ticket = ticket;
    /* Bottom up, so that a reader who meets the node can always go down from it. */
    for (int level = 0; level <= top; level++) {
        node->next[level] = before[level]->next[level];
        before[level]->next[level] = node->number;
    }
}

void usp_skiplist_unlink(struct jit_node *head, struct jit_node *node)
{
    struct jit_node *before[JIT_LEVELS];
    find_predecessors(head, node->key, before);
    for (int level = JIT_LEVELS - 1; level >= 0; level--)
        if (before[level]->next[level] == node->number)
            before[level]->next[level] = node->next[level];
    node->ticket = 0;
    /* Release: the ticket goes before any plain store that reuses the node or its block. */
    atomic_thread_fence(memory_order_release);
}

static unsigned block_bits(size_t size)
{
    return size <= 1 << BLOCK_MIN_BITS ? BLOCK_MIN_BITS : highest_bit(size - 1) + 1;
}

void *usp_skiplist_alloc(size_t size)
{
    unsigned bits = block_bits(size);
    if (bits > BLOCK_MAX_BITS)
        return NULL;
    void **block = free_blocks[bits];
    if (block) {
        free_blocks[bits] = *block;
        return block;
    }
    size = (size_t)1 << bits;
    if (size >= PAGE_BYTES)
        return sys_map(size);
    if (size > slab_left) {
        slab = sys_map(SLAB_BYTES);
        slab_left = slab ? SLAB_BYTES : 0;
        if (!slab)
            return NULL;
    }
    slab_left -= size;
    return slab + slab_left;
}

void usp_skiplist_free(void *block, size_t size)
{
    if (!REUSES)
        return;
    unsigned bits = block_bits(size);
    *(void **)block = free_blocks[bits];
    free_blocks[bits] = block;
}

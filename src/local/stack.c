#include "local/stack.h"

#include "common/hash.h"
#include "local/briefs.h"
#include "local/host.h"
#include "local/phdrs.h"
#include "local/shapes.h"

enum {
    ADOPT_BYTES_MAX = 16 << 20, /* a stack pointer further from the known part is foreign */
    CROSSING_BYTES_MAX = 256 << 10,
    CROSSING_SETS_MIN = 1 << 8,
    CROSSING_SETS_MAX = 1 << 15,
    CROSSING_WAYS = 8,
    CONTROL_BLOCK_MAX = 2040,
};

THREAD_LOCAL struct own_stack usp_own_stack;

static uint64_t first_thread;

void usp_stack_prepare(void)
{
    usp_checked_prepare();
    usp_keys_find();
    if (sys_gettid() == sys_getpid())
        first_thread = thread_pointer();
}

/* A thread's stack may have no guard page, with a coroutine's right below it. The control block
 * records the stack's mapping as a start and a size, at a private offset: this looks for two such
 * words. It takes the highest, so a chance match can only raise the floor, which costs only speed.
 */
static uint64_t find_floor(uint64_t block)
{
    /* Where the record lies below, the thread's variables lie above. */
    const uint64_t above = HOST_BLOCK_IS_BELOW ? 1 << 20 : 2 * PAGE_BYTES;
    uint64_t at = block - (HOST_BLOCK_IS_BELOW ? CONTROL_BLOCK_MAX : 0),
             end = at + CONTROL_BLOCK_MAX;
    if (page_down(at) != page_down(block) && !usp_checked_probe(at))
        at = page_down(block);
    if (page_down(end) != page_down(block) && !usp_checked_probe(end))
        end = page_down(end);
    uint64_t floor = 0;
    for (; at + 16 <= end; at += 8) {
        uint64_t start = peek(at), size = peek(at + 8);
        if (start && start < block - PAGE_BYTES && size < 1ULL << 40 &&
            start + size - block < above)
            floor = MAX(floor, start);
    }
    return floor;
}

/* glibc and musl put a thread's control block at the top of its stack. On the first thread's stack,
 * the kernel's random bytes lie above every frame. */
static void find_top(volatile struct own_stack *own)
{
    bool is_first = first_thread ? thread_pointer() == first_thread : sys_gettid() == sys_getpid();
    uint64_t top = (is_first ? usp_auxv(AT_RANDOM) : thread_pointer()) & -(uint64_t)8;
    own->floor = is_first ? 0 : find_floor(top);
    own->low = MAX(page_down(top), own->floor);
    own->top = top;
}

/* A signal handler may run this while it is interrupted in it, so every state in between is valid.
 * Probing upwards keeps the kernel from growing the first thread's stack for nothing. */
bool usp_stack_adopt(uint64_t sp)
{
    volatile struct own_stack *own = &usp_own_stack;
    if (!own->top)
        find_top(own);
    uint64_t low = own->low;
    if (sp >= low)
        return sp < own->top;
    if (sp < own->floor || low - sp > ADOPT_BYTES_MAX)
        return false;
    for (uint64_t page = page_down(sp); page < low; page += PAGE_BYTES) {
        if (!usp_checked_probe(page)) {
            own->floor = page + PAGE_BYTES;
            return false;
        }
    }
    own->low = MAX(page_down(sp), own->floor);
    return true;
}

/* A foreign stack is trusted a page at a time, from the page that we run on. No range is kept, as
 * the stack may be freed and a smaller one put there. What is kept is that one frame (this pc, at
 * this sp) once reached this address over readable pages: where that very frame is live again, so
 * is its memory. Each word is such a fact's hash; a lost one only costs a probe. */
static _Alignas(64) _Atomic uint64_t crossings[CROSSING_SETS_MAX][CROSSING_WAYS];

/* The sets that a hash may pick double whenever many facts have been pushed out. Any count will do
 * for a reader, as all the sets are always there. */
static _Atomic uint32_t crossing_doublings, crossings_lost;

/* The cached shape of a return address; an end, if there is none. */
static shape_t known_shape(uint64_t pc)
{
    shape_t shape;
    brief_t brief = far_probe(usp_briefs.far, pc);
    /* A sample leaves a prepared rule in its near table alone. */
    if (!brief_is_for(brief, pc) && usp_thread_briefs.near)
        brief = atomic_load_explicit(near_place(usp_thread_briefs.near, pc), memory_order_relaxed);
    if (pc && brief_is_for(brief, pc))
        return rule_shape((rule_t)brief);
    bool is_cached = cache_admits(pc) && usp_wordmap_find(&usp_local_cache, pc, &shape);
    return is_cached ? shape : shape_end(UNSPOOL_END_NO_INFO);
}

/* Code that starts a coroutine often claims a caller above the stack's top, in memory that may go
 * at any time. A word is taken for the frame's own if it is a return address that a walk has gone
 * on from, or if the frame is of a kind that only the kernel or a compiler lays out. */
static bool belongs_to_frame(uint64_t pc, uint64_t address)
{
    enum shape_kind kind = shape_kind(known_shape(pc));
    if (kind == SHAPE_SIGNAL || kind == SHAPE_SPECIAL_1 || kind == SHAPE_SPECIAL_2)
        return true;
    shape_t caller = known_shape(peek(address) & host_code_mask());
    return shape_kind(caller) != SHAPE_END || shape_is_root(caller);
}

/* No branch on the way, so that the walk need not wait for the set. Relaxed: a fact is one word,
 * and leads to no other memory. */
static ALWAYS_INLINE bool set_has(const _Atomic uint64_t *set, uint64_t fact)
{
    bool has = false;
#pragma GCC unroll 8
    for (unsigned way = 0; way < CROSSING_WAYS; way++)
        has |= atomic_load_explicit(&set[way], memory_order_relaxed) == fact;
    return has;
}

static bool set_take_free(_Atomic uint64_t *set, uint64_t fact)
{
    unsigned way = 0;
    while (way < CROSSING_WAYS && set[way])
        way++;
    if (way < CROSSING_WAYS)
        set[way] = fact;
    return way < CROSSING_WAYS;
}

/* A fact goes beside those of the neighbouring pages, which a walk wants next; if there is no room
 * there, to a set that its hash picks. */
static bool cross(uint64_t pc, uint64_t sp, uint64_t from, uint64_t address)
{
    if (from % PAGE_BYTES || address - sp >= CROSSING_BYTES_MAX)
        return false;
    uint64_t hash =
        hash_word(hash_word(pc, 0) + hash_word(sp, 1), address ^ (address - from) << 46);
    uint64_t fact = hash | 1;
    uint32_t doublings = atomic_load_explicit(&crossing_doublings, memory_order_relaxed);
    uint32_t sets = CROSSING_SETS_MIN << doublings;
    _Atomic uint64_t *beside = crossings[from / PAGE_BYTES / CROSSING_WAYS % CROSSING_SETS_MAX];
    _Atomic uint64_t *picked = crossings[hash & (sets - 1)];
    if (likely(set_has(beside, fact)) || set_has(picked, fact))
        return true;
    for (uint64_t page = from; page < address + 8; page += PAGE_BYTES)
        if (!usp_checked_probe(page))
            return false;
    if (belongs_to_frame(pc, address) && !set_take_free(beside, fact) &&
        !set_take_free(picked, fact)) {
        picked[(hash >> 32) % CROSSING_WAYS] = fact;
        if (++crossings_lost % (sets / 16) == 0 && sets < CROSSING_SETS_MAX)
            atomic_compare_exchange_strong(&crossing_doublings, &doublings, doublings + 1);
    }
    return true;
}

bool usp_stack_reach(uint64_t pc, uint64_t sp, uint64_t last_slot, uint64_t slot)
{
    return cross(pc, sp, last_slot + 8, slot);
}

/* Tries to make the window hold `address`. */
static bool move_window(struct walk *walk, uint64_t address)
{
    struct stack_window *window = &walk->window;
    const struct own_stack *own = &usp_own_stack;
    bool is_in_frame = address + HOST->red_zone - walk->sp < CROSSING_BYTES_MAX;
    if (stack_is_own(address) || (is_in_frame && usp_stack_adopt(MIN(address, walk->sp)))) {
        *window = (struct stack_window){own->low, own->top, 0};
        return window_holds(window, address);
    }
    if (!is_in_frame)
        return false;

    /* After a signal on this same stack, the frame starts a little above the window. */
    bool is_anchored = walk->sp >= window->start && walk->sp < window->end + SIGNAL_FRAME_MAX;
    if (is_anchored && address >= window->end - 8 &&
        cross(walk->pc, walk->sp, window->end, address)) {
        window->end = page_up(address + 8);
        return true;
    }
    /* A frame on another stack may be stale, and nothing vouches for it. */
    if (walk->sp < window->start || walk->sp > window->end) {
        if (page_down(address) != page_down(walk->sp) || !usp_checked_probe(address))
            return false;
        *window = (struct stack_window){page_down(address), page_down(address) + PAGE_BYTES, 0};
    }
    return window_holds(window, address);
}

enum unspool_end usp_stack_read(struct walk *walk, uint64_t address, uint64_t *word)
{
    if (address >= INT64_MAX || !move_window(walk, address))
        return usp_checked_copy(word, address, sizeof *word) == sizeof *word
                   ? END_NONE
                   : UNSPOOL_END_UNREADABLE;
    /* Any other window was probed with the thread's present rights. */
    uint64_t rights = stack_is_own(address) ? stack_open_keys() : 0;
    *word = peek(address);
    keys_close(rights);
    /* A cursor outlives the open keys, so it must come here for each word. */
    if (rights)
        walk->window = (struct stack_window){0};
    return END_NONE;
}

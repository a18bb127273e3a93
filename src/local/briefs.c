/* A brief that is stored just as the state changes must not land after the table was emptied. So a
 * writer first claims its place, then looks at the state, and only then exchanges its claim for the
 * brief. The claim and that look are sequentially consistent, as are the change and the fence
 * before the emptying: either the writer sees the new state, or the emptying takes its claim away.
 */
#include "local/briefs.h"

#include "common/cold.h"
#include "common/signals.h"
#include "local/prepared.h"
#include "local/shapes.h"

/* The far table grows when it is three sixteenths full, as each collision costs a mispredicted
 * branch; or half full, once it misses the processor's caches anyway. Outgrown ones stay mapped for
 * walks that still read them. The first is small and initialised, so that it shares a page that the
 * loader has touched already. */
enum { FIRST_BITS = 7, SPARSE_BITS = 17, LAST_BITS = 21 };

static _Alignas(64) _Atomic brief_t first_far[1 << FIRST_BITS] = {1};
struct briefs usp_briefs = {.far = (uintptr_t)first_far + FIRST_BITS};
THREAD_LOCAL struct thread_briefs usp_thread_briefs;

/* A mapping costs a sample as much as five others, so the small sizes are passed over. */
static unsigned next_bits(unsigned bits)
{
    return bits < 10 ? 10 : bits < 14 ? bits + 2 : bits + 1;
}

/* Word by word, as others may be reading them. */
static void empty(_Atomic brief_t *briefs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (atomic_load_explicit(&briefs[i], memory_order_relaxed))
            atomic_store_explicit(&briefs[i], 0, memory_order_relaxed);
}

/* Each state is noted only after its work, so work that is cut short is done again. */
NOINLINE void usp_briefs_catch_up(uint64_t state)
{
    struct thread_briefs *thread = &usp_thread_briefs;
    atomic_thread_fence(memory_order_seq_cst);
    if (usp_briefs.emptied_for != state) {
        uintptr_t far = usp_briefs.far;
        empty(far_briefs(far), far_count(far));
        usp_briefs.used = 0;
        usp_briefs.emptied_for = state;
    }
    if (thread->near)
        empty(thread->near, NEAR_BRIEFS);
    atomic_signal_fence(memory_order_seq_cst);
    thread->state = state;
}

/* A word for address 0, which counts as free. Writers' claims differ, or one whose own was emptied
 * out could take another's for it. Relaxed: only the number matters. */
static ALWAYS_INLINE brief_t new_claim(void)
{
    uint32_t serial = atomic_fetch_add_explicit(&usp_briefs.claims, 1, memory_order_relaxed);
    return serial % (RULE_CALLED - 1) + 1;
}

/* Returns whether the brief took a free place. It takes no other address's, so threads do not fight
 * over the lines. */
static ALWAYS_INLINE bool put_in(uintptr_t far, uint64_t state, brief_t brief)
{
    brief_t held, claim;
    _Atomic brief_t *place = far_place(far, brief >> BRIEF_ADDRESS_SHIFT, &held);
    bool is_free = !(held >> BRIEF_ADDRESS_SHIFT);
    if (!is_free && !brief_is_for(held, brief >> BRIEF_ADDRESS_SHIFT))
        return false;
    claim = new_claim();
    return atomic_compare_exchange_strong(place, &held, claim) && briefs_state() == state &&
           atomic_compare_exchange_strong(place, &claim, brief) && is_free;
}

/* The new table is filled only once it is published, as an emptying could not find it before. */
static NOINLINE void grow(uint64_t state, uintptr_t old)
{
    unsigned bits = next_bits(old & FAR_BITS_MASK);
    size_t bytes = sizeof(brief_t) << bits;
    usp_signals_hold();
    void *briefs = sys_map_filled(bytes);
    uintptr_t far = (uintptr_t)briefs + bits;
    if (briefs && atomic_compare_exchange_strong(&usp_briefs.far, &old, far)) {
        for (size_t i = 0; i < far_count(old); i++) {
            brief_t brief = atomic_load_explicit(&far_briefs(old)[i], memory_order_relaxed);
            if (brief >> BRIEF_ADDRESS_SHIFT)
                put_in(far, state, brief);
        }
    } else if (briefs) {
        sys_unmap(briefs, bytes);
    }
    usp_signals_release();
}

static MISS_PATH NOINLINE void put_far(const struct lookup *lookup, brief_t brief)
{
    uintptr_t far = usp_briefs.far;
    if (!put_in(far, lookup->state, brief))
        return;
    /* Only the writer that reaches the limit grows the table; if it fails, a later one tries. */
    size_t used = ++usp_briefs.used, step = far_count(far) / 16;
    size_t limit = (far_count(far) <= 1U << SPARSE_BITS ? 3 : 8) * step;
    if (unlikely(used >= limit && !(used & (step - 1))) && far_count(far) < 1U << LAST_BITS)
        grow(lookup->state, far);
}

/* Only a signal handler can come between, and it leaves the thread with another state. */
static ALWAYS_INLINE void put_near(const struct lookup *lookup, brief_t brief)
{
    struct thread_briefs *thread = &usp_thread_briefs;
    atomic_store_explicit(near_place(thread->near, brief >> BRIEF_ADDRESS_SHIFT), brief,
                          memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    if (unlikely(thread->state != lookup->state))
        thread->state = UINT64_MAX;
}

static NOINLINE bool lasts_if_watched(const struct lookup *lookup, shape_t shape)
{
    unsigned owner = shape_owner(shape);
    if (owner == OWNER_UNKEPT || owner == OWNER_CODE)
        return false;
    if (owner && owner != OWNER_JIT && !loader_is_counted()) {
        if (owner <= OWNER_MODULE_MAX && !usp_briefs.lacks_modules)
            usp_briefs.lacks_modules = true;
        return false;
    }
    /* A guess gives way to an FDE that is registered later. */
    uint64_t watches = (owner ? STATE_WATCHES_REMOVALS : 0) |
                       (shape & SHAPE_GUESSED ? STATE_WATCHES_ADDITIONS : 0);
    if (likely((lookup->state & watches) == watches))
        return true;
    usp_briefs.resets |= watches;
    return false;
}

/* Whether the state would change before the shape could go stale. */
static ALWAYS_INLINE bool lasts(const struct lookup *lookup, shape_t shape)
{
    return likely(!shape_owner(shape) && !(shape & SHAPE_GUESSED)) ||
           lasts_if_watched(lookup, shape);
}

/* A bit for each return address that got no brief. Relaxed: a lost one costs a miss. */
static HOT_DATA _Atomic uint64_t unbriefed;

static uint64_t unbriefed_bit(uint64_t pc)
{
    return 1ULL << pc / HOST_CODE_ALIGNMENT % 64;
}

/* Until the state first changes, briefs are never dropped. The shape cache then need not hold them
 * too, nor be asked for a new one. */
static bool is_new_brief(const struct lookup *lookup, uint64_t pc)
{
    brief_t held;
    far_place(usp_briefs.far, pc, &held);
    return !lookup->state && !(held >> BRIEF_ADDRESS_SHIFT) &&
           !(atomic_load_explicit(&unbriefed, memory_order_relaxed) & unbriefed_bit(pc));
}

static MISS_PATH NOINLINE shape_t find_shape(struct lookup *lookup, uint64_t pc, bool is_near)
{
    if (pc && lookup->last_pc == pc)
        return lookup->last_shape;
    /* A prepared shape lacks most saves, so it will do only as a brief. */
    shape_t shape;
    if (!usp_prepared_used || !usp_prepared_shape(pc, false, &shape) || !lasts(lookup, shape))
        shape = is_new_brief(lookup, pc) ? usp_shapes_learn_for_brief(pc)
                                         : usp_shapes_get(lookup->confirmed, pc, false);
    rule_t rule = 0;
    if (lasts(lookup, shape)) {
        shape = shape_owned_by(shape, 0);
        rule = brief_admits(pc) ? rule_of(shape) : 0;
    } else {
        shape = shape_owned_by(shape, OWNER_UNKEPT);
    }
    if (rule) {
        put_far(lookup, brief_make(pc, rule));
        if (is_near)
            put_near(lookup, brief_make(pc, rule));
    } else {
        if (!(atomic_load_explicit(&unbriefed, memory_order_relaxed) & unbriefed_bit(pc)))
            atomic_fetch_or_explicit(&unbriefed, unbriefed_bit(pc), memory_order_relaxed);
        lookup->last_pc = pc;
        lookup->last_shape = shape;
    }
    return shape;
}

SAMPLE_PATH shape_t usp_briefs_shape(struct lookup *lookup, uint64_t pc, bool is_near)
{
    shape_t shape;
    brief_t brief;
    /* The prepared rows have been prefetched, and the far table has not. */
    if (lookup->skips_far && is_near && usp_prepared_shape(pc, false, &shape) &&
        lasts(lookup, shape) && brief_admits(pc))
        brief = brief_make(pc, rule_of(shape));
    else
        brief = far_probe(atomic_load_explicit(&usp_briefs.far, memory_order_acquire), pc);
    if (unlikely(!pc || !brief_is_for(brief, pc)))
        return find_shape(lookup, pc, is_near);
    if (is_near)
        put_near(lookup, brief);
    return rule_shape((rule_t)brief);
}

bool usp_briefs_accepts(struct lookup *lookup, uint64_t caller)
{
    /* Samples leave prepared rules out of the far table, where the mark is kept. */
    if (usp_prepared_used && caller)
        usp_briefs_shape(lookup, caller, false);
    brief_t brief = far_probe(usp_briefs.far, caller);
    bool is_known = caller && brief_is_for(brief, caller);
    if (likely(is_known && brief & RULE_CALLED))
        return true;
    /* An address without a brief is left to the step, which would only ask the same again. */
    if (!is_known || !usp_shapes_is_plausible_caller(caller))
        return false;
    put_far(lookup, brief | RULE_CALLED);
    return true;
}

struct briefs_stats usp_briefs_stats(void)
{
    uintptr_t far = usp_briefs.far;
    struct briefs_stats stats = {.alone = briefs_state() ? 0 : usp_briefs.used,
                                 .capacity = (int64_t)far_count(far),
                                 .bytes = sizeof first_far};
    for (unsigned bits = FIRST_BITS; bits < (far & FAR_BITS_MASK); stats.growths++)
        stats.bytes += (int64_t)sizeof(brief_t) << (bits = next_bits(bits));
    return stats;
}

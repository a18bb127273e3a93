/* Nobody tells us of a dlclose, and other code may then be loaded at the same address, from the
 * same path and inode. So a shape from anything but a permanent module names an owner, which is
 * confirmed by content before the shape is used. */
#include "local/shapes.h"

#include "common/cold.h"
#include "common/hash.h"
#include "common/sys.h"
#include "jit/fdes.h"
#include "local/fde.h"
#include "local/host.h"
#include "local/loader_counts.h"
#include "local/module_slots.h"
#include "walk/brief.h"
#include "walk/resolve.h"

/* A digest has the FDE's offset in its module, in 4-byte units, above so many bits of hash. */
enum { DIGEST_HASH_BITS = 36 };

/* The first table is here, so that tracing works when mmap does not. */
static _Alignas(PAGE_BYTES) struct wordmap_slot first_table[1 << WORDMAP_MIN_BITS];
struct wordmap usp_local_cache = {.table = (uintptr_t)first_table + WORDMAP_MIN_BITS,
                                  .bytes = sizeof first_table};

/* A digest includes its shape, so it cannot vouch for one that another thread stored. */
static uint64_t fde_digest(const struct loaded *module, const struct dwarf_fde *fde, shape_t shape)
{
    uint64_t hash = hash_word(shape, fde->start);
    hash = hash_bytes(hash, fde->fde_record.data, fde->fde_record.size);
    hash = hash_bytes(hash, fde->cie_record.data, fde->cie_record.size);
    uint64_t place = (fde->fde_record.address - module->start) / 4;
    return place << DIGEST_HASH_BITS | hash >> (64 - DIGEST_HASH_BITS);
}

static bool fde_is_unchanged(uint64_t address, shape_t shape, uint64_t digest)
{
    struct loaded module;
    if (!usp_loader_find(address, &module))
        return false;
    uint64_t place = module.start + (digest >> DIGEST_HASH_BITS) * 4;
    struct dwarf_section section = {.bytes = usp_loaded_segment(&module, place, PF_R)};
    struct dwarf_fde fde;
    return usp_dwarf_fde_at(&section, place, &fde) && fde_digest(&module, &fde, shape) == digest;
}

/* The stretch of unregistered code that a guess has read. */
struct code_read {
    uint64_t start, end;
};

/* A digest of such code has its distance from the pc and its size, above so many bits of hash. */
enum { CODE_BYTES_MAX = 1024, CODE_HASH_BITS = 42 };

/* Of as much of the code as can be read; 0 if it is too long. Code that a frame is in is running,
 * or will be returned to, so nobody unmaps it. */
static uint64_t code_digest(uint64_t pc, struct code_read code, shape_t shape)
{
    uint64_t size = code.end - code.start, before = pc - code.start;
    if (size > CODE_BYTES_MAX || before > size)
        return 0;
    uint64_t hash = hash_word(usp_checked_hash_steady(code.start, size), shape_owned_by(shape, 0));
    return (before * 2 * CODE_BYTES_MAX + size) << CODE_HASH_BITS | hash >> (64 - CODE_HASH_BITS);
}

static bool code_is_unchanged(uint64_t pc, shape_t shape, uint64_t digest)
{
    uint64_t place = digest >> CODE_HASH_BITS, start = pc - place / (2 * CODE_BYTES_MAX);
    struct code_read code = {start, start + place % (2 * CODE_BYTES_MAX)};
    return code_digest(pc, code, shape) == digest;
}

/* Relaxed: a hash says all by itself, and leads to no other memory. */
static _Atomic uint64_t vouched[1024];

void usp_shapes_vouch(uint64_t fact)
{
    atomic_store_explicit(&vouched[fact % COUNT_OF(vouched)], fact, memory_order_relaxed);
}

bool usp_shapes_is_vouched(uint64_t fact)
{
    return atomic_load_explicit(&vouched[fact % COUNT_OF(vouched)], memory_order_relaxed) == fact;
}

/* A shape that was confirmed by an FDE, or as in no module, needs no second confirmation while the
 * loader and the registered FDEs stay as they were. */
static NOINLINE bool holds_in_this_state(uint64_t key, uint64_t address, shape_t shape)
{
    uint64_t state = loader_state(), digest;
    uint64_t fact =
        hash_word(hash_word(hash_word(hash_word(0, state), shape), key), usp_jit_changes.additions);
    if (usp_shapes_is_vouched(fact))
        return true;
    bool holds = shape_owner(shape) == OWNER_FDE
                     ? usp_wordmap_find(&usp_local_cache, key | CACHE_KEY_EXTRA, &digest) &&
                           fde_is_unchanged(address, shape, digest)
                     : usp_code_is_unknown(address);
    if (holds && loader_is_at_rest(state))
        usp_shapes_vouch(fact);
    return holds;
}

static NOINLINE bool still_holds(uint16_t *confirmed, uint64_t key, uint64_t address, shape_t shape)
{
    unsigned owner = shape_owner(shape);
    if (owner <= OWNER_MODULE_MAX) {
        uint16_t *seen = &confirmed[owner % OWNERS_REMEMBERED];
        if (*seen != owner && !usp_module_slots_is_owner(owner, usp_loader_base(address)))
            return false;
        *seen = owner;
        return true;
    }
    if (owner != OWNER_JIT && !holds_in_this_state(key, address, shape))
        return false;
    uint64_t digest;
    if (owner == OWNER_FDE || owner == OWNER_NOBODY)
        return true;
    if (!usp_wordmap_find(&usp_local_cache, key | CACHE_KEY_EXTRA, &digest))
        return false;
    return owner == OWNER_JIT ? usp_jit_is_current(digest ^ hash_word(0, shape))
                              : code_is_unchanged(key % CACHE_ADDRESS_LIMIT, shape, digest);
}

/* Caches the shape if it can be confirmed later, and returns it with its owner. */
static NOINLINE shape_t remember_with_owner(uint64_t generation, uint64_t key, shape_t shape,
                                            bool has_fde, const struct code_info *info,
                                            const struct code_source *source)
{
    const struct loaded *module = &source->module;
    unsigned owner;
    if (source->ticket) {
        shape = shape_owned_by(shape, OWNER_JIT);
        usp_wordmap_put(&usp_local_cache, generation, key | CACHE_KEY_EXTRA,
                        source->ticket ^ hash_word(0, shape));
    } else if ((owner = usp_module_slots_owner(module, OWNER_MODULE_MAX))) {
        shape = shape_owned_by(shape, owner);
    } else {
        shape = shape_owned_by(shape, OWNER_FDE);
        if (!has_fde)
            return shape;
        usp_wordmap_put(&usp_local_cache, generation, key | CACHE_KEY_EXTRA,
                        fde_digest(module, &info->fde, shape));
    }
    usp_wordmap_put(&usp_local_cache, generation, key, shape);
    return shape;
}

static shape_t find_shape(struct walk *walk, uint64_t pc, bool is_exact)
{
    (void)walk;
    uint16_t confirmed[OWNERS_REMEMBERED] = {0};
    return usp_shapes_get(confirmed, pc, is_exact);
}

/* A guess asks its walk about code alone, and changes nothing in it. */
static const struct walk_ops code_only = {.read_code = usp_code_read, .shape = find_shape};
static struct walk reader = {.arch = HOST, .ops = &code_only};

static size_t read_and_note(struct walk *walk, uint64_t address, void *buffer, size_t size)
{
    struct code_read *code = walk->arg;
    *code = (struct code_read){MIN(code->start, address), MAX(code->end, address + size)};
    return usp_code_read(walk, address, buffer, size);
}

/* Unregistered code may change unseen. A guess that it keeps a frame pointer at a return address
 * would fit its successor too; any other is kept with a digest of the code. */
static NOINLINE shape_t learn_unregistered(uint64_t generation, uint64_t pc, bool is_exact,
                                           const struct code_info *info)
{
    enum { LOWEST_MAPPING = 64 << 10 };
    static const struct walk_ops noting = {.read_code = read_and_note, .shape = find_shape};
    struct code_read code = {UINT64_MAX, 0};
    struct walk *walk = memcpy(WALK_CUT_AT(homes), &reader, offsetof(struct walk, homes));
    walk->ops = &noting;
    walk->arg = &code;
    shape_t shape = usp_resolve_described(walk, pc, is_exact, UNSPOOL_END_NO_INFO, info);
    uint64_t key = cache_key(pc, is_exact), digest;
    if (!cache_admits(pc))
        return shape_owned_by(shape, OWNER_UNKEPT);
    /* Small numbers are the commonest wild addresses, and Linux maps nothing there by default. */
    if ((pc < LOWEST_MAPPING && shape_is_bad_address(shape)) ||
        (!is_exact && (shape_kind(shape) == SHAPE_FP || shape_kind(shape) == SHAPE_SIGNAL))) {
        shape = shape_owned_by(shape, OWNER_NOBODY);
    } else if ((digest = code_digest(pc, code, shape))) {
        shape = shape_owned_by(shape, OWNER_CODE);
        usp_wordmap_put(&usp_local_cache, generation, key | CACHE_KEY_EXTRA, digest);
    } else {
        return shape_owned_by(shape, OWNER_UNKEPT);
    }
    usp_wordmap_put(&usp_local_cache, generation, key, shape);
    return shape;
}

bool usp_shapes_is_plausible_caller(uint64_t pc)
{
    return usp_walk_is_plausible_caller(&reader, pc);
}

static ALWAYS_INLINE bool needs_caching(shape_t shape, bool is_for_brief)
{
    return !is_for_brief || !rule_of(shape) || shape & SHAPE_GUESSED;
}

static DWARF_PATH NOINLINE shape_t resolve(uint64_t pc, bool is_exact, bool is_for_brief)
{
    for (;;) {
        uint64_t generation = wordmap_generation(&usp_local_cache), key = cache_key(pc, is_exact);
        struct code_info info;
        struct code_source source;
        enum unspool_end found = usp_code_describe(pc - !is_exact, &info, &source);
        if (unlikely(info.place == CODE_UNKNOWN))
            return learn_unregistered(generation, pc, is_exact, &info);
        shape_t shape = usp_resolve_described(&reader, pc, is_exact, found, &info);
        /* A record of a withdrawn FDE is never used, as its ticket is stale. */
        if (likely(cache_admits(pc) && !source.is_provisional)) {
            if (unlikely(info.place != CODE_MODULE || !source.module.is_permanent))
                shape = remember_with_owner(generation, key, shape, !found, &info, &source);
            else if (needs_caching(shape, is_for_brief))
                usp_wordmap_put(&usp_local_cache, generation, key, shape);
        } else {
            shape = shape_owned_by(shape, OWNER_UNKEPT);
        }
        if (likely(fde_release(info.hold)))
            return shape;
    }
}

static MISS_PATH NOINLINE shape_t learn(uint64_t pc, bool is_exact, bool is_for_brief)
{
    /* Not an atomic addition: threads would queue for it, and the figure is only a statistic. */
    uint64_t misses = atomic_load_explicit(&usp_local_cache.misses, memory_order_relaxed);
    atomic_store_explicit(&usp_local_cache.misses, misses + 1, memory_order_relaxed);
    uint64_t generation = wordmap_generation(&usp_local_cache);
    shape_t shape = usp_code_usual_shape(&reader, pc, is_exact);
    if (unlikely(shape_kind(shape) == SHAPE_GENERAL || !cache_admits(pc))) {
        if (is_exact)
            PREFETCH_PATH(dwarf);
        return resolve(pc, is_exact, is_for_brief);
    }
    if (needs_caching(shape, is_for_brief))
        usp_wordmap_put(&usp_local_cache, generation, cache_key(pc, is_exact), shape);
    return shape;
}

static NOINLINE bool is_registered(uint64_t address)
{
    struct dwarf_fde fde;
    uint64_t ticket;
    return usp_jit_find(address, &fde, &ticket);
}

/* A module's code that had no FDE may have been given one since, as generated code is. */
static bool is_superseded(shape_t shape, uint64_t address)
{
    bool lacked_fde =
        shape & SHAPE_GUESSED || (shape_kind(shape) == SHAPE_END && !shape_is_root(shape));
    return unlikely(lacked_fde) && shape_owner(shape) <= OWNER_MODULE_MAX && is_registered(address);
}

SAMPLE_PATH shape_t usp_shapes_get(uint16_t *confirmed, uint64_t pc, bool is_exact)
{
    uint64_t key = cache_key(pc, is_exact);
    shape_t shape;
    if (cache_admits(pc) && usp_wordmap_find(&usp_local_cache, key, &shape) &&
        (!shape_owner(shape) || still_holds(confirmed, key, pc - !is_exact, shape)) &&
        !is_superseded(shape, pc - !is_exact))
        return shape;
    /* An exact pc is a sample's first miss. */
    if (is_exact) {
        usp_code_prefetch(pc);
        PREFETCH_PATH(miss);
    }
    return learn(pc, is_exact, false);
}

MISS_PATH shape_t usp_shapes_learn_for_brief(uint64_t pc)
{
    return learn(pc, false, true);
}

/* A finding counts only if its words hash to its check, together with the loader's state. So one
 * that is stale, half written or written by two at once is just absent, and no order is needed. */
#include "local/linkmap_cache.h"

#include "common/hash.h"
#include "common/sys.h"
#include "local/linkmap.h"
#include "local/loader_counts.h"

enum { FINDINGS = 2048, HINTS = 4096 };
enum { START, END, BIAS, PHDRS, PATH, PHDR_COUNT, CHECK, FINDING_WORDS = 8 };

static _Alignas(64) _Atomic uint64_t findings[FINDINGS][FINDING_WORDS];
static _Atomic uint16_t hints[HINTS]; /* by page: the finding that last held it */
static _Atomic uint64_t written_for;  /* the state in which the count began */
static _Atomic uint32_t written;

static uint64_t check_of(const uint64_t words[CHECK], uint64_t state)
{
    return hash_bytes(state, words, CHECK * sizeof *words);
}

static ALWAYS_INLINE bool recall(size_t number, uint64_t state, uint64_t address,
                                 struct loaded *module)
{
    uint64_t words[CHECK + 1];
    for (size_t i = 0; i <= CHECK; i++) {
        words[i] = atomic_load_explicit(&findings[number][i], memory_order_relaxed);
        if (i == END && address - words[START] >= words[END] - words[START])
            return false;
    }
    *module = (struct loaded){.start = words[START],
                              .end = words[END],
                              .bias = words[BIAS],
                              .phdrs = (const Elf64_Phdr *)words[PHDRS],
                              .path = (const char *)words[PATH],
                              .phdr_count = words[PHDR_COUNT]};
    return words[CHECK] == check_of(words, state);
}

static void note(uint64_t state, const struct loaded *module)
{
    uint64_t words[] = {module->start,
                        module->end,
                        module->bias,
                        (uintptr_t)module->phdrs,
                        (uintptr_t)module->path,
                        module->phdr_count,
                        0};
    words[CHECK] = check_of(words, state);
    if (atomic_exchange(&written_for, state) != state)
        written = 0;
    _Atomic uint64_t *finding = findings[written++ % FINDINGS];
    for (size_t i = 0; i <= CHECK; i++)
        atomic_store_explicit(&finding[i], words[i], memory_order_relaxed);
}

bool usp_linkmap_cached(uint64_t address, struct loaded *module)
{
    uint64_t state = loader_state();
    if (!loader_is_at_rest(state))
        return usp_linkmap_find(address, module);

    _Atomic uint16_t *hint = &hints[address / PAGE_BYTES % HINTS];
    if (likely(recall(atomic_load_explicit(hint, memory_order_relaxed), state, address, module)))
        return module->phdrs;
    for (size_t i = 0, count = MIN(written, FINDINGS); i < count; i++) {
        if (recall(i, state, address, module)) {
            atomic_store_explicit(hint, i, memory_order_relaxed);
            return module->phdrs;
        }
    }
    bool is_found = usp_linkmap_find(address, module);
    /* Acquire: the walk's loads come before the second look at the state. */
    atomic_thread_fence(memory_order_acquire);
    if (loader_state() == state)
        note(state, module);
    return is_found;
}

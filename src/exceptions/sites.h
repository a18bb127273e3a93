/* A site is all that an exception needs of a code address: its shape, by CFI alone, and what its
 * function does when an exception passes. Like briefs, sites name no owner: they are dropped when
 * the state of the process's code changes.
 *
 * Each word of a site is a record of its own. Within a generation a word has only one value, so
 * words that different threads stored still fit together; a shape's duty is the exception, and
 * goes with any of them. */
#pragma once
#include "exceptions/abi.h"
#include "exceptions/lsda.h"
#include "local/briefs.h"

extern HIDDEN struct sites {
    _Atomic uint64_t state; /* for which the map was last cleared */
    struct wordmap map;
} usp_sites;

enum site_word {
    SITE_SHAPE,    /* with the duty in the place of its owner */
    SITE_PAD,      /* for DUTY_CLEANUP */
    SITE_FUNCTION, /* the offset in the function, the size of the arguments, and this flag: */
    SITE_LSDA,
    SITE_PERSONALITY,
};

/* Without it the last two words are 0, and are not stored. */
#define SITE_HAS_HANDLING (1ULL << 63)
enum { SITE_ARGS_SHIFT = 32 };

/* Who asks for a site. Words that it will not read are neither worked out nor stored. */
enum purpose {
    FOR_TRACE, /* the context's part and the shape */
    FOR_THROW, /* everything; but of a frame that it can skim, only the shape, duty and pad */
    FOR_FORCE, /* everything */
};

/* The part of a site that a context has no room for. An address with no FDE has the shape of
 * UNSPOOL_END_NO_INFO. */
struct site {
    shape_t shape;
    enum duty duty;
    uint64_t pad;
    personality_fn *personality;
};

/* The word's number also goes into bits that the hash looks at, so that a site shares a line. */
static ALWAYS_INLINE uint64_t site_key(uint64_t pc, bool is_exact, enum site_word word)
{
    return (pc ^ (uint64_t)word << 2) | ((uint64_t)word << 1 | is_exact) * CACHE_ADDRESS_LIMIT;
}

/* What is read through a view holds only if the view is still current afterwards. */
struct sites_view {
    uint64_t generation;
    struct wordmap_view slots;
};

static ALWAYS_INLINE struct sites_view sites_view(void)
{
    uint64_t generation = wordmap_generation(&usp_sites.map);
    return (struct sites_view){generation, wordmap_view(&usp_sites.map, generation)};
}

void usp_sites_catch_up(uint64_t state);

/* Starts an unwinding's use of the sites. Its frames are live, so their code cannot change. */
static ALWAYS_INLINE struct sites_view sites_begin(void)
{
    uint64_t state = briefs_state();
    if (unlikely(usp_sites.state != state))
        usp_sites_catch_up(state);
    return sites_view();
}

static ALWAYS_INLINE bool sites_view_is_current(const struct sites_view *view)
{
    return view->generation == wordmap_generation(&usp_sites.map);
}

static ALWAYS_INLINE bool site_read(const struct sites_view *view, uint64_t pc, bool is_exact,
                                    enum site_word word, uint64_t *value)
{
    return wordmap_probe(view->slots, site_key(pc, is_exact, word), value, WORDMAP_PROBES_MAX);
}

/* Finds a cached site, and fills in the context's part of it. */
static ALWAYS_INLINE bool site_recall(const struct sites_view *view, uint64_t pc, bool is_exact,
                                      enum purpose purpose, struct context *context,
                                      struct site *site)
{
    uint64_t shape, function, lsda = 0, personality = 0, pad = 0;
    if (unlikely(!cache_admits(pc) || !site_read(view, pc, is_exact, SITE_SHAPE, &shape) ||
                 !site_read(view, pc, is_exact, SITE_FUNCTION, &function)))
        return false;
    enum duty duty = DUTY_NONE;
    if (function & SITE_HAS_HANDLING) {
        duty = (enum duty)shape_owner(shape);
        if (unlikely(!site_read(view, pc, is_exact, SITE_LSDA, &lsda)))
            return false;
        if (purpose != FOR_TRACE &&
            unlikely(duty == DUTY_UNREAD ||
                     !site_read(view, pc, is_exact, SITE_PERSONALITY, &personality) ||
                     (duty == DUTY_CLEANUP && !site_read(view, pc, is_exact, SITE_PAD, &pad))))
            return false;
    }
    *site = (struct site){shape_owned_by(shape, 0), duty, pad, (personality_fn *)personality};
    context->lsda = lsda;
    context->text_base = context->data_base = 0;
    context->function = pc - (uint32_t)function;
    context->args_size = (function & ~SITE_HAS_HANDLING) >> SITE_ARGS_SHIFT;
    return sites_view_is_current(view);
}

/* As site_recall at the context's pc, and it reads the FDE if need be. */
void usp_site_find(struct context *context, enum purpose purpose, struct site *site);

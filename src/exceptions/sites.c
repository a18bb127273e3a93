#include "exceptions/sites.h"

#include "common/checkers.h"
#include "exceptions/describe.h"

/* The first table is here, so that throws are quick when mmap fails. */
static _Alignas(PAGE_BYTES) struct wordmap_slot first_table[1 << WORDMAP_MIN_BITS];
struct sites usp_sites = {.state = UINT64_MAX,
                          .map.table = (uintptr_t)first_table + WORDMAP_MIN_BITS};

void usp_sites_catch_up(uint64_t state)
{
    /* A write that changes nothing: a fresh page that is read first costs a second fault. */
    atomic_compare_exchange_strong(&first_table[0].key, &(uint64_t){0}, 0);
    usp_wordmap_clear(&usp_sites.map);
    usp_sites.state = state;
}

/* It is only asked about code, and nothing in it changes. */
static struct walk reader = {.arch = HOST, .ops = &usp_exceptions_ops};

/* The kernel and makecontext plant return addresses that need have no FDE. Their code is known byte
 * for byte, so these two shapes are no guesses. */
static NOINLINE bool find_planted(uint64_t pc, bool is_exact, shape_t *shape)
{
    shape_t found = usp_exceptions_traced_shape(pc, is_exact);
    if (shape_kind(found) == SHAPE_SIGNAL)
        *shape = shape_make(SHAPE_SIGNAL, 0);
    else if (shape_is_root(found))
        *shape = shape_end(UNSPOOL_END_NO_INFO);
    else
        return false;
    return true;
}

static uint64_t follow(uint64_t pointer, bool is_indirect)
{
    return is_indirect ? peek(pointer) : pointer;
}

static void read_fde(const struct dwarf_fde *fde, struct context *context, struct site *site)
{
    bool is_exact = context_is_exact(context);
    struct dwarf_row row;
    if (!usp_dwarf_row(fde, context->pc - !is_exact, &row)) {
        site->shape = shape_end(UNSPOOL_END_BAD_INFO);
        return;
    }
    site->shape = HOST->reduce(&row, context->pc, is_exact);
    /* Rules that lead nowhere fail only at the step. LuaJIT registers an FDE that has none, just to
     * have its personality routine called. */
    if (shape_kind(site->shape) == SHAPE_END && !shape_is_root(site->shape))
        site->shape = shape_make(SHAPE_GENERAL, 0);
    site->personality = (personality_fn *)fde->personality;
    context->lsda = fde->lsda;
    context->text_base = fde->bases.text;
    context->data_base = fde->bases.data;
    context->function = fde->start;
    context->args_size = row.args_size;
}

/* Returns whether the address has an FDE, or needs none. */
static bool read_site(struct context *context, struct site *site, struct code_info *info,
                      struct code_source *source)
{
    uint64_t pc = context->pc;
    bool is_exact = context_is_exact(context);
    enum unspool_end end = usp_exceptions_describe(pc - !is_exact, info, source);
    bool may_be_planted = end == UNSPOOL_END_NO_INFO || (!end && !is_exact && pc == info->fde.end &&
                                                         !usp_walk_follows_call(&reader, pc));
    site->shape = shape_end(end);
    if (unlikely(may_be_planted) && find_planted(pc, is_exact, &site->shape))
        return true;
    if (!end)
        read_fde(&info->fde, context, site);
    return !end;
}

static enum duty find_duty(const struct context *context, struct site *site)
{
    if (!usp_lsda_is_standard((uintptr_t)site->personality))
        return DUTY_ASK;
    uint64_t address = context->pc - !context_is_exact(context);
    enum duty duty = usp_lsda_duty(context->lsda, context->function, address, &site->pad);
    /* The quick way into a landing pad pops no arguments. */
    return duty == DUTY_CLEANUP && context->args_size ? DUTY_ASK : duty;
}

/* Whether the state will change before the site can go stale. */
static bool lasts(const struct code_info *info, const struct code_source *source)
{
    bool is_in_module = !source->ticket && info->place == CODE_MODULE;
    if (source->is_provisional)
        return false;
    if (is_in_module && source->module.is_permanent)
        return true;
    if (!source->ticket && !(is_in_module && loader_is_counted()))
        return false;
    briefs_watch_removals();
    return true;
}

static void remember(uint64_t generation, enum purpose purpose, const struct context *context,
                     const struct site *site)
{
    uint64_t offset = context->pc - context->function;
    if (!cache_admits(context->pc) || context->text_base || context->data_base ||
        offset > UINT32_MAX || context->args_size > INT32_MAX)
        return;
    bool has_handling = context->lsda || site->personality;
    const uint64_t words[] = {
        [SITE_SHAPE] = shape_owned_by(site->shape, site->duty),
        [SITE_PAD] = site->pad,
        [SITE_FUNCTION] =
            offset | context->args_size << SITE_ARGS_SHIFT | (has_handling ? SITE_HAS_HANDLING : 0),
        [SITE_LSDA] = context->lsda,
        [SITE_PERSONALITY] = (uintptr_t)site->personality,
    };
    bool is_skimmed = purpose == FOR_THROW && site->duty != DUTY_ASK &&
                      shape_is_plain(site->shape) &&
                      !shape_is_partial(site->shape, HOST_IS_LINKED) && !context_is_exact(context);
    enum site_word last = is_skimmed             ? SITE_PAD
                          : !has_handling        ? SITE_FUNCTION
                          : purpose == FOR_TRACE ? SITE_LSDA
                                                 : SITE_PERSONALITY;
    for (enum site_word word = SITE_SHAPE; word <= last; word++)
        if (word != SITE_PAD || site->duty == DUTY_CLEANUP)
            usp_wordmap_put(&usp_sites.map, generation,
                            site_key(context->pc, context_is_exact(context), word), words[word]);
}

static NOINLINE void learn(uint64_t generation, struct context *context, enum purpose purpose,
                           struct site *site)
{
    MUTE_SANITIZERS();
    struct code_info info;
    struct code_source source;
    bool is_described;
    do {
        *site = (struct site){.shape = shape_end(UNSPOOL_END_NO_INFO)};
        context->lsda = context->text_base = context->data_base = context->args_size = 0;
        context->function = context->pc;
        if (!context->pc)
            return;
        is_described = read_site(context, site, &info, &source);
    } while (unlikely(!fde_release(info.hold)));
    if (!is_described)
        return;

    if (context->lsda)
        context->lsda = follow(context->lsda, info.fde.lsda_is_indirect);
    if (site->personality)
        site->personality = (personality_fn *)follow((uintptr_t)site->personality,
                                                     info.fde.personality_is_indirect);
    if (site->personality)
        site->duty = purpose != FOR_TRACE ? find_duty(context, site) : DUTY_UNREAD;
    if (lasts(&info, &source))
        remember(generation, purpose, context, site);
}

void usp_site_find(struct context *context, enum purpose purpose, struct site *site)
{
    const struct sites_view view = sites_view();
    if (!site_recall(&view, context->pc, context_is_exact(context), purpose, context, site))
        learn(view.generation, context, purpose, site);
}

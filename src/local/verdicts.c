#include "local/verdicts.h"

#include "common/hash.h"
#include "local/shapes.h"

static uint64_t fact_of(const struct lookup *lookup, uint64_t pc, enum verdict verdict)
{
    return hash_word(hash_word(hash_word(0, pc), lookup->state), verdict);
}

void usp_verdicts_note(const struct stride *stride)
{
    /* A shape without an owner is one whose code lasts as long as the state. */
    if (stride->verdict && !shape_owner(usp_briefs_shape(stride->lookup, stride->judged, false)))
        usp_shapes_vouch(fact_of(stride->lookup, stride->judged, stride->verdict));
}

enum unspool_end usp_verdicts_recall(const struct stride *stride, const uint64_t *first)
{
    struct lookup *lookup = stride->lookup;
    shape_t shape = usp_briefs_shape(lookup, stride->pc, false);
    if (shape_is_bad_address(shape))
        return stride->next - first > 1 && stride->next[-2] != lookup->interrupted &&
                       usp_shapes_is_vouched(fact_of(lookup, stride->next[-2], VERDICT_SOUND))
                   ? UNSPOOL_END_BAD_ADDRESS
                   : END_NONE;
    if (!shape_is_plain(shape))
        return END_NONE;
    uint64_t slot = stride_slot(stride, shape);
    if (!stride_has_room(stride, slot) || peek(slot) & host_code_mask())
        return END_NONE;
    if (usp_shapes_is_vouched(fact_of(lookup, stride->pc, VERDICT_NULL_IS_ROOT)))
        return UNSPOOL_END_ROOT;
    return usp_shapes_is_vouched(fact_of(lookup, stride->pc, VERDICT_NULL_IS_DAMAGE))
               ? UNSPOOL_END_BAD_ADDRESS
               : END_NONE;
}

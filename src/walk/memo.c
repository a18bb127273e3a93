#include "walk/memo.h"

#include "walk/walk.h"

/* Untagged frames. The last entry is always tagged, so the loop needs no count. */
static ALWAYS_INLINE struct memo_place confirm_run(struct memo_entry *entry, uint64_t *next)
{
    for (;; entry += 4, next += 4) {
#pragma GCC unroll 4
        for (int i = 0; i < 4; i++) {
            uint64_t pc = peek(entry[i + 1].watch);
            if (unlikely(pc != entry[i + 1].code))
                return (struct memo_place){entry + i, next + i};
            next[i] = pc;
        }
    }
}

/* Each slot is loaded only after the frames before it were confirmed, so a real walk would load it
 * too. This is out of line, and calls nothing, so that it has the registers to itself. */
TRACE_PATH struct memo_place usp_memo_confirm(struct memo_entry *entry, uint64_t *next,
                                              const uint64_t *limit, const struct memo_entry *first,
                                              uint64_t fp_at, const uint16_t *confirmed)
{
    for (uint64_t tag = entry->code >> SHAPE_KIND_SHIFT;;) {
        if (tag & SHAPE_FP &&
            unlikely(peek(memo_fp_at(first, entry, fp_at)) + 16 != memo_sp(&entry[1])))
            break;
        if (!(entry[1].code >> SHAPE_KIND_SHIFT)) {
            struct memo_place place = confirm_run(entry, next);
            entry = place.entry;
            next = place.next;
        }
        uint64_t code = entry[1].code,
                 pc = code << (64 - SHAPE_KIND_SHIFT) >> (64 - SHAPE_KIND_SHIFT);
        if (unlikely(next == limit) || unlikely(peek(memo_sp(&entry[1]) - 8) != pc))
            break;
        *next++ = pc;
        entry++;
        tag = code >> SHAPE_KIND_SHIFT;
        if (tag > SHAPE_FP &&
            (!shape_is_plain(code) ||
             confirmed[shape_owner(code) % OWNERS_REMEMBERED] != shape_owner(code)))
            break;
    }
    return (struct memo_place){entry, next};
}

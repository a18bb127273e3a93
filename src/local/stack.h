/* Which of this process's stack memory may be loaded without a check. */
#pragma once
#include "common/keys.h"
#include "common/sys.h"
#include "walk/walk.h"

/* The part of the thread's own stack that is known to be readable. It lasts as long as the thread.
 * Any other stack is foreign: a signal stack or a coroutine's, which may be freed at any time. */
struct own_stack {
    uint64_t low, top;
    uint64_t floor; /* nothing below this belongs to it */
};

extern HIDDEN THREAD_LOCAL struct own_stack usp_own_stack;

/* The most that the kernel puts between a handler and the frame that it interrupted. */
enum { SIGNAL_FRAME_MAX = 16 << 10 };

/* Notes which thread is the first, and how memory may be probed and read. For a constructor. */
void usp_stack_prepare(void);

/* Tries to extend the known part down to `sp`, and says whether it now holds it. */
bool usp_stack_adopt(uint64_t sp);

/* The `read` of the local space. */
enum unspool_end usp_stack_read(struct walk *walk, uint64_t address, uint64_t *word);

/* The `reach` of a local stride. */
bool usp_stack_reach(uint64_t pc, uint64_t sp, uint64_t last_slot, uint64_t slot);

static ALWAYS_INLINE bool stack_is_own(uint64_t address)
{
    return address >= usp_own_stack.low && address < usp_own_stack.top;
}

/* As keys_open, if we run on a foreign stack: a key may then bar us from the thread's own. */
static ALWAYS_INLINE uint64_t stack_open_keys(void)
{
    return likely(stack_is_own((uintptr_t)__builtin_dwarf_cfa())) ? 0 : keys_open();
}

/* Memory tags can bar a thread from part of the very page that it runs on, even if sp has no tag:
 * a local may now lie where a return address was. This lifts their checks until the block ends. */
#if HOST_HAS_TAGS
static ALWAYS_INLINE void stack_check_tags(const uint64_t *rights)
{
    keys_close(*rights);
}

#define LIFT_TAG_CHECKS() \
    __attribute__((cleanup(stack_check_tags), unused)) const uint64_t tag_rights = keys_open()
#else
#define LIFT_TAG_CHECKS() ((void)0)
#endif

/* The window around a word of the stack that we are running on. */
static ALWAYS_INLINE struct stack_window stack_window_around(uint64_t live)
{
    const struct own_stack *own = &usp_own_stack;
    if (likely(stack_is_own(live)) ||
        (live >= own->floor && (live < own->top || !own->top) && usp_stack_adopt(live)))
        return (struct stack_window){own->low, own->top, 0};
    return (struct stack_window){page_down(live), page_down(live) + PAGE_BYTES, 0};
}

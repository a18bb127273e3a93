/* A handler asks about the thread's own stack while the thread is first finding its bounds. */
#include "local/stack.h"
#include "races.h"

static char foreign;
static bool is_wrong;

static void ask(void)
{
    char own;
    is_wrong |= usp_stack_adopt((uintptr_t)&foreign) || !usp_stack_adopt((uintptr_t)&own);
}

static bool adopting(void)
{
    usp_own_stack = (struct own_stack){0};
    INTERLEAVED(ask());
    ask();
    return !is_wrong;
}

int main(void)
{
    usp_stack_prepare();
    return !interleave("the first bounds, against a handler", adopting, ask);
}

/* A signal stack of our own for each thread. The program's stacks may have no room for a sample, or
 * even for the kernel's frame: a fiber's can be a few hundred bytes, and a signal stack 2 KiB.
 *
 * A thread has only one signal stack, so the kernel knows ours and we remember the program's. The
 * program is shown its own, and actions.c moves its handlers there. */
#include "common/sys.h"
#include "sampler.h"

#include <errno.h>

/* Far more than a sample needs, since some of the program's handlers stay here. */
enum { STACK_BYTES = 256 << 10 };

static int kernel_stack(const stack_t *stack, stack_t *old)
{
    return (int)sys_call(SYS_sigaltstack, (long)stack, (long)old, 0, 0, 0, 0);
}

/* Puts ours in the place of the one that the kernel has, and remembers that as the program's. */
static int take_over(void)
{
    stack_t former = {0};
    int error = kernel_stack(&self.own_stack, &former);

    former.ss_flags &= ~SS_ONSTACK;
    if (!error)
        self.program_stack = former;
    return error;
}

static void unmap_own(void)
{
    sys_unmap((char *)self.own_stack.ss_sp - host_page_bytes(), host_page_bytes() + STACK_BYTES);
    self.own_stack = (stack_t){0};
}

/* False after a system call that went around libc, as Go's do. */
static bool is_own_installed(void)
{
    stack_t installed = {0};

    return self.own_stack.ss_sp && !kernel_stack(NULL, &installed) &&
           installed.ss_sp == self.own_stack.ss_sp;
}

bool altstack_start(void)
{
    if (self.own_stack.ss_sp)
        return true; /* inherited by fork */

    char *guard = sys_map_with(host_page_bytes() + STACK_BYTES, MAP_NORESERVE | MAP_STACK);

    if (!guard)
        return false;
    sys_call(SYS_mprotect, (long)guard, host_page_bytes(), PROT_NONE, 0, 0, 0);
    self.own_stack = (stack_t){.ss_sp = guard + host_page_bytes(), .ss_size = STACK_BYTES};

    uint64_t mask = swap_mask(ALL_SIGNALS);

    if (take_over())
        unmap_own();
    swap_mask(mask);
    return self.own_stack.ss_sp;
}

void altstack_stop(void)
{
    uint64_t mask = swap_mask(ALL_SIGNALS);

    if (self.own_stack.ss_sp && (!is_own_installed() || !kernel_stack(&self.program_stack, NULL)))
        unmap_own();
    swap_mask(mask);
}

bool altstack_is_in_use(uint64_t sp)
{
    return !(self.program_stack.ss_flags & STACK_AUTODISARM) &&
           stack_holds(&self.program_stack, sp);
}

/* The kernel judges the new stack, by having it for a moment. */
static int replace(const stack_t *stack)
{
    uint64_t mask = swap_mask(ALL_SIGNALS);
    int error = kernel_stack(stack, NULL);

    /* A child of vfork shares our variables. It has no timer, and so needs no stack of ours. */
    if (!error && self.pid == sys_getpid())
        take_over();
    swap_mask(mask);
    return error;
}

INTERPOSED int sigaltstack(const stack_t *stack, stack_t *old)
{
    if (!is_own_installed())
        return NEXT(sigaltstack)(stack, old);

    stack_t former = self.program_stack;
    bool is_in_use = altstack_is_in_use((uint64_t)__builtin_frame_address(0));
    int error = !stack ? 0 : is_in_use ? -EPERM : replace(stack);

    if (error) {
        errno = -error;
        return -1;
    }
    former.ss_flags |= is_in_use ? SS_ONSTACK : 0;
    if (old)
        *old = former;
    return 0;
}

/* Code that changes stacks by hand, as coroutine libraries and growing runtimes do. No stack here
 * is damaged. */
#include "harm.h"

enum { STACK_BYTES = 16 * PAGE, ROUNDS = 10, STACKS = 4 };

/* Each calls next(shadow) with sp at `top`. The CFI of the first leads back to the old stack. That
 * of the second ignores the change, and so claims a caller just above the new one. */
typedef void switch_fn(struct shadow *shadow, void (*next)(struct shadow *), char *top);
switch_fn switch_linked, switch_unmarked;
__asm__(".pushsection .text\n"
#ifdef __x86_64__
        "switch_linked: .cfi_startproc; push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n"
        "mov %rsp, %rbp; .cfi_def_cfa_register %rbp\n"
        "mov %rdx, %rsp; call *%rsi; leave; .cfi_def_cfa %rsp, 8; ret; .cfi_endproc\n"
        "switch_unmarked: .cfi_startproc; push %rbx; .cfi_def_cfa_offset 16\n"
        "mov %rsp, %rbx; mov %rdx, %rsp; call *%rsi; mov %rbx, %rsp; pop %rbx; ret; .cfi_endproc\n"
#else
        "switch_linked: .cfi_startproc; stp x29, x30, [sp, #-16]!; mov x29, sp\n"
        ".cfi_def_cfa x29, 16; .cfi_offset x29, -16; .cfi_offset x30, -8\n"
        "mov sp, x2; blr x1; mov sp, x29; ldp x29, x30, [sp], #16; ret; .cfi_endproc\n"
        "switch_unmarked: .cfi_startproc; stp x19, x30, [sp, #-16]!\n"
        ".cfi_def_cfa_offset 16; .cfi_offset x30, -8\n"
        "mov x19, sp; mov sp, x2; blr x1; mov sp, x19; ldp x19, x30, [sp], #16; ret; .cfi_endproc\n"
#endif
        ".popsection");

static int entry;
static char *region;

static FRAME void trace_often(struct shadow *shadow)
{
    SHADOW_ENTER(shadow);
    for (volatile int round = 0; round < ROUNDS; round++)
        must(traces_right(entry, shadow));
}

/* Whatever is mapped above a stack may go while that stack is in use. */
static void outlive_neighbour(int filling)
{
    const uintptr_t fillings[] = {0, 0x21002, (uintptr_t)&region, UINTPTR_MAX};
    char *top = region + STACK_BYTES;
    for (int i = 0; i < PAGE / 8; i++)
        ((uintptr_t *)top)[i] = fillings[filling];
    for (volatile int life = 0; life < 2; life++) {
        struct shadow shadow = {0};
        switch_unmarked(&shadow, trace_often, top);
        must(mprotect(top, PAGE, PROT_NONE) == 0);
    }
}

static int route; /* the stacks still to be visited, as digits from 1 */

static FRAME void move_on(struct shadow *shadow)
{
    SHADOW_ENTER(shadow);
    SHADOW_ALLOW_GAP(shadow);
    int stack = route % 10;
    route /= 10;
    switch_linked(shadow, route ? move_on : trace_often, region + (size_t)stack * STACK_BYTES);
}

/* Takes the stacks in the order with that number. */
static void visit_stacks(int order)
{
    int stacks[STACKS] = {1, 2, 3, 4};
    for (int left = STACKS; left; order /= left--) {
        route = route * 10 + stacks[order % left];
        stacks[order % left] = stacks[left - 1];
    }
    struct shadow shadow = {0};
    move_on(&shadow);
}

int main(void)
{
    static const struct {
        const char *name;
        void (*play)(int variant);
        int variants;
    } scenes[] = {
        {"an unmarked root below memory that is freed", outlive_neighbour, 4},
        {"linked stacks in any order", visit_stacks, 4 * 3 * 2},
    };
    region = map_bytes((size_t)STACKS * STACK_BYTES, MAP_PRIVATE);
    int status = 0;
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++) {
        for (int trial = 0; trial < scenes[i].variants * ENTRY_COUNT; trial++) {
            entry = trial % ENTRY_COUNT;
            pid_t child = fork_watched();
            if (!child) {
                scenes[i].play(trial / ENTRY_COUNT);
                _exit(0);
            }
            const char *fate = wait_for(child);
            if (fate)
                printf("%s (%d), %s: %s\n", scenes[i].name, trial / ENTRY_COUNT, entry_name(entry),
                       fate);
            status |= fate != NULL;
        }
    }
    return status;
}

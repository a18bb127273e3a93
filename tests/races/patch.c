/* A function's unwind table is patched and flushed while a trace learns the old one. No later trace
 * may use what that trace learned. */
#include "races.h"

enum { DEF_CFA_OFFSET = 0x0e, OLD_FRAME = 24, NEW_FRAME = 56 };

/* Calls next(shadow, its own return address) from a zeroed frame of that size. */
void resizable(struct shadow *shadow, landing_fn *next, long frame);
__asm__(".pushsection .text\n"
        "resizable: .cfi_startproc; mov %rsi, %rax; mov (%rsp), %rsi\n"
        "sub %rdx, %rsp; .cfi_def_cfa_offset 32; mov %rdx, %rcx; shr $3, %rcx\n"
        "1: movq $0, -8(%rsp, %rcx, 8); loop 1b\n"
        "mov %rdx, (%rsp); call *%rax; add (%rsp), %rsp; .cfi_def_cfa_offset 8\n"
        "ret; .cfi_endproc; .popsection");

const void *_Unwind_Find_FDE(const void *address, void *bases);

static uint8_t *cfa_offset;
static volatile long frame = OLD_FRAME;
static bool is_stepped, is_wrong;
static int earlier_traces;

static FRAME void land(struct shadow *shadow, uintptr_t return_address)
{
    SHADOW_SCOPE(outer, shadow, return_address);
    SHADOW_ENTER(shadow);
    INTERLEAVED_IF(is_stepped, is_wrong |= !traces_right(ENTRY_NATIVE, shadow) && !is_stepped);
}

static FRAME void call(void)
{
    static struct shadow shadow;
    SHADOW_ENTER(&shadow);
    resizable(&shadow, land, frame);
}

static void trace_elsewhere(void)
{
    void *ips[FRAMES_MAX];
    for (volatile int i = 0; i < 3; i++)
        unspool_backtrace(ips, FRAMES_MAX);
}

static bool scene(void)
{
    trace_elsewhere();
    for (volatile int i = -earlier_traces; i < 4; i++) {
        is_stepped = i == 0;
        call();
    }
    /* Its own memo is empty, so it reads the shared tables. */
    for (int i = 0; i < 2; i++)
        interleave_in_thread(call);
    return !is_wrong;
}

/* The other thread's traces leave nothing more for the flush to do. */
static void patch(void)
{
    frame = NEW_FRAME;
    *cfa_offset = NEW_FRAME + 8;
    unspool_flush();
    interleave_in_thread(trace_elsewhere);
}

int main(void)
{
    void *bases[3];
    const uint8_t *fde = _Unwind_Find_FDE((const void *)resizable, bases);
    must(fde);
    cfa_offset = memmem(fde + 17, 16, (const uint8_t[]){DEF_CFA_OFFSET, OLD_FRAME + 8}, 2);
    must(cfa_offset++);
    must(!mprotect((void *)((uintptr_t)cfa_offset & -PAGE), PAGE,
                   PROT_READ | PROT_WRITE | PROT_EXEC));
    interleaving.visits_max = 3;
    bool is_right = interleave("a first trace through it, against a patch", scene, patch);
    earlier_traces = 1;
    is_right &= interleave("a second trace through it, against a patch", scene, patch);
    return !is_right;
}

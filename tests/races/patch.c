/* A function's unwind table is patched and flushed while a trace learns the old one. No later trace
 * may use what that trace learned. */
#include "races.h"
#include "support/sites.h"

enum { DEF_CFA_OFFSET = 0x0e, OLD_FRAME = 24, NEW_FRAME = 56 };

/* Calls next(shadow, its own return address) from a frame of that size. The frame is full of that
 * address, so that a stale rule gives a false caller, not a reason to look again. */
void resizable(struct shadow *shadow, landing_fn *next, long frame);
__asm__(".pushsection .text\n"
        "resizable: .cfi_startproc; mov %rsi, %rax; mov (%rsp), %rsi\n"
        "sub %rdx, %rsp; .cfi_def_cfa_offset 32; mov %rdx, %rcx; shr $3, %rcx\n"
        "1: movq %rsi, -8(%rsp, %rcx, 8); loop 1b\n"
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

static void resize(void)
{
    frame = NEW_FRAME;
    *cfa_offset = NEW_FRAME + 8;
}

/* The other thread's traces leave nothing more for the flush to do. */
static void patch(void)
{
    resize();
    unspool_flush();
    interleave_in_thread(trace_elsewhere);
}

/* The handler's traces renew the tables and the memo of the interrupted thread. */
static void patch_in_handler(void)
{
    resize();
    unspool_flush();
    trace_elsewhere();
}

/* From a flush on, the shape cache backs every brief. The patched frame is the first to miss. */
static bool scene_after_a_flush(void)
{
    static struct shadow unchecked;
    unspool_flush();
    for (volatile int i = 0; i < 4; i++)
        land(&unchecked, 0);
    is_wrong = false;
    return scene();
}

/* ---- A trace during the flush may be wrong, but must leave nothing stale behind ---- */

static bool is_prepared;

static void call_regardless(void)
{
    call();
    is_wrong = false;
}

static bool flushing(void)
{
    unspool_flush();
    must(!is_prepared || unspool_prepare() == 0);
    call();
    resize();
    INTERLEAVED(unspool_flush());
    call();
    return !is_wrong;
}

/* ---- The same while a table grows, which copies what was learned ---- */

DEFINE_SITES(many_sites, 260);

/* Of a run that nothing disturbs: the sites whose traces took memory, and the stray bytes. */
static struct survey {
    int growths, sites[8];
    long bytes;
    bool is_done;
} * survey;
static int stepped_site = -1;

static FRAME void at_site(void *count)
{
    void *ips[FRAMES_MAX];
    int site = count ? ++*(int *)count : 0;
    long before = survey->is_done ? 0 : data_bytes();
    if (count)
        INTERLEAVED_IF(site == stepped_site, unspool_backtrace(ips, FRAMES_MAX));
    else
        unspool_backtrace(ips, FRAMES_MAX);
    if (before && site && data_bytes() != before && survey->growths < (int)COUNT(survey->sites))
        survey->sites[survey->growths++] = site;
}

static void grow(void)
{
    many_sites(at_site, NULL);
}

/* Mapped, but in no table. */
static long stray_bytes(void)
{
    return data_bytes() - unspool_stat(UNSPOOL_STAT_BYTES);
}

static bool growing(void)
{
    int count = 0;
    trace_elsewhere();
    call();
    interleave_in_thread(trace_elsewhere);
    long before = stray_bytes();
    many_sites(at_site, &count);
    call();
    interleave_in_thread(call);
    if (!survey->is_done)
        survey->bytes = stray_bytes() - before;
    survey->is_done = true;
    return !is_wrong && stray_bytes() - before <= survey->bytes;
}

static bool grows_right(void)
{
    static const struct intruder intruders[] = {
        {"a patch", patch}, {"a growth", grow}, {"siglongjmp", interleave_jump}};
    survey = (struct survey *)map_bytes(PAGE, MAP_SHARED);
    interleaving.is_sparse = true;
    interleaving.visits_max = 4;
    bool is_right = true;
    /* The survey comes first and steps nothing. It has the same callers, as each takes a place. */
    for (volatile int i = -1; i < survey->growths; i++) {
        stepped_site = i < 0 ? -1 : survey->sites[i];
        is_right &= against_each(i < 0 ? "a growth's survey" : "a growth", growing, intruders,
                                 i < 0 ? 1 : COUNT(intruders)) ||
                    i < 0;
    }
    return is_right && (survey->growths > 1 || getenv("INTERLEAVE_ONLY"));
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
    interleaving.is_sparse = true;
    interleaving.visits_max = 8;
    bool is_right = interleave("a first trace through it, against a patch", scene, patch);
    interleaving.is_sparse = false;
    interleaving.visits_max = 1;
    is_right &= interleave("one after a flush, against a patch", scene_after_a_flush, patch);
    is_right &= interleave("one after a flush, against a handler's patch", scene_after_a_flush,
                           patch_in_handler);
    interleaving.visits_max = 3;
    earlier_traces = 1;
    is_right &= interleave("a second trace through it, against a patch", scene, patch);
    is_right &= interleave("a second trace, against a handler's patch", scene, patch_in_handler);
    is_right &= interleave("a flush, against a trace", flushing, call_regardless);
    is_prepared = true;
    is_right &=
        interleave("a flush of prepared tables, against a trace", flushing, call_regardless);
    return !(grows_right() && is_right);
}

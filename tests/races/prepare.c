/* Tables are prepared, dropped and prepared again while traces use them. */
#include "races.h"

const void *_Unwind_Find_FDE(const void *address, void *bases);

static through_fn *through;
static void *library;
static bool is_stepped, is_wrong;

static FRAME void land(struct shadow *shadow, uintptr_t return_address)
{
    SHADOW_SCOPE(outer, shadow, return_address);
    SHADOW_ENTER(shadow);
    bool steps = is_stepped;
    is_stepped = false;
    INTERLEAVED_IF(steps, is_wrong |= !traces_right(ENTRY_NATIVE, shadow));
}

static FRAME void trace(void)
{
    struct shadow shadow;
    shadow.depth = 0;
    SHADOW_ENTER(&shadow);
    through(&shadow, land);
}

static void prepare_afresh(void)
{
    unspool_flush();
    must(unspool_prepare() == 0);
}

static void prepare_in_thread(void)
{
    interleave_in_thread(prepare_afresh);
}

static bool tracing(void)
{
    through = load_plugin("./plugin.so", &library);
    trace();
    prepare_afresh();
    is_stepped = true;
    trace();
    trace();
    return !is_wrong;
}

static FRAME void land_plainly(struct shadow *shadow, uintptr_t return_address)
{
    SHADOW_SCOPE(outer, shadow, return_address);
    SHADOW_ENTER(shadow);
    is_wrong |= !traces_right(ENTRY_NATIVE, shadow);
}

static FRAME void trace_plainly(void)
{
    struct shadow shadow;
    shadow.depth = 0;
    SHADOW_ENTER(&shadow);
    through(&shadow, land_plainly);
}

/* The other plugin has the same address and another frame, and its table takes the first's place.
 */
static bool preparing(void)
{
    through_fn *first = through = load_plugin("./plugin.so", &library);
    must(unspool_prepare() == 0);
    trace_plainly();
    dlclose(library);
    through = load_plugin("./other.so", &library);
    must(through == first);
    INTERLEAVED(must(unspool_prepare() == 0));
    trace_plainly();
    return !is_wrong;
}

static uint8_t *cfa_offset;

static void mend_and_flush(void)
{
    *cfa_offset += sizeof(uint64_t);
    unspool_flush();
}

/* The plugin's CFI is wrong until it is mended. */
static bool preparing_patched(void)
{
    void *bases[3];
    must(unspool_prepare() == 0);
    through = load_plugin("./plugin.so", &library);
    const uint8_t *fde = _Unwind_Find_FDE((const void *)through, bases);
    must(fde && (cfa_offset = memmem(fde + 17, 16, "\x0e\x90\x02", 3))); /* CFA = rsp + 272 */
    must(!mprotect((void *)((uintptr_t)++cfa_offset & -PAGE), PAGE, PROT_READ | PROT_WRITE));
    *cfa_offset -= sizeof(uint64_t);
    INTERLEAVED(must(unspool_prepare() == 0));
    if (!interleaving.was_intruded)
        mend_and_flush();
    /* The first trace only starts the watch that a plugin's table needs. */
    for (volatile int i = 0; i < 2; i++)
        trace_plainly();
    return !is_wrong;
}

int main(void)
{
    bool is_right = interleave("a trace, against new tables", tracing, prepare_in_thread);
    interleaving.visits_max = 1;
    is_right &= interleave("new tables, against a trace", preparing, trace_plainly);
    interleaving.is_sparse = true;
    is_right &= interleave("new tables, against a patch", preparing_patched, mend_and_flush);
    return !is_right;
}

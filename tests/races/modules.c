/* What is kept of a plugin is evicted while it is in use, or is being loaded. ./debug.so has only
 * .debug_frame and no build-id, so a new file stamp makes a look-up of names evict its data. */
#include "races.h"

static through_fn *through;
static bool is_stepped, is_wrong;

static void name_it(void)
{
    char name[16];
    unw_word_t offset;
    is_wrong |= unw_get_proc_name_by_ip(unw_local_addr_space, (unw_word_t)through + 1, name,
                                        sizeof name, &offset, NULL) ||
                strcmp(name, "through") != 0;
}

static FRAME void land(struct shadow *shadow, uintptr_t return_address)
{
    SHADOW_SCOPE(outer, shadow, return_address);
    SHADOW_ENTER(shadow);
    INTERLEAVED_IF(is_stepped, is_wrong |= !traces_right(ENTRY_BACKTRACE, shadow));
}

static FRAME void trace(void)
{
    struct shadow shadow;
    shadow.depth = 0;
    SHADOW_ENTER(&shadow);
    through(&shadow, land);
}

/* The loader's name for the plugin is relative, so in the other folder it leads to another file. */
static void touch(void)
{
    static bool is_inside;
    must(chdir((is_inside = !is_inside) ? "other" : "..") == 0);
}

/* The second look-up evicts what the first has loaded, if nobody holds it. Whatever is unmapped
 * then stays so. */
static void evict(void)
{
    name_it();
    touch();
    name_it();
}

static void load(void)
{
    void *library;
    through = load_plugin("./debug.so", &library);
}

/* The data is loaded and the shape is not, so the stepped trace reads the copy of .debug_frame. */
static bool tracing(void)
{
    load();
    trace();
    name_it();
    entry_flush(ENTRY_BACKTRACE);
    is_stepped = true;
    trace();
    is_stepped = false;
    trace();
    return !is_wrong;
}

/* The stepped look-up evicts the old names and loads the new. Nothing may be left held. */
static bool naming(void)
{
    load();
    name_it();
    touch();
    int descriptor = lowest_free_descriptor();
    long bytes = data_bytes();
    INTERLEAVED(name_it());
    evict();
    return !is_wrong && descriptor == lowest_free_descriptor() && !is_any_signal_blocked() &&
           data_bytes() == bytes;
}

static int note_line(void *unused, const struct unspool_source *source)
{
    (void)unused;
    is_wrong |= !source->line;
    return 0;
}

static void find_line(void)
{
    is_wrong |= unspool_lookup((const char *)through + 1, note_line, NULL) < 1;
}

/* A jump from either side of the call would lose the memory. */
static void check_hold(void)
{
    const greg_t *regs = interleaving.interrupted->uc_mcontext.gregs;
    if (!memcmp((const void *)regs[REG_RIP], "\x0f\x05", 2) && regs[REG_RAX] == SYS_mmap)
        is_wrong |= !sigismember(&interleaving.interrupted->uc_sigmask, SIGALRM);
}

/* The program started with this library, so no pin holds signals back. */
static bool finding_a_line(void)
{
    void *library;
    through = load_plugin("./linked.so", &library);
    name_it();
    INTERLEAVED(find_line());
    return !is_wrong;
}

int main(void)
{
    static const struct intruder intruders[] = {{"an eviction", evict},
                                                {"siglongjmp", interleave_jump}};
    interleaving.visits_max = 1;
    bool is_right = against_each("loading names", naming, intruders, 2);
    interleaving.visits_max = 2;
    is_right &= against_each("a trace through .debug_frame", tracing, intruders, 1);
    interleaving.is_sparse = true;
    is_right &= interleave("loading lines, with signals held", finding_a_line, check_hold);
    return !is_right;
}

/* The oracle of tests/exact/oracle.h, on aarch64. There is no trap flag, so a handler plants a
 * breakpoint on each instruction that can come next. It keeps a ledger of the calls that the
 * processor makes, and compares every kind of trace with that.
 *
 * Usage: oracle WORK...   PREPARED=1 calls unspool_prepare; LIBGCC=1 counts libgcc's faults too;
 * STEPS=N lets a work run free after so many, as one that the clock outruns would never end. */
#include <limits.h>
#include <link.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "exact/oracle.h"
#include "support/entry.h"
#include "support/host.h"
#include "support/libgcc.h"

enum { DEPTH_MAX = 128, PLANTS_MAX = 20, REPORTS_MAX = 12, SAVED = 11, VECTORS = 8 };

#define BREAKPOINT 0xd4200000U

/* Linked after the work, and in pages of its own: an emulator translates a page anew at each write.
 */
__asm__(".pushsection .text; .balign 4096; .popsection");

/* What a call must leave as it is. */
static struct call {
    uint64_t return_address, sp, saved[SAVED], vectors[VECTORS];
} calls[DEPTH_MAX];
static int depth, outer_count;
static void *outer[DEPTH_MAX]; /* the callers of `observe` */

static struct {
    uint32_t *place, word;
} plants[PLANTS_MAX];
static int plant_count;

static struct {
    long steps, guessed, wrong, libgcc_wrong;
    struct {
        uint64_t pc;
        const char *kind;
    } reports[REPORTS_MAX];
} tally;

static unspool_space *space;
static sigjmp_buf escape;
static bool asks_libgcc;
static long steps_max = LONG_MAX;
static uint64_t vector_words;
extern void *__libc_stack_end;

/* ---- Judging ---- */

static bool is_true(void *const *ips, int count, uint64_t pc)
{
    bool is_right = count == 1 + depth + outer_count && (uint64_t)ips[0] == pc;
    for (int i = 0; is_right && i < depth; i++)
        is_right = (uint64_t)ips[depth - i] == calls[i].return_address;
    return is_right && !memcmp(ips + 1 + depth, outer, outer_count * sizeof *outer);
}

/* For a trace from the handler. */
static bool ends_true(void *const *ips, int count, uint64_t pc)
{
    int extra = count - 1 - depth - outer_count;
    return extra >= 2 && extra <= 4 && is_true(ips + extra, count - extra, pc);
}

/* A guess may lose a register, which then reads as 0, and may not know sp. */
static bool has_registers(unw_cursor_t *cursor, const struct call *call, bool is_guessed)
{
    unw_word_t value, halves[2];
    unw_fpreg_t vector;
    bool is_right = !unw_get_reg(cursor, UNW_REG_SP, &value) && (value == call->sp || is_guessed);
    for (int i = 0; is_right && i < SAVED; i++)
        is_right = !unw_get_reg(cursor, UNW_AARCH64_X19 + i, &value) &&
                   (value == call->saved[i] || (is_guessed && !value));
    for (int i = 0; is_right && !is_guessed && i < VECTORS; i++)
        is_right = !unw_get_fpreg(cursor, UNW_AARCH64_V8 + i, &vector) &&
                   *(unw_word_t *)memcpy(halves, &vector, sizeof halves) == call->vectors[i];
    return is_right;
}

static const char *judge_cursor(ucontext_t *context, const uint8_t *flags)
{
    void *ips[2 * DEPTH_MAX];
    unw_cursor_t cursor;
    int status;
    bool is_guessed = false;
    unw_init_local2(&cursor, (unw_context_t *)context, UNW_INIT_SIGNAL_FRAME);
    unw_cursor_t copy = cursor;
    if (!is_true(ips, entry_walk(&copy, ips, 2 * DEPTH_MAX, &status), CONTEXT_PC(context)))
        return "unw_step";
    for (int i = depth; i--;) {
        is_guessed |= flags[depth - i] & UNSPOOL_FRAME_GUESSED;
        if (unw_step(&cursor) <= 0 || !has_registers(&cursor, &calls[i], is_guessed))
            return "a register";
    }
    return NULL;
}

static sigjmp_buf recovery;

static void recover(int number)
{
    siglongjmp(recovery, number);
}

/* Where the CFI is wrong, libgcc may fault. */
static FRAME bool is_libgcc_right(uint64_t pc)
{
    void *ips[2 * DEPTH_MAX];
    signal(SIGSEGV, recover);
    bool is_right =
        !sigsetjmp(recovery, 1) && ends_true(ips, libgcc_backtrace(ips, 2 * DEPTH_MAX), pc);
    signal(SIGSEGV, SIG_DFL);
    return is_right;
}

/* The kind of trace that is wrong, or null. */
static FRAME const char *judge(ucontext_t *context)
{
    void *ips[2 * DEPTH_MAX];
    uint8_t flags[2 * DEPTH_MAX];
    enum unspool_end end;
    uint64_t pc = CONTEXT_PC(context);
    if (asks_libgcc)
        tally.libgcc_wrong += !is_libgcc_right(pc);

    int count = unspool_trace(context, 0, ips, flags, 2 * DEPTH_MAX, &end);
    tally.guessed += memchr(flags, UNSPOOL_FRAME_GUESSED, count) != NULL;
    if (end != UNSPOOL_END_ROOT || !is_true(ips, count, pc))
        return "unspool_trace";
    if (!ends_true(ips, unspool_backtrace(ips, 2 * DEPTH_MAX), pc))
        return "unspool_backtrace";

    struct unspool_state state = state_of(context);
    state.regs[UNSPOOL_AARCH64_VG] = vector_words;
    state.known |= (uint64_t)(vector_words != 0) << UNSPOOL_AARCH64_VG;
    state.stack = (void *)(state.stack_address = CONTEXT_SP(context));
    state.stack_size = (uint64_t)__libc_stack_end - state.stack_address;
    count = unspool_space_unwind_state(space, &state, (uint64_t *)ips, NULL, 2 * DEPTH_MAX, &end);
    if (end != UNSPOOL_END_ROOT || !is_true(ips, count, pc))
        return "a snapshot";
    return judge_cursor(context, flags);
}

/* ---- Stepping ---- */

static void put(uint32_t *place, uint32_t word)
{
    *place = word;
    __builtin___clear_cache((char *)place, (char *)(place + 1));
}

static uint64_t stripped(uint64_t address)
{
    __asm__("mov x30, %0; hint #7; mov %0, x30" : "+r"(address) : : "x30");
    return address;
}

/* Null unless it is a branch by a distance. */
static uint32_t *branch_target(uint32_t *at)
{
    if ((*at & 0x7c000000) == 0x14000000)
        return at + ((int32_t)(*at << 6) >> 6);
    if ((*at & 0x7e000000) == 0x34000000 || *at >> 24 == 0x54)
        return at + ((int32_t)(*at << 8) >> 13);
    return (*at & 0x7e000000) == 0x36000000 ? at + ((int32_t)(*at << 13) >> 18) : NULL;
}

/* Notes what the instruction does to the ledger, and lists those that can come after it. */
static int find_next(const ucontext_t *context, uint32_t **next)
{
    const mcontext_t *now = &context->uc_mcontext;
    uint32_t *at = (uint32_t *)now->pc, word = *at;
    int count = 0;
    /* A trap between an exclusive load and its store would make that fail for ever. */
    if ((word & 0x3fc00000) == 0x08400000) {
        for (; (*at & 0x3fc00000) != 0x08000000 && count < PLANTS_MAX - 1; at++)
            if (branch_target(at))
                next[count++] = branch_target(at);
        next[count++] = at + 1;
        return count;
    }

    bool is_indirect = (word & 0xfe9f0000) == 0xd61f0000;
    unsigned reg = word >> 5 & 31, kind = word >> 21 & 3;
    if (is_indirect)
        next[count++] = (uint32_t *)stripped(now->regs[reg == 31 ? 30 : reg]);
    else if (branch_target(at))
        next[count++] = branch_target(at);
    if (!is_indirect && (word & 0x7c000000) != 0x14000000 && (!count || next[0] != at + 1))
        next[count++] = at + 1;

    if (is_indirect ? kind == 1 : word >> 26 == 0x25) {
        struct call *call = &calls[depth++];
        *call = (struct call){.return_address = now->pc + 4, .sp = now->sp};
        memcpy(call->saved, &now->regs[19], sizeof call->saved);
        for (size_t i = 0; i < VECTORS; i++)
            memcpy(&call->vectors[i], &now->__reserved[16 + 16 * (8 + i)], 8);
    } else if (is_indirect && kind == 2 && depth) {
        depth--;
    }
    return count;
}

static void make_writable(const uint32_t *place, bool forgets)
{
    static uint64_t done[64];
    uint64_t size = getauxval(AT_PAGESZ), page = (uint64_t)place & -size;
    if (forgets)
        memset(done, 0, sizeof done);
    if (done[page / size % 64] != page &&
        mprotect((void *)page, size, PROT_READ | PROT_WRITE | PROT_EXEC))
        abort();
    done[page / size % 64] = page;
}

static int add_module(struct dl_phdr_info *info, size_t size, void *arg)
{
    (void)size, (void)arg;
    for (const Elf64_Phdr *phdr = info->dlpi_phdr; phdr < info->dlpi_phdr + info->dlpi_phnum;
         phdr++) {
        uint64_t start = info->dlpi_addr + phdr->p_vaddr;
        if (phdr->p_type != PT_LOAD || !(phdr->p_flags & PF_X))
            continue;
        if (start == getauxval(AT_SYSINFO_EHDR))
            unspool_space_map_bytes(space, start, phdr->p_memsz, 0, "[vdso]", (void *)start,
                                    (phdr->p_memsz | 4095) + 1);
        else
            unspool_space_map_file(
                space, start, phdr->p_memsz, phdr->p_offset,
                *info->dlpi_name ? info->dlpi_name : (char *)getauxval(AT_EXECFN), NULL, 0);
    }
    return 0;
}

/* Nothing but `put` runs while breakpoints are in place, as the work may be in libc too. */
static void on_trap(int number, siginfo_t *info, void *arg)
{
    (void)number, (void)info;
    ucontext_t *context = arg;
    bool is_first = !plant_count;
    while (plant_count) {
        plant_count--;
        put(plants[plant_count].place, plants[plant_count].word);
    }
    if (is_first)
        CONTEXT_PC(context) += 4;
    uint32_t *at = (uint32_t *)CONTEXT_PC(context), *next[PLANTS_MAX];
    if ((!is_first && !depth) || at == (uint32_t *)oracle_escape || tally.steps == steps_max)
        return;

    const char *kind = judge(context);
    tally.steps++;
    if (kind && tally.wrong++ < REPORTS_MAX) {
        tally.reports[tally.wrong - 1].pc = (uint64_t)at;
        tally.reports[tally.wrong - 1].kind = kind;
    }
    int count = find_next(context, next);
    for (int i = 0; i < count; i++)
        make_writable(next[i], at[-1] == 0xd4000001); /* a system call may have changed the maps */
    for (; plant_count < count; plant_count++) {
        plants[plant_count].place = next[plant_count];
        plants[plant_count].word = *next[plant_count];
        put(next[plant_count], BREAKPOINT);
    }
}

void oracle_escape(void)
{
    siglongjmp(escape, 1);
}

static FRAME void observe(void (*run)(void))
{
    void *ips[DEPTH_MAX];
    outer_count = libgcc_backtrace(ips, DEPTH_MAX) - 1;
    memcpy(outer, ips + 1, outer_count * sizeof *outer);
    depth = 0;
    __asm__ volatile("brk #0; blr %0"
                     :
                     : "r"(run)
                     : "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11",
                       "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x30", "cc", "memory");
}

static bool run_work(const struct work *work)
{
    memset(&tally, 0, sizeof tally);
    if (work->warms_up)
        work->run();
    if (!sigsetjmp(escape, 1))
        observe(work->run);
    printf("%s: %ld instructions, %ld with a guess, %ld wrong", work->name, tally.steps,
           tally.guessed, tally.wrong);
    printf(asks_libgcc ? "; libgcc: %ld wrong\n" : "\n", tally.libgcc_wrong);
    for (long i = 0; i < tally.wrong && i < REPORTS_MAX; i++) {
        struct unspool_location at;
        unspool_space_locate(space, tally.reports[i].pc, &at, sizeof at);
        printf("  %s: %s+%#lx, at %#lx in %s\n", tally.reports[i].kind, at.symbol ? at.symbol : "?",
               at.symbol_offset, at.elf_address, at.module ? at.module : "?");
    }
    return tally.steps > 2 && !tally.wrong;
}

int main(int argc, char **argv)
{
    enum { SVE_GET_LENGTH = 51 };
    int length = prctl(SVE_GET_LENGTH, 0, 0, 0, 0), failures = argc < 2;
    vector_words = length < 0 ? 0 : (length & 0xffff) / 8;
    asks_libgcc = getenv("LIBGCC");
    const char *most = getenv("STEPS");
    if (most)
        steps_max = strtol(most, NULL, 10);
    if (unspool_space_new(&space) || (getenv("PREPARED") && unspool_prepare()))
        return 1;
    dl_iterate_phdr(add_module, NULL);
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO}, NULL);
    for (int i = 1; i < argc; i++) {
        const struct work *work = works;
        while (work->name && strcmp(work->name, argv[i]) != 0)
            work++;
        failures += !work->name || !run_work(work);
    }
    return failures != 0;
}

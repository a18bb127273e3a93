/* Usage: FIXTURE [WORK[:MISTAKES-ALLOWED]...]. Each trace must hold exactly the calls that are
 * open, with the right flags, end reason and callee-saved registers. Where it does not, libgcc's
 * unwinder is the judge: if that goes wrong at the same frame, by CFI that exists, then the CFI is
 * at fault. Such a trace is counted, and need only stop short of claiming the root. A
 * walk from another process must give the same as the local one, right or wrong. */
#include "oracle.h"

#include <dlfcn.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unwind.h>

#include "outside.h"
#include "support/entry.h"

enum { MAX_REPORTS = 12, HANDLER_FRAMES = 2 };

enum { MAX_STEPS = 50000 };

static const int saved_columns[SAVED] = {3, 6, 12, 13, 14, 15};

static struct ledger ledger;

static struct tally {
    long steps, guessed, mended, wrong, wrong_cfi, wrong_cfi_saves;
    uintptr_t first_wrong_cfi;
    struct report {
        const char *entry, *what;
        uintptr_t pc;
        int frame;
    } reports[MAX_REPORTS];
} tally;

static volatile bool is_stepping;
static uintptr_t work_start;
static jmp_buf work_exit;

static const struct call *frame_at(int frame)
{
    return ledger_frame(&ledger, frame);
}

#ifdef __GLIBC__

#include <execinfo.h>

#include "support/libgcc.h"

const void *_Unwind_Find_FDE(uintptr_t address, void *bases[3]);

static bool has_cfi(int frame)
{
    void *bases[3];
    return _Unwind_Find_FDE(frame_at(frame)->address - (frame > 0), bases);
}

static struct {
    int frame, wanted, saved;
    bool is_right;
    sigjmp_buf fault;
} judge;

static _Unwind_Reason_Code judge_frame(struct _Unwind_Context *context, void *unused)
{
    (void)unused;
    if (judge.frame < 0 && _Unwind_GetIP(context) != frame_at(0)->address)
        return _URC_NO_REASON;
    if (++judge.frame < judge.wanted)
        return _URC_NO_REASON;
    const struct call *truth = frame_at(judge.wanted);
    judge.is_right = _Unwind_GetIP(context) == truth->address &&
                     (!truth->sp || _Unwind_GetCFA(context) == truth->sp);
    for (int i = 0; i < judge.saved && truth->sp; i++)
        judge.is_right &= _Unwind_GetGR(context, saved_columns[i]) == truth->saved[i];
    return _URC_END_OF_STACK;
}

static void on_fault(int number)
{
    (void)number;
    siglongjmp(judge.fault, 1);
}

/* Whether libgcc, with CFI for every frame on the way, fails to reach that frame. */
static bool cfi_misleads(int frame, bool with_saves)
{
    for (int i = 0; i < frame && i <= ledger.depth; i++)
        if (!has_cfi(i))
            return false;
    if (frame < 1 || frame > ledger.depth)
        return false;
    judge.frame = -1;
    judge.wanted = frame;
    judge.saved = with_saves ? SAVED : 0;
    judge.is_right = false;
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault}, NULL);
    if (!sigsetjmp(judge.fault, 1))
        libgcc_unwind(judge_frame, NULL);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    return !judge.is_right;
}

static FRAME void note_outer_frames(uintptr_t main_return)
{
    (void)main_return;
    void *ips[MAX_FRAMES];
    /* This frame and observe's are left out. */
    for (int count = backtrace(ips, MAX_FRAMES); count > 2;)
        ledger.calls[ledger.depth++] = (struct call){.address = (uintptr_t)ips[--count]};
}

#else

/* musl has no other unwinder to ask. Its main returns to a function that _start's last
 * instruction called. */
static bool cfi_misleads(int frame, bool with_saves)
{
    (void)frame, (void)with_saves;
    return false;
}

static uintptr_t observe_return;

static void note_outer_frames(uintptr_t main_return)
{
    extern const unsigned char _start[];
    enum { START_BYTES = 22 };
    ledger.calls[ledger.depth++] = (struct call){.address = (uintptr_t)_start + START_BYTES};
    ledger.calls[ledger.depth++] = (struct call){.address = main_return};
    ledger.calls[ledger.depth++] = (struct call){.address = observe_return};
}

#endif

static void complain(const char *entry, const char *what, int frame)
{
    if (tally.wrong < MAX_REPORTS)
        tally.reports[tally.wrong] = (struct report){entry, what, frame_at(0)->address, frame};
    tally.wrong++;
}

static void check_flags(const uint8_t *flags)
{
    bool is_guessed = false, is_mended = false;
    for (int frame = 0; frame <= ledger.depth; frame++) {
        int expected = frame ? flags[frame] & UNSPOOL_FRAME_GUESSED : UNSPOOL_FRAME_EXACT;
#ifdef __GLIBC__
        if (frame)
            expected = has_cfi(frame - 1) ? 0 : UNSPOOL_FRAME_GUESSED;
        /* Only wrong CFI may be overruled. */
        if (frame && !expected && flags[frame] && cfi_misleads(frame, false)) {
            expected = UNSPOOL_FRAME_GUESSED;
            is_mended = true;
        }
#endif
        if (flags[frame] != expected)
            complain("unspool_trace", "wrong flags", frame);
        is_guessed |= flags[frame] & UNSPOOL_FRAME_GUESSED;
    }
    tally.guessed += is_guessed;
    tally.mended += is_mended;
}

/* Returns false if there is no right answer to hold the other entries to. */
static bool check_trace(const ucontext_t *context)
{
    struct whole_trace trace;
    trace.count = unspool_trace(context, 0, trace.ips, trace.flags, MAX_FRAMES, &trace.end);
    enum unspool_end end = trace.end;
    if (!outside_agrees(context->uc_mcontext.gregs, &trace))
        complain("unspool_space_unwind", "differs from the local trace", 0);
    int frame = ledger_compare(&ledger, trace.ips, trace.count, 0);
    if (frame < 0) {
        check_flags(trace.flags);
        if (end != UNSPOOL_END_ROOT)
            complain("unspool_trace", unspool_end_text(end), ledger.depth);
    } else if (cfi_misleads(frame, false)) {
        if (!tally.wrong_cfi++)
            tally.first_wrong_cfi = frame_at(frame - 1)->address;
        if (end == UNSPOOL_END_ROOT)
            complain("unspool_trace", "claims the root after wrong CFI", frame);
    } else {
        complain("unspool_trace", "wrong or missing frame", frame);
    }
    return frame < 0;
}

#ifndef NATIVE_ONLY
static void check_registers(ucontext_t *context)
{
    unw_cursor_t cursor;
    unw_init_local2(&cursor, context, UNW_INIT_SIGNAL_FRAME);
    for (int frame = 1; frame <= ledger.depth && frame_at(frame)->sp; frame++) {
        unw_word_t value;
        bool is_right = unw_step(&cursor) > 0 && !unw_get_reg(&cursor, UNW_REG_SP, &value) &&
                        value == frame_at(frame)->sp;
        for (int i = 0; i < SAVED && is_right; i++)
            is_right = !unw_get_reg(&cursor, saved_columns[i], &value) &&
                       value == frame_at(frame)->saved[i];
        if (is_right)
            continue;
        if (cfi_misleads(frame, true))
            tally.wrong_cfi_saves++;
        else
            complain("unw_get_reg", "wrong register", frame);
        return;
    }
}
#endif

static FRAME void on_trap(int number, siginfo_t *info, void *argument)
{
    (void)number, (void)info;
    ucontext_t *context = argument;
    greg_t *regs = context->uc_mcontext.gregs;
    /* The vDSO starts again at each timer tick, so on a slow machine it might never finish. */
    if (tally.steps == MAX_STEPS)
        is_stepping = false;
    regs[REG_EFL] = is_stepping ? regs[REG_EFL] | TRAP_FLAG : regs[REG_EFL] & ~TRAP_FLAG;
    ledger_follow(&ledger, regs);
    tally.steps++;

    /* A judge who always blamed the CFI would excuse every mistake. */
    if (frame_at(0)->address == work_start && cfi_misleads(1, true))
        complain("libgcc", "wrong at a function's first instruction", 1);

    bool has_answer = check_trace(context);
    for (int entry = 0; entry < ENTRY_COUNT; entry++) {
        void *ips[HANDLER_FRAMES + MAX_FRAMES];
        int count = entry_trace(entry, ips, HANDLER_FRAMES + MAX_FRAMES);
        int frame = ledger_compare(&ledger, ips + HANDLER_FRAMES, count - HANDLER_FRAMES, 0);
        /* At a return address unw_step sees wrong CFI only once it has shown the word. */
        if (entry == ENTRY_STEP && frame > 1 && HANDLER_FRAMES + frame < count &&
            cfi_misleads(frame, false)) {
            void **word = ips + HANDLER_FRAMES + frame;
            memmove(word, word + 1, (--count - HANDLER_FRAMES - frame) * sizeof *word);
            frame = ledger_compare(&ledger, ips + HANDLER_FRAMES, count - HANDLER_FRAMES, 0);
        }
        if (has_answer && frame >= 0)
            complain(entry_name(entry), "wrong or missing frame", frame);
    }
#ifndef NATIVE_ONLY
    if (has_answer)
        check_registers(context);
#endif
}

void oracle_escape(void)
{
    is_stepping = false;
    longjmp(work_exit, 1);
}

static FRAME void observe(const struct work *work, uintptr_t main_return)
{
#ifndef __GLIBC__
    observe_return = (uintptr_t)__builtin_return_address(0);
#endif
    ledger.depth = 0;
    ledger.last_sp = 0;
    work_start = (uintptr_t)work->run;
    note_outer_frames(main_return);
    if (setjmp(work_exit))
        return;
    is_stepping = true;
    __asm__ volatile("int3" ::: "memory");
    work->run();
    is_stepping = false;
}

static void print_place(uintptr_t pc)
{
    Dl_info place = {.dli_fname = "?"};
    dladdr((void *)pc, &place);
    printf("  %s+%#lx: ", place.dli_fname, pc - (uintptr_t)place.dli_fbase);
}

static void print_tally(const char *name)
{
    printf("%s: %ld instructions, %ld with a guess, %ld wrong; CFI is wrong about the caller at "
           "%ld, about a register at %ld; %ld mended\n",
           name, tally.steps, tally.guessed, tally.wrong, tally.wrong_cfi, tally.wrong_cfi_saves,
           tally.mended);
    for (long i = 0; i < tally.wrong && i < MAX_REPORTS; i++) {
        const struct report *report = &tally.reports[i];
        print_place(report->pc);
        printf("%s, frame %d: %s\n", report->entry, report->frame, report->what);
    }
    if (tally.wrong_cfi) {
        print_place(tally.first_wrong_cfi);
        puts("the first wrong CFI");
    }
}

int main(int argc, char **argv)
{
    enum { FEWEST_STEPS = 8 };
    outside_start();
    if (getenv("PREPARED") && unspool_prepare())
        return 1;
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO}, NULL);
    int done = 0, failed = 0;
    for (const struct work *work = works; work->name; work++) {
        bool is_chosen = argc == 1;
        long allowed = 0;
        for (int i = 1; i < argc; i++) {
            size_t length = strcspn(argv[i], ":");
            if (length != strlen(work->name) || strncmp(argv[i], work->name, length) != 0)
                continue;
            is_chosen = true;
            allowed = argv[i][length] ? strtol(argv[i] + length + 1, NULL, 10) : 0;
        }
        if (!is_chosen)
            continue;
        if (work->warms_up)
            work->run();
        tally = (struct tally){0};
        observe(work, (uintptr_t)__builtin_return_address(0));
        print_tally(work->name);
        failed += tally.wrong > allowed || tally.steps < FEWEST_STEPS;
        done++;
    }
    return failed || !done || done < argc - 1;
}

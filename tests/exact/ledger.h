/* The calls that are open on one stack, as seen by a handler that runs after every instruction. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <ucontext.h>

enum { TRAP_FLAG = 0x100, MAX_FRAMES = 128, SAVED = 6 };

static const int saved_gregs[SAVED] = {REG_RBX, REG_RBP, REG_R12, REG_R13, REG_R14, REG_R15};

struct call {
    uintptr_t address, sp, saved[SAVED];
};

/* Outermost first, and then the interrupted instruction. Calls from before the first step have no
 * sp or registers. */
struct ledger {
    struct call calls[MAX_FRAMES];
    int depth;
    uintptr_t last_pc, last_sp;
};

/* Frame 0 is the interrupted instruction. */
static inline const struct call *ledger_frame(const struct ledger *ledger, int frame)
{
    return &ledger->calls[ledger->depth - frame];
}

/* A retpoline or a return thunk calls this code, which does away with that return address. */
static inline bool is_thunk_tail(const unsigned char *code)
{
    return ((code[0] == 0x48 || code[0] == 0x4c) && code[1] == 0x89 && (code[2] & 0xc7) == 4 &&
            !memcmp(code + 3, "\x24\xc3", 2)) ||
           !memcmp(code, "\x48\x8d\x64\x24\x08\xc3", 6);
}

static inline void ledger_follow(struct ledger *ledger, const greg_t *regs)
{
    /* A system call and the instruction after it make one step. */
    enum { LONGEST_STEP = 17 };
    struct call *calls = ledger->calls;
    uintptr_t pc = regs[REG_RIP], sp = regs[REG_RSP], top = *(uintptr_t *)sp;
    if (ledger->depth && pc == calls[ledger->depth - 1].address &&
        sp == calls[ledger->depth - 1].sp) {
        ledger->depth--;
    } else if (sp == ledger->last_sp - 8 && top - ledger->last_pc - 1 < LONGEST_STEP && top != pc &&
               !is_thunk_tail((const unsigned char *)pc)) {
        calls[ledger->depth] = (struct call){top, ledger->last_sp, {0}};
        for (int i = 0; i < SAVED; i++)
            calls[ledger->depth].saved[i] = regs[saved_gregs[i]];
        ledger->depth++;
    }
    calls[ledger->depth] = (struct call){.address = pc};
    ledger->last_pc = pc;
    ledger->last_sp = sp;
}

/* The first frame from `from` on that differs from the truth, or -1. */
static inline int ledger_compare(const struct ledger *ledger, void *const *ips, int count, int from)
{
    for (int frame = from; frame <= ledger->depth; frame++)
        if (frame >= count || (uintptr_t)ips[frame] != ledger_frame(ledger, frame)->address)
            return frame;
    return count > ledger->depth + 1 ? ledger->depth + 1 : -1;
}

/* A precise (PEBS) sample names an instruction, but has the registers from after it ran. */
#include "x86_64/arch.h"
#include "x86_64/guess/decode.h"

enum { CALL_BYTES = 5, WORDS_MAX = 512, CANDIDATES_MAX = 16, FUNCTION_BYTES_MAX = 1 << 16 };

/* The target of a direct call that ends at `end`, or 0. */
static uint64_t call_target(const uint8_t *call, uint64_t end)
{
    int32_t distance;
    memcpy(&distance, call + 1, sizeof distance);
    return call[0] == 0xe8 ? end + distance : 0;
}

/* Where `caller` goes on after a call of `callee`, if its own return address is then at `slot`. */
static uint64_t find_site(const struct walk *walk, struct extent caller, uint64_t callee,
                          uint64_t slot)
{
    uint8_t code[PAGE_BYTES];
    uint64_t end = MIN(caller.end, caller.start + FUNCTION_BYTES_MAX);
    for (uint64_t at = caller.start; at < end; at += sizeof code - (CALL_BYTES - 1)) {
        struct walk trial = *walk;
        size_t size = walk->ops->read_code(&trial, at, code, MIN(sizeof code, end - at));
        for (size_t i = 0; i + CALL_BYTES <= size; i++) {
            uint64_t site = at + i + CALL_BYTES;
            if (call_target(code + i, site) != callee)
                continue;
            trial = *walk;
            trial.pc = site;
            if (usp_walk_step(&trial) == END_NONE && trial.sp == slot + 8)
                return site;
        }
    }
    return 0;
}

/* The address that a return has popped lies just below a copy of the stack. It is inferred from
 * the caller's own return address: that follows a call of a function which calls this one, from a
 * frame that ends right there. A stale word may fit as well, so only a sole fit is believed. */
static uint64_t infer_return(struct walk *walk)
{
    struct extent self, caller;
    uint64_t found = 0, word;
    if (!usp_walk_function(walk, walk->pc, &self))
        return 0;
    for (unsigned i = 0, candidates = 0; i < WORDS_MAX && candidates < CANDIDATES_MAX; i++) {
        uint8_t call[CALL_BYTES];
        uint64_t slot = walk->sp + 8 * (uint64_t)i;
        if (walk_read(walk, slot, &word) != END_NONE)
            break;
        if (!usp_walk_function(walk, word - 1, &caller) ||
            walk->ops->read_code(walk, word - CALL_BYTES, call, sizeof call) != sizeof call ||
            !usp_walk_function(walk, call_target(call, word), &caller))
            continue;
        candidates++;
        uint64_t site = find_site(walk, caller, self.start, slot);
        if (site && found)
            return 0;
        found = site ? site : found;
    }
    return found;
}

enum settled usp_x86_64_settle(struct walk *walk, uint64_t *pc, uint64_t *sp)
{
    uint8_t code[INSTRUCTION_MAX];
    struct instruction instruction;
    uint64_t word;
    if (!usp_decode(code, walk->ops->read_code(walk, *pc, code, sizeof code), &instruction))
        return SETTLED_WITHIN;
    if (instruction.operation == OP_CALL) {
        if (walk_read(walk, *sp, &word) == END_NONE && word == *pc + instruction.length)
            *sp += 8;
    } else if (instruction.operation == OP_RETURN) {
        if (!window_holds(&walk->window, *sp - 8)) {
            *pc = infer_return(walk);
            return *pc ? SETTLED_IN_CALLER : SETTLED_NOWHERE;
        }
        *sp -= 8;
    } else if (instruction.operation < OP_BRANCH) {
        *pc += instruction.length;
    }
    return SETTLED_WITHIN;
}

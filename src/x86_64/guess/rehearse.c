#include "x86_64/guess/rehearse.h"

#include "x86_64/arch.h"
#include "x86_64/guess/landmarks.h"
#include "x86_64/guess/search.h"

enum { WORD = 8, STORES = 12, PATHS = 24, LOADS = 32 };
enum { CALLEE_SAVED = 1 << CPU_RBX | 1 << CPU_RSP | 1 << CPU_RBP | 0xf << CPU_R12 };

/* Most loads are of no interest, so a word is read only when its value is needed. */
enum state { UNKNOWN, UNTRACKED /* by this walk */, KNOWN, STORED /* at `bits` */, INITIAL };

struct word {
    uint64_t bits;
    uint8_t state;
};

/* Its words are taken apart, as they would be twice the size. */
struct machine {
    struct walk *walk;
    uint64_t bits[CPU_RIP + STORES], addresses[STORES];
    uint8_t states[CPU_RIP + STORES];
    uint8_t stores;
    int8_t loads_left;
    enum unspool_end failure; /* why the last path told nothing */
};

static const struct word unknown = {0, UNKNOWN};

static struct word known(uint64_t bits)
{
    return (struct word){bits, KNOWN};
}

static struct word get(const struct machine *machine, unsigned cell)
{
    return (struct word){machine->bits[cell], machine->states[cell]};
}

static void set(struct machine *machine, unsigned cell, struct word word)
{
    machine->bits[cell] = word.bits;
    machine->states[cell] = word.state;
}

static void forget(struct machine *machine, unsigned registers)
{
    for (; registers; registers &= registers - 1)
        machine->states[__builtin_ctz(registers)] = UNKNOWN;
}

static void reset(struct machine *machine)
{
    static const uint8_t columns[CPU_RIP] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    for (unsigned reg = 0; reg < CPU_RIP; reg++)
        set(machine, reg, (struct word){columns[reg], INITIAL});
    if (!(machine->walk->flags & UNSPOOL_FRAME_EXACT))
        forget(machine, 0xffff & ~CALLEE_SAVED);
    set(machine, CPU_RSP, known(machine->walk->sp));
    machine->stores = 0;
}

static struct word force(struct machine *machine, struct word word)
{
    if (word.state <= KNOWN)
        return word;
    enum unspool_end end = word.state == STORED
                               ? walk_read(machine->walk, word.bits, &word.bits)
                               : usp_walk_reg(machine->walk, word.bits, &word.bits);
    if (end == UNSPOOL_END_SNAPSHOT)
        machine->failure = end;
    word.state = !end ? KNOWN : end == UNSPOOL_END_NO_REGISTER ? UNTRACKED : UNKNOWN;
    return word;
}

/* Any load may be a system call, so those that are not on the way to rsp are rationed. */
static struct word value_of(struct machine *machine, unsigned reg)
{
    if (reg >= CPU_RIP)
        return unknown;
    struct word word = get(machine, reg);
    if (word.state == STORED && reg != CPU_RSP) {
        if (!machine->loads_left)
            return unknown;
        machine->loads_left--;
    }
    set(machine, reg, word = force(machine, word));
    return word;
}

/* a + b * factor, of words that have been forced. */
static struct word sum(struct word a, struct word b, uint64_t factor)
{
    return (struct word){a.bits + b.bits * factor, MIN(a.state, b.state)};
}

static struct word place_of(struct machine *machine, const struct instruction *now, uint64_t next)
{
    struct word place = now->base == CPU_RIP ? known(next) : value_of(machine, now->base);
    if (now->index != CPU_NONE && place.state != UNKNOWN)
        place = sum(place, value_of(machine, now->index), 1U << now->scale);
    return sum(place, known(now->value), 1);
}

static unsigned find_store(const struct machine *machine, uint64_t address)
{
    unsigned store = 0;
    while (store < machine->stores && machine->addresses[store] != address)
        store++;
    return store;
}

static struct word load(const struct machine *machine, struct word place)
{
    if (place.state != KNOWN)
        return place;
    unsigned store = find_store(machine, place.bits);
    return store < machine->stores ? get(machine, CPU_RIP + store)
                                   : (struct word){place.bits, STORED};
}

/* A function saves its caller's state first, so later stores are the ones to do without. */
static void store(struct machine *machine, struct word place, struct word word)
{
    unsigned store = place.state == KNOWN ? find_store(machine, place.bits) : STORES;
    if (store == STORES)
        return;
    machine->stores += store == machine->stores;
    machine->addresses[store] = place.bits;
    set(machine, CPU_RIP + store, word);
}

static void push(struct machine *machine, struct word word)
{
    struct word sp = sum(value_of(machine, CPU_RSP), known(WORD), -1);
    set(machine, CPU_RSP, sp);
    /* The last place is given up for it: what is pushed last may be returned to. */
    if (machine->stores == STORES && find_store(machine, sp.bits) == STORES)
        machine->stores--;
    store(machine, sp, word);
}

static struct word pop(struct machine *machine)
{
    struct word sp = value_of(machine, CPU_RSP);
    set(machine, CPU_RSP, sum(sp, known(WORD), 1));
    return load(machine, sp);
}

/* The operand of a push or a jump. */
static struct word operand(struct machine *machine, const struct instruction *now, uint64_t next)
{
    return now->reg != CPU_NONE ? get(machine, now->reg)
                                : load(machine, place_of(machine, now, next));
}

/* An instruction that goes on to the next. */
static void run(struct machine *machine, const struct instruction *now, uint64_t next)
{
    unsigned reg = now->reg;
    struct word result;
    switch (now->operation) {
    case OP_PUSH:
        push(machine, operand(machine, now, next));
        return;
    case OP_STORE:
        if (now->base == CPU_RSP || now->base == CPU_RBP)
            store(machine, place_of(machine, now, next), get(machine, reg));
        return;
    case OP_LEAVE:
        set(machine, CPU_RSP, get(machine, reg = CPU_RBP));
        result = pop(machine);
        break;
    case OP_POP:
        result = pop(machine);
        break;
    case OP_LOAD:
        result = load(machine, place_of(machine, now, next));
        break;
    case OP_ADDRESS:
        result = now->base < CPU_RIP && now->index == CPU_NONE && !now->value
                     ? get(machine, now->base)
                     : place_of(machine, now, next);
        break;
    case OP_MASK:
        result = value_of(machine, reg);
        result.bits &= (uint64_t)(int64_t)now->value;
        break;
    case OP_SUBTRACT:
        result = sum(value_of(machine, reg), value_of(machine, now->base), -1);
        break;
    case OP_DEDUCT:
        result = force(machine, load(machine, place_of(machine, now, next)));
        result = sum(value_of(machine, reg), result, -1);
        break;
    case OP_EXCHANGE:
        result = get(machine, now->base);
        set(machine, now->base, get(machine, reg));
        break;
    case OP_LOSE_SP:
        forget(machine, now->writes | 1 << CPU_RSP);
        return;
    default:
        forget(machine, now->operation == OP_CALL ? 0xffff & ~CALLEE_SAVED : now->writes);
        return;
    }
    forget(machine, reg == CPU_NONE ? now->writes : 0);
    if (reg != CPU_NONE)
        set(machine, reg, result);
}

static bool calls_thunk_tail(struct code_window *window, const struct instruction *call,
                             uint64_t next)
{
    /* lld's lazy PLT shares one trap, and jumps to it. */
    return call->base == CPU_RIP &&
           (usp_is_speculation_trap(window, next) ||
            (call->value < 0 && CODE_IS(window, next, "\xe9"))) &&
           usp_is_thunk_tail(window, next + call->value);
}

static void describe_saves(struct machine *machine, struct departure *departure)
{
    static const uint8_t saved[SAVE_COUNT] = {CPU_RBP,     CPU_RBX,     CPU_R12,
                                              CPU_R12 + 1, CPU_R12 + 2, CPU_R12 + 3};
    for (unsigned field = 0; field < SAVE_COUNT; field++) {
        struct word word = get(machine, saved[field]);
        uint64_t *home = &departure->homes[field];
        departure->values[field] = word.bits;
        if (word.state == INITIAL) {
            *home = machine->walk->homes[word.bits];
            departure->values[field] = machine->walk->values[word.bits];
        } else if (word.state == STORED) {
            *home = word.bits < HOME_MEMORY ? HOME_LOST : word.bits;
        } else {
            *home = word.state == KNOWN ? HOME_VALUE : HOME_LOST;
        }
    }
}

/* `called` is rsp at the path's outermost call, or 0. */
static bool depart(struct machine *machine, struct word target, uint64_t called,
                   struct departure *departure)
{
    enum { FRAME_BYTES_MAX = 4096 };
    struct word sp = value_of(machine, CPU_RSP);
    departure->pc_home = target.state == STORED ? target.bits : HOME_VALUE;
    if (sp.state == KNOWN)
        target = force(machine, target);
    if (MIN(sp.state, target.state) == UNTRACKED)
        machine->failure = UNSPOOL_END_NO_REGISTER;
    /* Leaving with no less on the stack than at a call shows that the call does not return, and
     * that the path has run on into another function. */
    if (sp.state != KNOWN || target.state != KNOWN || called + WORD - sp.bits < FRAME_BYTES_MAX)
        return false;
    departure->pc = target.bits;
    departure->sp = sp.bits;
    describe_saves(machine, departure);
    return true;
}

static bool follow_path(struct machine *machine, struct search *search, struct departure *departure)
{
    const struct walk *walk = machine->walk;
    uint64_t called = walk->flags & UNSPOOL_FRAME_EXACT ? 0 : walk->sp;
    struct instruction now;
    reset(machine);
    for (uint64_t address = walk->pc; address && search_decode(search, address, &now);) {
        uint64_t next = address + now.length;
        departure->is_plain_return = false;
        if (now.operation == OP_RETURN) {
            departure->is_plain_return =
                find_store(machine, value_of(machine, CPU_RSP).bits) == machine->stores &&
                !usp_is_thunk_tail(search->window, address - THUNK_STORE_BYTES);
            return depart(machine, pop(machine), called, departure);
        }
        if (now.operation == OP_JUMP_POINTER)
            return depart(machine, operand(machine, &now, next), called, departure);
        if (now.operation > OP_JUMP)
            return false;
        if (now.operation == OP_CALL && calls_thunk_tail(search->window, &now, next)) {
            push(machine, known(next));
            now.operation = OP_JUMP;
        } else if (now.operation == OP_CALL && value_of(machine, CPU_RSP).state == KNOWN) {
            called = MAX(called, machine->bits[CPU_RSP]);
        }
        run(machine, &now, next);
        address = search_next(search, address, &now);
    }
    return false;
}

enum unspool_end usp_rehearse(struct walk *walk, int reads, struct departure *departure)
{
    struct code_window window;
    code_window_open(&window, walk, reads);
    struct search search = search_start(&window, 0);
    struct machine machine = {.walk = walk, .loads_left = LOADS, .failure = UNSPOOL_END_NO_INFO};
    for (int path = 0; path < PATHS; path++) {
        if (follow_path(&machine, &search, departure))
            return END_NONE;
        if (!search_goes_on(&search))
            break;
    }
    return machine.failure;
}

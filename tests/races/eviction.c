/* The cap drops the modules of another address space while they are walked, named or loaded. What a
 * reader holds must stay, a reader that leaves must not wait, and in the end all must come back. */
#include "races.h"

#include <malloc.h>

#include "remote/module_data.h"
#include "x86_64/context.h"

enum { DEPTH = 64 };

static unspool_space *space;
static const struct mapping *own;
static struct unspool_snapshot snapshot;
static uint8_t stack[1 << 16];
static void *truth[DEPTH];
static int depth;
static int64_t least_bytes;
static bool is_wrong, is_inside;
static unsigned epoch;
static const struct module_data *held;

int main(void);

static FRAME void take_snapshot(void)
{
    extern void *__libc_stack_end;
    static ucontext_t context;
    getcontext(&context);
    for (unsigned i = 0; i < UNSPOOL_REG_COUNT; i++)
        memcpy(&snapshot.regs[i], (char *)&context + context_offset(i), 8);
    snapshot.known = (1 << UNSPOOL_REG_COUNT) - 1;
    snapshot.stack_address = snapshot.regs[UNSPOOL_RSP];
    snapshot.stack_size = (uint64_t)__libc_stack_end - snapshot.stack_address;
    snapshot.stack = memcpy(stack, (void *)snapshot.stack_address, snapshot.stack_size);
    depth = unspool_backtrace(truth, DEPTH);
}

static void walk(void)
{
    uint64_t ips[DEPTH];
    is_wrong |= unspool_space_unwind(space, &snapshot, ips, NULL, DEPTH, NULL) != depth ||
                memcmp(ips + 1, truth + 1, (depth - 1) * sizeof *ips) != 0;
}

static void name(void)
{
    struct symbol symbol;
    is_wrong |= usp_module_data_symbol(space, own, (uint64_t)main - own->bias, &symbol) ||
                !symbol.name || strcmp(symbol.name, "main") != 0;
}

static void evict(void)
{
    unspool_set_memory_limit(0);
}

/* A reader that waited here would wait for ever. */
static void leave(void)
{
    alarm(20);
    if (is_inside)
        modules_leave(epoch);
    is_inside = false;
}

static void enter(void)
{
    if (!is_inside)
        epoch = modules_enter();
    is_inside = true;
    held = own->module->data[DATA_SYMBOLS];
}

static bool all_came_back(void)
{
    return !is_wrong && unspool_stat(UNSPOOL_STAT_MODULE_BYTES) == least_bytes;
}

static bool walking(void)
{
    INTERLEAVED(walk());
    return interleaving.was_intruded ? all_came_back() : !is_wrong;
}

static bool naming(void)
{
    INTERLEAVED(name());
    return interleaving.was_intruded ? all_came_back() : !is_wrong;
}

static bool evicting(void)
{
    struct symbol symbol;
    INTERLEAVED(evict());
    alarm(0);
    is_wrong |= held && is_inside &&
                (!usp_symbols_find(&held->symbols, (uint64_t)main - own->bias, &symbol) ||
                 strcmp(symbol.name, "main") != 0);
    leave();
    return all_came_back();
}

static bool evicting_under_a_reader(void)
{
    enter();
    return evicting();
}

static void load(void)
{
    enter();
    is_wrong |= !module_data_get(space, own, DATA_SHAPES, NULL);
    modules_leave(epoch);
}

static bool loading(void)
{
    evict();
    INTERLEAVED(load());
    return all_came_back();
}

int main(void)
{
    mallopt(M_PERTURB, 0xa5);
    take_snapshot();
    must(unspool_space_open_pid(getpid(), &space) == 0);
    unspool_space_set_reader(space, NULL, NULL);
    own = mappings_find(&space->mappings, (uint64_t)main);
    name();
    size_t cap = unspool_set_memory_limit(0);
    least_bytes = unspool_stat(UNSPOOL_STAT_MODULE_BYTES);
    unspool_set_memory_limit(cap);
    walk();
    name();

    bool is_right = interleave("a walk, against an eviction", walking, evict);
    is_right &= interleave("a name, against an eviction", naming, evict);
    is_right &= interleave("an eviction, against a reader that enters", evicting, enter);
    is_right &=
        interleave("an eviction, against a reader that leaves", evicting_under_a_reader, leave);
    is_right &= interleave("a load, against a tidy", loading, usp_modules_tidy);
    return !is_right;
}

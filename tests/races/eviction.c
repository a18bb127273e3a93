/* The cap drops the modules of another address space while they are walked, named or loaded. What a
 * reader holds must stay, a reader that leaves must not wait, and in the end all must come back. */
#define NATIVE_ONLY /* or the calls would be those of the local-only interface */
#include "races.h"

#include <malloc.h>

#include "compat/target.h"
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

static int evict_and_read(void *unused, const struct unspool_source *source)
{
    (void)unused;
    evict();
    is_wrong |= !source->name || strcmp(source->name, "main") != 0;
    return 0;
}

static bool keeps_names_for_a_visitor(void)
{
    return unspool_space_lookup(space, (uint64_t)main, evict_and_read, NULL) > 0 && all_came_back();
}

/* As a cursor on the ptrace or core accessors asks. */
static struct target target;
static struct client client = {.arg = &target};
static struct walk cursor = {.space = &client};

static shape_t shape_of_main(void)
{
    return usp_target_ops.shape(&cursor, (uint64_t)main, true);
}

static bool shaping(void)
{
    shape_t shape = shape_of_main();
    INTERLEAVED(is_wrong |= shape_of_main() != shape);
    return !is_wrong;
}

static void describe_main(void)
{
    struct code_info info;
    is_wrong |= usp_target_ops.describe(&cursor, (uint64_t)main, &info) ||
                info.fde.start + info.bias != (uint64_t)main;
}

static bool describing(void)
{
    /* After a few FDEs, the whole section is loaded. */
    for (int i = 0; i < 1000; i++)
        describe_main();
    INTERLEAVED(describe_main());
    return !is_wrong;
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

static bool tidying_under_a_reader(void)
{
    enter();
    evict();
    INTERLEAVED(usp_modules_tidy());
    leave();
    return all_came_back();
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
    is_right &= interleave("a tidy, against a reader that leaves", tidying_under_a_reader, leave);
    target.modules = space;
    is_right &= interleave("a cursor's shape, against an eviction", shaping, evict);
    interleaving.visits_max = 1;
    is_right &= interleave("a cursor's FDE, against an eviction", describing, evict);
    must(keeps_names_for_a_visitor());
    return !is_right;
}

/* The records of this process's shape cache, against changes to what they rest on. */
#include "local/shapes.h"
#include "jit/generate.h"
#include "local/fde.h"
#include "local/loader_counts.h"
#include "local/module_slots.h"
#include "local/step.h"
#include "local/trace.h"
#include "races.h"

static bool is_wrong;

static shape_t shape_at(uint64_t pc)
{
    uint16_t confirmed[OWNERS_REMEMBERED] = {0};
    return usp_shapes_get(confirmed, pc, true);
}

/* ---- A record's slot passes to another address ---- */

static struct walk walk;
static struct deferred deferred;
static uint64_t stepped_pc;

static void take_its_slot(void)
{
    shape_t shape;
    must(usp_wordmap_find(&usp_local_cache, stepped_pc, &shape));
    uint64_t generation = usp_wordmap_clear(&usp_local_cache) + 1;
    usp_wordmap_put(&usp_local_cache, generation, stepped_pc + (1ULL << 48), shape + 8);
}

static FRAME bool stepping(void)
{
    static ucontext_t context;
    getcontext(&context);
    usp_local_start(&walk, &context, false);
    stepped_pc = walk.pc;
    usp_walk_step(&walk);
    usp_local_start(&walk, &context, false);
    deferred.count = 0;
    INTERLEAVED(local_step_quickly(&walk, &deferred) || usp_local_step(&walk, &deferred));
    return walk.pc == (uint64_t)__builtin_return_address(0);
}

/* ---- Two threads store a shape and its ticket, of an old FDE and of a new one ---- */

static struct generated *function;
static shape_t new_shape;

static uint64_t in_function(void)
{
    return (uint64_t)function->code + GENERATED_CODE_BYTES / 2;
}

static void register_frame_of(unsigned bytes)
{
    const uint8_t program[sizeof function->frames.fde.program] = {0x0e, bytes};
    generate(function, 16);
    memcpy(function->frames.fde.program, program, sizeof program);
    must(unspool_jit_add(&function->frames, sizeof function->frames) == 0);
}

static void replace_and_learn(void)
{
    register_frame_of(64);
    new_shape = shape_at(in_function());
}

static void expect_new_shape(void)
{
    is_wrong |= shape_at(in_function()) != new_shape;
}

static bool learning(void)
{
    function = generated_map(1);
    register_frame_of(32);
    INTERLEAVED(shape_at(in_function()));
    return !is_wrong;
}

/* ---- States that are set up by hand ---- */

/* Another thread is still writing the program's index. */
static bool leaves_a_claimed_index_alone(void)
{
    struct module_slot *slot = usp_module_slots_permanent((uint64_t)stepping, NULL);
    slot->index_state = INDEX_CLAIMED;
    memset(&slot->index, 0x55, sizeof slot->index);
    struct code_info info;
    bool is_found = !usp_local_describe((uint64_t)stepping, &info);
    return is_found && atomic_exchange(&slot->index_state, INDEX_ABSENT) == INDEX_CLAIMED;
}

/* While the loader is at work, a module's bytes may change and its counts stay as they are. */
static bool confirms_while_the_loader_works(void)
{
    enum { CALL_OFFSET = 32 };
    static const _Atomic int32_t adding = 1;
    void *library;
    struct code_info info;
    uint64_t pc = (uint64_t)load_plugin("./bare.so", &library) + CALL_OFFSET;
    usp_loader_counts.activity = &adding;
    shape_at(pc);
    shape_t before = shape_at(pc);
    must(!usp_local_describe(pc, &info));
    uint8_t *rule = memmem(info.fde.program.data, info.fde.program.size, "\x0e\x90\x02", 3);
    must(rule && !mprotect((void *)page_down((uintptr_t)++rule), PAGE, PROT_READ | PROT_WRITE));
    *rule += sizeof(uint64_t);
    return shape_at(pc) != before;
}

int main(void)
{
    bool is_right = interleave("a step, against a clearing", stepping, take_its_slot);
    interleaving.is_sparse = true;
    interleaving.then = expect_new_shape;
    is_right &= interleave("learning, against a replacement and then a look-up", learning,
                           replace_and_learn);
    must(leaves_a_claimed_index_alone());
    must(confirms_while_the_loader_works());
    return !is_right;
}

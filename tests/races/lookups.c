/* Look-ups among many registered functions, against changes that give their nodes to others. A
 * function that stays registered must be found, with its own FDE. */
#define NATIVE_ONLY /* or the calls would be those of the local-only interface */
#include <errno.h>
#include <sys/resource.h>

#include "compat/local_finder.h"
#include "jit/fdes.h"
#include "jit/generate.h"
#include "races.h"

enum { FUNCTIONS = 48, FRAME_BYTES = 16 };

/* Each has two registrations to take turns. */
static struct generated *functions, *twins;
static struct generated *blanks; /* they register no function, and lie below all */
static bool is_registered[FUNCTIONS], is_wrong;
static int chosen;
static uint64_t wide_start; /* of an FDE that covers several */

static void add(const struct generated *holder)
{
    must(unspool_jit_add(&holder->frames, sizeof holder->frames) == 0);
}

static void enter(int i)
{
    add(&functions[i]);
    is_registered[i] = true;
}

static void withdraw(int i)
{
    is_registered[i] = false;
    must(unspool_jit_remove(&functions[i].frames) == 0);
}

static void look_up(int i)
{
    struct dwarf_fde fde;
    uint64_t ticket, address = (uint64_t)functions[i].code;
    bool was_registered = is_registered[i];
    if (usp_jit_find(address + 1, &fde, &ticket))
        is_wrong |= fde.start != address && fde.start != wide_start;
    else
        is_wrong |= was_registered && is_registered[i];
}

static void look_up_all(void)
{
    for (int i = 0; i < FUNCTIONS; i++)
        look_up(i);
}

/* The even ones are registered. */
static void start(void)
{
    blanks = generated_map(3 * FUNCTIONS);
    functions = blanks + FUNCTIONS;
    twins = functions + FUNCTIONS;
    for (int i = 0; i < FUNCTIONS; i++) {
        generate(&functions[i], FRAME_BYTES);
        generate_cie(&twins[i].frames.cie);
        generate_fde(&twins[i].frames.fde, &twins[i].frames.cie, (uintptr_t)functions[i].code,
                     GENERATED_CODE_BYTES, FRAME_BYTES);
        if (i % 2 == 0)
            enter(i);
    }
}

static bool finding(void)
{
    start();
    INTERLEAVED(look_up(chosen));
    return !is_wrong;
}

/* A cursor on the local accessors keeps a copy of the FDE's bytes. */
static bool copying(void)
{
    static struct client client;
    static struct code_info info;
    start();
    INTERLEAVED(is_wrong |= usp_self_finder.describe(&usp_self_finder, &client,
                                                     (uint64_t)functions[chosen].code, &info));
    struct span record = info.fde.fde_record;
    return !is_wrong && !memcmp(record.data, (const void *)record.address, record.size);
}

static void remove_others(void)
{
    for (int i = 0; i < FUNCTIONS; i += 2)
        if (i != chosen)
            withdraw(i);
}

/* Its old node is left for the next function. */
static void replace_chosen(void)
{
    add(&twins[chosen]);
    must(unspool_jit_remove(&functions[chosen].frames) == 0);
}

static void recycle_all(void)
{
    remove_others();
    replace_chosen();
    for (int i = 1; i < FUNCTIONS; i += 2)
        enter(i);
}

/* The node becomes one of the other list, with a lower key. */
static void recycle_as_names(void)
{
    remove_others();
    for (int i = FUNCTIONS; i--;)
        add(&blanks[i]);
}

/* Its neighbours stay. */
static void recycle_its_own(void)
{
    replace_chosen();
    enter(FUNCTIONS - 1);
}

/* The node is left half filled in, as the bytes of its FDE get no memory. */
static void recycle_in_vain(void)
{
    static struct {
        struct generated_frames frames;
        char padding[2 * PAGE];
    } large;
    generate_cie(&large.frames.cie);
    generate_fde(&large.frames.fde, &large.frames.cie, (uintptr_t)&large, 1, FRAME_BYTES);
    large.frames.fde.length += PAGE;
    replace_chosen();
    must(setrlimit(RLIMIT_AS, &(struct rlimit){0}) == 0);
    must(unspool_jit_add(&large, sizeof large) == -ENOMEM);
}

/* The additions get nodes that have been used, and whose links are stale. */
static bool changing(void)
{
    start();
    for (int i = 0; i < FUNCTIONS; i += 4)
        withdraw(i);
    INTERLEAVED(for (int i = 1; i < FUNCTIONS - 4; i += 4) {
        enter(i);
        withdraw(i + 1);
    });
    look_up_all();
    return !is_wrong;
}

static bool widening(void)
{
    start();
    wide_start = (uint64_t)functions[chosen].code;
    twins[chosen].frames.fde.size += 4 * sizeof *functions;
    INTERLEAVED(add(&twins[chosen]));
    return !is_wrong;
}

static bool registering_again(void)
{
    start();
    INTERLEAVED(add(&functions[chosen]));
    look_up_all();
    return !is_wrong;
}

static pthread_t rival;
static bool is_rival_waiting;

static void *enter_neighbour(void *unused)
{
    enter(chosen + 3);
    return unused;
}

/* The rival ends, or waits for the lock. */
static void start_rival(void)
{
    rival = start_thread(enter_neighbour, NULL);
    is_rival_waiting = true;
    for (int i = 0; i < 3 && is_rival_waiting; i++) {
        usleep(100);
        is_rival_waiting = pthread_tryjoin_np(rival, NULL);
    }
}

static bool adding(void)
{
    start();
    /* glibc's mutexes take a short cut in a process that has never had a second thread. */
    interleave_in_thread(look_up_all);
    withdraw(chosen + 2);
    INTERLEAVED(enter(chosen + 1));
    if (is_rival_waiting)
        pthread_join(rival, NULL);
    look_up_all();
    return !is_wrong;
}

int main(void)
{
    static const struct intruder intruders[] = {{"reuse of all nodes", recycle_all},
                                                {"reuse of its own node", recycle_its_own},
                                                {"reuse for names", recycle_as_names},
                                                {"a failed addition", recycle_in_vain}};
    chosen = FUNCTIONS / 4 * 3; /* its search passes through other nodes */
    interleaving.visits_max = 20;
    bool is_right = against_each("a look-up", finding, intruders, COUNT(intruders));
    interleaving.visits_max = 1;
    is_right &= interleave("a copy, against a replacement", copying, replace_chosen);
    interleaving.is_sparse = true;
    interleaving.visits_max = 100;
    is_right &= interleave("one FDE in place of three, against look-ups", widening, look_up_all);
    is_right &= interleave("changes, against look-ups", changing, look_up_all);
    is_right &= interleave("the same name again, against look-ups", registering_again, look_up_all);
    is_right &= interleave("an addition, against another", adding, start_rival);
    return !is_right;
}

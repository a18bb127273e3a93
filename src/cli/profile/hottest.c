#include "cli/profile/hottest.h"
#include "cli/alloc.h"
#include "cli/text.h"

#include <stdlib.h>

enum { HOTTEST = 10, DETAILS = DETAIL_GROUPS | DETAIL_SHORT_NAMES };

struct function {
    uint64_t self, total;
    struct profile_source source;
    const struct profile_stack *counted; /* recursion counts once */
};

static int compare_heat(const void *left, const void *right)
{
    const struct function *a = left, *b = right;
    if (a->self != b->self)
        return a->self < b->self ? 1 : -1;
    return (a->source.name > b->source.name) - (a->source.name < b->source.name);
}

static void count_stack(struct function *functions, const struct profile *profile,
                        const struct profile_stack *stack)
{
    for (size_t level = 0; level < stack->depth; level++) {
        struct profile_source source =
            profile_function(&profile->frames[stack->frames[level]], DETAILS, 0);
        struct function *function = &functions[source.name];
        function->self += level ? 0 : stack->weight;
        function->total += function->counted == stack ? 0 : stack->weight;
        function->counted = stack;
        function->source = source;
    }
}

void print_hottest(FILE *file, const struct profile *profile)
{
    size_t count = profile->strings.count;
    uint32_t event = profile_main_event(profile);
    struct function *functions = xcalloc(count, sizeof *functions); /* by name */
    for (size_t i = 0; i < profile->stack_count; i++)
        if (profile->stacks[i].event == event)
            count_stack(functions, profile, &profile->stacks[i]);
    qsort(functions, count, sizeof *functions, compare_heat);

    fputs("   self   total  function\n", file);
    for (size_t i = 0; i < HOTTEST && i < count && functions[i].self; i++) {
        double percent = 100.0 / (double)profile->events[event].weight;
        char *name = profile_name(profile, &functions[i].source, DETAILS);
        fprintf(file, "%6.1f%% %6.1f%%  ", (double)functions[i].self * percent,
                (double)functions[i].total * percent);
        put_text(file, name);
        fputc('\n', file);
        free(name);
    }
    free(functions);
}

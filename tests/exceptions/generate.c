/* generate SEED: prints a random C++ program, whose functions nest objects, handlers and calls in
 * every way. random.cc has the rest of it. */
#include <stdio.h>
#include <stdlib.h>

#include "support/random.h"

enum { FUNCTIONS = 36, NESTING = 3, LIVE_MAX = 8 };

static uint64_t state;
static unsigned next_id, live;

static unsigned below(unsigned limit)
{
    return random_below(&state, limit);
}

static void block(int nesting, int is_in_handler);

/* The values are in use across it, so they are in callee-saved registers, or spilled. */
static void call(void)
{
    unsigned changed = below(live), other = below(live);
    if (below(4))
        printf("v%u += descend(depth, v%u);\n", changed, other);
    else /* with arguments on the stack, which a landing must pop */
        printf("v%u ^= descend_with(depth, v%u, 1, 2, 3, 4, 5, v0, 7, v%u);\n", changed, other,
               changed);
}

static void note_values(void)
{
    printf("note(%u, 0", next_id++);
    for (unsigned i = 0; i < live; i++)
        printf(" + %u * v%u", 2 * i + 1, i);
    puts(");");
}

static void try_block(int nesting, int is_in_handler)
{
    static const char *const types[] = {"int", "Derived &", "Base", "const Other &", "Base *"};
    puts("try {");
    call();
    block(nesting + 1, is_in_handler);
    unsigned chosen = 1 + below(63);
    for (unsigned i = 0; i < 6; i++) {
        if (!(chosen >> i & 1) || (below(2) && chosen >> i > 1))
            continue;
        if (i < 5)
            printf("} catch (%s caught) {\nnote(%u, value_of(caught));\n", types[i], next_id++);
        else
            puts("} catch (...) {\nif (is_exiting) throw;");
        note_values();
        block(nesting + 1, 1);
    }
    puts("}");
}

static void block(int nesting, int is_in_handler)
{
    for (unsigned count = below(nesting ? 3 : 4) + !nesting; count; count--) {
        unsigned choice = below(nesting < NESTING ? 16 : 11), id = next_id++;
        if (choice < 4)
            printf("Noted noted%u{%u, v%u};\n", id, id, below(live));
        else if (choice < 5)
            printf("Busy busy%u{%u, depth};\n", id, id);
        else if (choice < 9)
            call();
        else if (choice < 10)
            printf("if (chance(4)) throw Derived(v%u);\n", below(live));
        else if (choice < 11)
            puts(is_in_handler ? "if (chance(2)) throw;" : "if (chance(8)) v0 += *nowhere();");
        else if (choice < 15)
            try_block(nesting, is_in_handler);
        else {
            printf("for (int i%u = 0; i%u < 2; i%u++) {\n", id, id, id);
            block(nesting + 1, is_in_handler);
            puts("}");
        }
    }
}

static void function(unsigned number)
{
    live = 1 + below(LIVE_MAX);
    printf("static Word f%u(int depth, Word v0) %s\n{\n", number, below(24) ? "" : "noexcept");
    for (unsigned i = 1; i < live; i++)
        printf("Word v%u = draw() ^ v%u;\n", i, i - 1);
    unsigned layout = below(8);
    if (layout & 1 && layout < 6)
        printf("alignas(%u) char fixed[%u];\nuse(fixed);\n", 16 << below(4), 1 << below(15));
    if (layout & 2 && layout < 4)
        puts("use(__builtin_alloca(1 + draw() % 200));");
    if (below(4))
        block(0, 0);
    call();
    note_values();
    puts("return v0;\n}");
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    state = strtoull(argv[1], NULL, 0);
    puts("#include \"exceptions/random.h\"");
    for (unsigned i = 0; i < FUNCTIONS; i++)
        function(i);
    printf("Function *const functions[] = {");
    for (unsigned i = 0; i < FUNCTIONS; i++)
        printf("f%u, ", i);
    printf("};\nconst unsigned function_count = %d;\n", FUNCTIONS);
    return 0;
}

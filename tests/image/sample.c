/* A library, or with -DPROGRAM a program, with one of each kind of symbol and PLT stub. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, used))

KEEP __attribute__((section("apart"))) int before(int value)
{
    return puts("before") + value;
}

static KEEP int private_function(int value)
{
    return getpid() * value;
}

KEEP int __internal_spelling(int value)
{
    return private_function(value) + 1;
}

extern int public_spelling(int) __attribute__((weak, alias("__internal_spelling")));
static int a(int) __attribute__((used, alias("__internal_spelling")));

static KEEP int (*resolve_chosen(void))(int)
{
    return private_function;
}

__attribute__((visibility("hidden"), ifunc("resolve_chosen"))) int chosen(int);

/* A function that is both called and pointed to gets its stub in .plt.got. */
KEEP void *after(int value)
{
    srand(chosen(value));
    return (void *)srand;
}

__asm__(".text\n"
        ".globl outer, inner, unsized, untyped\n"
        ".type outer, @function\n"
        ".type inner, @function\n"
        ".type unsized, @function\n"
        "outer: .skip 4, 0x90\n"
        "inner: .skip 4, 0x90\n"
        ".size inner, 4\n"
        "label: .skip 4, 0x90\n"
        ".size outer, 12\n"
        ".skip 4, 0xcc\n"
        "unsized: .cfi_startproc\n"
        ".skip 8, 0x90\n"
        ".cfi_endproc\n"
        ".cfi_startproc\n" /* a function that has no symbol */
        ".skip 8, 0x90\n"
        ".cfi_endproc\n"
        "untyped: .skip 8, 0x90\n"
        ".size untyped, 8\n");

#ifdef PROGRAM
int main(int argc, char **argv)
{
    return before(argc) + !after(argv[0][0]);
}
#endif

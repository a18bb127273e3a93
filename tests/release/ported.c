/* Source written for libunwind, which calls into each of its four libraries. */
#include <libunwind-coredump.h>
#include <libunwind-ptrace.h>
#include <stdio.h>

__attribute__((noinline)) static int print_stack(void)
{
    unw_context_t context;
    unw_cursor_t cursor;
    if (unw_getcontext(&context) || unw_init_local(&cursor, &context))
        return 1;
    do {
        char name[64];
        unw_word_t offset;
        if (!unw_get_proc_name(&cursor, name, sizeof name, &offset))
            printf("%s ", name);
    } while (unw_step(&cursor) > 0);
    return 0;
}

int main(void)
{
    int status = print_stack();
    puts("");
    unw_addr_space_t space = unw_create_addr_space(&_UPT_accessors, 0);
    if (!space || _UCD_create("absent"))
        return 1;
    unw_destroy_addr_space(space);
    return status;
}

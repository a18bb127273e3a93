/* libbacktrace FILE: answers addresses on standard input through gcc's libbacktrace, in the format
 * of addr2line -afi. That library reads only its own process, so a shared object is loaded. */
#include <dlfcn.h>
#include <inttypes.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

/* Its header lies where only gcc looks. */
typedef void error_fn(void *arg, const char *message, int number);
typedef int function_fn(void *arg, uintptr_t pc, const char *file, int line, const char *name);
struct backtrace_state *backtrace_create_state(const char *path, int is_threaded, error_fn *error,
                                               void *arg);
int backtrace_pcinfo(struct backtrace_state *state, uintptr_t pc, function_fn *function,
                     error_fn *error, void *arg);

static int print_function(void *unused, uintptr_t pc, const char *file, int line, const char *name)
{
    (void)unused, (void)pc;
    printf("%s\n%s:%d\n", name ? name : "??", file ? file : "??", line);
    return 0;
}

static void print_error(void *unused, const char *message, int number)
{
    (void)unused, (void)number;
    fprintf(stderr, "%s\n", message);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    struct link_map *map = NULL;
    void *library = dlopen(argv[1], RTLD_LAZY);
    if (library)
        dlinfo(library, RTLD_DI_LINKMAP, &map);
    struct backtrace_state *state =
        backtrace_create_state(map ? NULL : argv[1], 0, print_error, NULL);
    for (char line[64]; fgets(line, sizeof line, stdin);) {
        fputs(line, stdout);
        backtrace_pcinfo(state, (map ? map->l_addr : 0) + strtoull(line, NULL, 16), print_function,
                         print_error, NULL);
    }
    return 0;
}

/* unspool stack: prints every thread of a live process or a core. */
#include "cli/alloc.h"
#include "cli/commands.h"
#include "cli/escape.h"
#include "cli/options.h"
#include "cli/profile/demangle.h"
#include "cli/stack/perf_map.h"
#include "cli/stack/threads.h"
#include "cli/text.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

const char stack_help[] =
    "Usage: unspool stack [--json] PID\n"
    "       unspool stack [--json] --core FILE\n"
    "Prints the stack of every thread of a running process, or of a core file.\n"
    "\n"
    "      --core FILE  read a core file; the programs that it names must be in place\n"
    "      --json       print one JSON object\n"
    "  -h, --help       show this\n";

static struct symlist perf_map;

/* Offsets are those of the frame's own address, as a debugger shows them. */
static struct unspool_location locate(const unspool_space *space, const struct thread *thread,
                                      int index)
{
    /* A signal handler returns to the first byte of the trampoline, which no call precedes. */
    bool is_trampoline =
        index + 1 < thread->count && thread->flags[index + 1] & UNSPOOL_FRAME_EXACT;
    uint64_t back = !(thread->flags[index] & UNSPOOL_FRAME_EXACT) && !is_trampoline;
    struct unspool_location location;
    unspool_space_locate(space, thread->ips[index] - back, &location, sizeof location);
    if (!location.symbol) {
        uint64_t start = 0;
        location.symbol = symlist_name(&perf_map, thread->ips[index] - back, &start);
        location.symbol_offset = thread->ips[index] - back - start;
    }
    location.elf_address += back;
    location.symbol_offset += back;
    return location;
}

static void print_text_frame(FILE *out, const struct unspool_location *location, uint64_t address,
                             uint8_t flags)
{
    fprintf(out, "0x%016" PRIx64 " ", address);
    if (location->symbol) {
        char *name = demangle(location->symbol);
        put_text(out, name);
        free(name);
        fprintf(out, "+0x%" PRIx64, location->symbol_offset);
    } else {
        fputs("??", out);
    }
    if (location->module) {
        fputs(" (", out);
        put_text(out, location->module);
        fprintf(out, "+0x%" PRIx64 ")", location->elf_address);
    }
    fputs(flags & UNSPOOL_FRAME_GUESSED ? " [guessed]\n" : "\n", out);
}

static void print_json_frame(FILE *out, const struct unspool_location *location, uint64_t address,
                             uint8_t flags)
{
    char *name = location->symbol ? demangle(location->symbol) : NULL;
    char *id = location->build_id ? hex_text(location->build_id, location->build_id_size) : NULL;
    /* Addresses are strings: many readers of JSON keep only 53 bits of a number. */
    fprintf(out, "{\"address\": \"0x%" PRIx64 "\", \"name\": ", address);
    put_json(out, name);
    fprintf(out, name ? ", \"offset\": %" PRIu64 : ", \"offset\": null", location->symbol_offset);
    fputs(", \"module\": ", out);
    put_json(out, location->module);
    fprintf(out,
            location->module ? ", \"module_address\": \"0x%" PRIx64 "\""
                             : ", \"module_address\": null",
            location->elf_address);
    fputs(", \"build_id\": ", out);
    put_json(out, id);
    fprintf(out, ", \"exact\": %s, \"guessed\": %s}",
            flags & UNSPOOL_FRAME_EXACT ? "true" : "false",
            flags & UNSPOOL_FRAME_GUESSED ? "true" : "false");
    free(name);
    free(id);
}

static bool is_complete(const struct thread *thread)
{
    return !thread->problem && thread->end == UNSPOOL_END_ROOT;
}

/* Why the stack ends, in a new string. */
static char *explain_end(const unspool_space *space, const struct thread *thread)
{
    if (thread->problem)
        return xstrdup(thread->problem);
    if (thread->end == UNSPOOL_END_NO_FILE && thread->count) {
        struct unspool_location last = locate(space, thread, thread->count - 1);
        if (last.module && last.error)
            return xformat("cannot use %s: %s", last.module, unspool_error_text(last.error));
    }
    return xstrdup(unspool_end_text(thread->end));
}

static void print_text_thread(const unspool_space *space, const struct thread *thread)
{
    printf("thread %d", thread->tid);
    if (thread->name) {
        fputs(" (", stdout);
        put_text(stdout, thread->name);
        putchar(')');
    }
    putchar('\n');
    for (int i = 0; i < thread->count; i++) {
        struct unspool_location location = locate(space, thread, i);
        printf("  #%-3d ", i);
        print_text_frame(stdout, &location, thread->ips[i], thread->flags[i]);
    }
    if (!is_complete(thread)) {
        char *why = explain_end(space, thread);
        fputs("  incomplete: ", stdout);
        put_text(stdout, why);
        putchar('\n');
        free(why);
    }
}

static void print_json_thread(const unspool_space *space, const struct thread *thread)
{
    char *why = explain_end(space, thread);
    printf("  {\"tid\": %d, \"name\": ", thread->tid);
    put_json(stdout, thread->name);
    printf(", \"complete\": %s, \"end\": ", is_complete(thread) ? "true" : "false");
    put_json(stdout, why);
    free(why);
    fputs(", \"frames\": [", stdout);
    for (int i = 0; i < thread->count; i++) {
        struct unspool_location location = locate(space, thread, i);
        fputs(i ? ",\n    " : "\n    ", stdout);
        print_json_frame(stdout, &location, thread->ips[i], thread->flags[i]);
    }
    fputs("]}", stdout);
}

static void print_threads(const struct threads *threads, bool is_json)
{
    if (is_json)
        puts("{\"threads\": [");
    for (size_t i = 0; i < threads->count; i++) {
        if (i)
            puts(is_json ? "," : "");
        (is_json ? print_json_thread : print_text_thread)(threads->space, &threads->list[i]);
    }
    if (is_json)
        puts("\n]}");
}

static int parse_pid(const char *text)
{
    char *end;
    errno = 0;
    long pid = strtol(text, &end, 10);
    if (errno || *end || pid <= 0 || pid > INT_MAX)
        die_usage("'%s' is not a process id; a core file goes after --core", text);
    return (int)pid;
}

int stack_main(int argc, char **argv)
{
    enum { OPTION_CORE = 256, OPTION_JSON };
    static const struct option words[] = {{"core", required_argument, NULL, OPTION_CORE},
                                          {"json", no_argument, NULL, OPTION_JSON},
                                          {0}};
    const char *core = NULL;
    bool is_json = false;
    for (int option; (option = options_next(argc, argv, "", words)) != -1;) {
        if (option == OPTION_CORE)
            core = optarg;
        else
            is_json = true;
    }
    if (argc - optind != !core)
        die_usage("give either one process id or --core FILE");

    struct threads threads = {0};
    int pid = core ? 0 : parse_pid(argv[optind]);
    if (core)
        threads_of_core(&threads, core);
    else
        threads_of_process(&threads, pid);
    perf_map_read(&perf_map, &threads, pid);
    print_threads(&threads, is_json);
    symlist_free(&perf_map);
    threads_free(&threads);
    return 0;
}

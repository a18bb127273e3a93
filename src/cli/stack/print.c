#include "cli/stack/print.h"
#include "cli/alloc.h"
#include "cli/escape.h"
#include "cli/text.h"
#include "common/recursion.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { DEEP_RECURSION = 100 }; /* the fewest frames to fold */

static bool is_complete(const struct thread *thread)
{
    return !thread->problem && thread->end == UNSPOOL_END_ROOT;
}

/* Why the stack ends, in a new string. */
static char *explain_end(const struct namer *namer, const struct thread *thread)
{
    if (thread->problem)
        return xstrdup(thread->problem);
    if (thread->end == UNSPOOL_END_FULL)
        return xformat("it is deeper than %d frames", thread->count);
    if (thread->end == UNSPOOL_END_NO_FILE && thread->count) {
        struct frame last = frame_of(namer, thread, thread->count - 1);
        frame_free(&last);
        if (last.location.module && last.location.error)
            return xformat("cannot use %s: %s", last.location.module,
                           unspool_error_text(last.location.error));
    }
    return xstrdup(unspool_end_text(thread->end));
}

/* ---- Text ---- */

static void print_function(const struct function *function, bool is_named, const char *mark)
{
    if (!is_named && !function->file)
        return;
    fputs("        ", stdout);
    if (is_named) {
        fputs(" in ", stdout);
        put_text(stdout, function->name ? function->name : "??");
    }
    if (function->file) {
        fputs(" at ", stdout);
        put_text(stdout, function->file);
        printf(":%" PRIu32, function->line);
    }
    puts(mark);
}

static void print_text_frame(const struct namer *namer, const struct thread *thread, int index)
{
    struct frame frame = frame_of(namer, thread, index);
    printf("  #%-3d 0x%016" PRIx64 " ", index, frame.address);
    put_text(stdout, frame.name ? frame.name : "??");
    if (frame.name)
        printf("+0x%" PRIx64, frame.location.symbol_offset);
    if (frame.location.module) {
        fputs(" (", stdout);
        put_text(stdout, frame.location.module);
        printf("+0x%" PRIx64 ")", frame.location.elf_address);
    }
    puts(frame.flags & UNSPOOL_FRAME_GUESSED ? " [guessed]" : "");
    for (size_t i = 0; i < frame.inlined_count; i++)
        print_function(&frame.inlined[i], true, " [inlined]");
    print_function(&frame.holder, frame.inlined_count, "");
    frame_free(&frame);
}

static void print_text_frames(const struct namer *namer, const struct thread *thread, bool folds)
{
    for (int at = 0; at < thread->count;) {
        struct recursion recursion = {1, 1};
        if (folds && thread->count - at >= DEEP_RECURSION)
            recursion = recursion_at(thread->ips + at, thread->count - at);
        if (recursion.length * recursion.times < DEEP_RECURSION)
            recursion = (struct recursion){1, 1};
        int length = (int)recursion.length, end = at + length * (int)recursion.times;
        for (int i = 0; i < length; i++)
            print_text_frame(namer, thread, at + i);
        if (recursion.times > 1) {
            printf("       ... #%d to #%d repeat #%d", at + length, end - 1, at);
            if (length > 1)
                printf(" to #%d", at + length - 1);
            printf(", %zu times\n", recursion.times - 1);
        }
        at = end;
    }
}

static void print_heading(const char *kind, int id, const char *name)
{
    printf("%s %d", kind, id);
    if (name) {
        fputs(" (", stdout);
        put_text(stdout, name);
        putchar(')');
    }
    putchar('\n');
}

void print_text(const struct namer *namer, const struct threads *threads, bool folds)
{
    const struct unspool_core *process = &threads->process;
    print_heading("process", process->pid, *process->name ? process->name : NULL);
    if (process->signal) {
        printf("signal %d (%s)", process->signal, strsignal(process->signal));
        printf(process->has_address ? " at address 0x%" PRIx64 "\n" : "\n", process->address);
    }
    for (const struct thread *thread = threads->list; thread < threads->list + threads->count;
         thread++) {
        putchar('\n');
        print_heading("thread", thread->tid, thread->name);
        print_text_frames(namer, thread, folds);
        if (!is_complete(thread)) {
            char *why = explain_end(namer, thread);
            fputs("  incomplete: ", stdout);
            put_text(stdout, why);
            putchar('\n');
            free(why);
        }
    }
}

/* ---- JSON ---- */

static void put_field(const char *before, const char *text)
{
    fputs(before, stdout);
    put_json(stdout, text);
}

/* Addresses are strings: many readers of JSON keep only 53 bits of a number. */
static void put_address(const char *before, bool is_known, uint64_t address)
{
    printf(is_known ? "%s\"0x%" PRIx64 "\"" : "%snull", before, address);
}

static void put_number(const char *before, bool is_known, uint64_t number)
{
    printf(is_known ? "%s%" PRIu64 : "%snull", before, number);
}

static void put_place(const struct function *function)
{
    put_field(", \"file\": ", function->file);
    put_number(", \"line\": ", function->line, function->line);
}

static void print_json_frame(const struct namer *namer, const struct thread *thread, int index)
{
    struct frame frame = frame_of(namer, thread, index);
    const struct unspool_location *location = &frame.location;
    char *id = location->build_id ? hex_text(location->build_id, location->build_id_size) : NULL;
    put_address("{\"address\": ", true, frame.address);
    put_field(", \"name\": ", frame.name);
    put_number(", \"offset\": ", frame.name, location->symbol_offset);
    put_field(", \"module\": ", location->module);
    put_address(", \"module_address\": ", location->module, location->elf_address);
    put_field(", \"build_id\": ", id);
    printf(", \"exact\": %s, \"guessed\": %s", frame.flags & UNSPOOL_FRAME_EXACT ? "true" : "false",
           frame.flags & UNSPOOL_FRAME_GUESSED ? "true" : "false");
    put_place(&frame.holder);
    fputs(", \"inlined\": [", stdout);
    for (size_t i = 0; i < frame.inlined_count; i++) {
        put_field(i ? ", {\"name\": " : "{\"name\": ", frame.inlined[i].name);
        put_place(&frame.inlined[i]);
        putchar('}');
    }
    fputs("]}", stdout);
    free(id);
    frame_free(&frame);
}

static void print_json_thread(const struct namer *namer, const struct thread *thread)
{
    char *why = explain_end(namer, thread);
    printf("  {\"tid\": %d", thread->tid);
    put_field(", \"name\": ", thread->name);
    printf(", \"complete\": %s", is_complete(thread) ? "true" : "false");
    put_field(", \"end\": ", why);
    free(why);
    fputs(", \"frames\": [", stdout);
    for (int i = 0; i < thread->count; i++) {
        fputs(i ? ",\n    " : "\n    ", stdout);
        print_json_frame(namer, thread, i);
    }
    fputs("]}", stdout);
}

void print_json(const struct namer *namer, const struct threads *threads)
{
    const struct unspool_core *process = &threads->process;
    puts("{\"threads\": [");
    for (size_t i = 0; i < threads->count; i++) {
        if (i)
            puts(",");
        print_json_thread(namer, &threads->list[i]);
    }
    printf("\n], \"pid\": %d", process->pid);
    put_field(", \"program\": ", *process->name ? process->name : NULL);
    put_number(", \"signal\": ", process->signal, (unsigned)process->signal);
    put_address(", \"fault_address\": ", process->has_address, process->address);
    puts("}");
}

/* unspool_print. Safe anywhere, so it has no stdio. */
#include <errno.h>
#include <poll.h>

#include "common/checkers.h"
#include "common/hex.h"
#include "common/pages.h"
#include "common/recursion.h"
#include "common/site.h"
#include "common/utf8.h"
#include "image/decompressors.h"
#include "local/loader.h"
#include "local/source.h"
#include "local/trace.h"

enum {
    FIRST_FRAMES = 128, /* on the stack: a process may crash because it is out of memory */
    FRAMES_MAX = 1 << 25,
    /* Recursion that never repeats itself cannot be folded, so the middle is left out. */
    INNER_FRAMES = 200,
    OUTER_FRAMES = 50,
};

struct stack {
    uint64_t *ips;
    uint8_t *flags;
    size_t count;
    enum unspool_end end;
};

/* ---- Writing ---- */

struct printer {
    int fd, error;
    int lack; /* the first library that a file needed in vain */
    const struct stack *stack;
    size_t frame;
    size_t size;
    char text[1024];
};

static bool wait_for_room(int fd)
{
    enum { PATIENCE_SECONDS = 5 };
    struct pollfd room = {fd, POLLOUT, 0};
    long patience[2] = {PATIENCE_SECONDS, 0}; /* a struct timespec */
    long ready = sys_call(SYS_ppoll, (long)&room, 1, (long)patience, 0, 0, 0);
    return ready > 0 || ready == -EINTR;
}

static void flush(struct printer *printer)
{
    for (size_t done = 0; done < printer->size && !printer->error;) {
        long count = sys_call(SYS_write, printer->fd, (long)(printer->text + done),
                              (long)(printer->size - done), 0, 0, 0);
        if (count > 0)
            done += count;
        else if (count != -EINTR && (count != -EAGAIN || !wait_for_room(printer->fd)))
            printer->error = count ? (int)count : -EIO;
    }
    printer->size = 0;
}

static NOINLINE void put_byte(struct printer *printer, char byte)
{
    if (printer->size == sizeof printer->text)
        flush(printer);
    printer->text[printer->size++] = byte;
}

static void put(struct printer *printer, const char *text)
{
    while (*text)
        put_byte(printer, *text++);
}

/* Returns the number of digits. */
static NOINLINE int put_number(struct printer *printer, uint64_t number, unsigned base, int least)
{
    char digits[20];
    int count = 0;
    for (; number || count < least; number /= base)
        digits[count++] = hex_digit(number % base);
    for (int i = count; i--;)
        put_byte(printer, digits[i]);
    return count;
}

static void put_decimal(struct printer *printer, const char *before, uint64_t number)
{
    put(printer, before);
    put_number(printer, number, 10, 1);
}

/* A name from a file must not drive the terminal, or forge a line. */
static void put_name(struct printer *printer, const char *before, const char *name)
{
    put(printer, before);
    while (*name) {
        size_t length = printable_length(name);
        if (!length) {
            put(printer, "\\x");
            put_number(printer, (uint8_t)*name++, 16, 2);
        }
        while (length--)
            put_byte(printer, *name++);
    }
}

/* ---- Frames ---- */

static int put_function(void *arg, const struct unspool_source *source)
{
    struct printer *printer = arg;
    put(printer, "#");
    for (int width = put_number(printer, printer->frame, 10, 1); width < 3; width++)
        put(printer, " ");
    put(printer, " 0x");
    put_number(printer, printer->stack->ips[printer->frame], 16, 16);
    put_name(printer, " ", source->name ? source->name : "??");
    if (source->file)
        put_name(printer, " at ", source->file);
    if (source->file && source->line)
        put_decimal(printer, ":", source->line);

    if (source->is_inlined) {
        put(printer, " [inlined]");
    } else if (source->module) {
        put_name(printer, " (", source->module);
        put(printer, "+0x");
        put_number(printer, source->elf_address, 16, 1);
        put(printer, ")");
    }
    if (!source->is_inlined && printer->stack->flags[printer->frame] & UNSPOOL_FRAME_GUESSED)
        put(printer, " [guessed]");
    put(printer, "\n");
    if (!printer->lack && usp_error_is_lack(source->error))
        printer->lack = source->error;
    return 0;
}

static void put_frame(struct printer *printer, size_t frame)
{
    const struct stack *stack = printer->stack;
    uint64_t site = trace_site(stack->ips, stack->flags, (int)stack->count, (int)frame);
    printer->frame = frame;
    if (usp_local_source(site, put_function, printer) < 0)
        put_function(printer, &(struct unspool_source){0});
    /* Each frame is out before the next is looked up, in case the process is killed meanwhile. */
    flush(printer);
}

static void put_span(struct printer *printer, size_t first, size_t end)
{
    put_decimal(printer, "     ... #", first);
    put_decimal(printer, " to #", end - 1);
}

static void put_recursion(struct printer *printer, size_t first, struct recursion recursion)
{
    for (size_t i = 0; i < recursion.length && !printer->error; i++)
        put_frame(printer, first + i);
    if (recursion.times == 1)
        return;
    put_span(printer, first + recursion.length, first + recursion.length * recursion.times);
    put_decimal(printer, " repeat #", first);
    if (recursion.length > 1)
        put_decimal(printer, " to #", first + recursion.length - 1);
    put_decimal(printer, ", ", recursion.times - 1);
    put(printer, " times\n");
}

static void put_stack(struct printer *printer)
{
    const struct stack *stack = printer->stack;
    for (size_t frame = 0, shown = 0; frame < stack->count && !printer->error;) {
        if (shown >= INNER_FRAMES && stack->count - frame > OUTER_FRAMES + 1) {
            put_span(printer, frame, stack->count - OUTER_FRAMES);
            put(printer, " are left out\n");
            frame = stack->count - OUTER_FRAMES;
        }
        struct recursion recursion = recursion_at(stack->ips + frame, stack->count - frame);
        put_recursion(printer, frame, recursion);
        frame += recursion.length * recursion.times;
        shown += recursion.length;
    }
    if (printer->lack) {
        put(printer, "note: ");
        put(printer, unspool_error_text(printer->lack));
        put(printer, "; see unspool_load_decompressors(3)\n");
    }
    put(printer, "end: ");
    put(printer, unspool_end_text(stack->end));
    put(printer, "\n");
    flush(printer);
}

int usp_print(int fd, const ucontext_t *context, const struct caller *caller);

int usp_print(int fd, const ucontext_t *context, const struct caller *caller)
{
    MUTE_SANITIZERS();
    uint64_t ips[FIRST_FRAMES];
    uint8_t flags[FIRST_FRAMES];
    struct stack stack = {ips, flags, 0, UNSPOOL_END_FULL};
    struct pages room = {0};
    bool was_distrusted = usp_loader_distrust_heap(true);
    for (size_t max = FIRST_FRAMES;;) {
        stack.count = usp_local_trace(context, 0, (void **)stack.ips, stack.flags, (int)max,
                                      &stack.end, caller);
        struct pages more;
        max *= 8;
        if (stack.end != UNSPOOL_END_FULL || max > FRAMES_MAX ||
            usp_pages_new(&more, max * (sizeof *ips + sizeof *flags)))
            break;
        pages_free(&room);
        room = more;
        stack.ips = room.data;
        stack.flags = (uint8_t *)(stack.ips + max);
    }

    struct printer printer = {.fd = fd, .stack = &stack};
    put_stack(&printer);
    usp_loader_distrust_heap(was_distrusted);
    pages_free(&room);
    return printer.error ? printer.error : (int)stack.count;
}

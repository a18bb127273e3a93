/* How much of a signal stack a trace dirties below its handler, from the process's first on. */
#include "harm.h"
#include "support/sites.h"

enum { STACK_BYTES = 32 << 10, PAINT = 0xa5 };

static unsigned char stack[STACK_BYTES];
static uintptr_t handler_sp;
static void *ips[FRAMES_MAX];
static int entry, count;
static struct shadow shadow;
static long most; /* bytes used */

/* The cursor and the context are the caller's, and so are not counted. */
static FRAME void on_signal(int number, siginfo_t *info, void *interrupted)
{
    (void)number, (void)info, (void)interrupted;
    static unw_context_t context;
    static unw_cursor_t cursor;
    static int status;
    __asm__ volatile(ON_HOST("mov %%rsp, %0", "mov %0, sp")
                     : ON_HOST("=m", "=r")(handler_sp)
                     :
                     : "memory");
    if (entry == ENTRY_STEP) {
        unw_getcontext(&context);
        unw_init_local(&cursor, &context);
        count = entry_walk(&cursor, ips, FRAMES_MAX, &status);
    } else {
        count = entry_trace(entry, ips, FRAMES_MAX);
    }
}

static FRAME void measure(void *unused)
{
    (void)unused;
    SHADOW_ENTER(&shadow);
    SHADOW_ALLOW_GAP(&shadow);
    memset(stack, PAINT, STACK_BYTES);
    raise(SIGUSR1);
    const volatile unsigned char *lowest = stack;
    while (*lowest == PAINT)
        lowest++;
    long used = (long)(handler_sp - (uintptr_t)lowest);
    most = used > most ? used : most;
    must(shadow_matches(&shadow, ips, count));
}

static FRAME void landing(struct shadow *notes, uintptr_t return_address)
{
    SHADOW_SCOPE(caller, notes, return_address);
    SHADOW_ENTER(notes);
    for (volatile int round = 0; round < 4; round++)
        measure(NULL);
}

/* Frames that take the unwinder's deeper paths. */
through_fn by_expression, without_cfi;
__asm__(".pushsection .text\n"
#ifdef __x86_64__
        "by_expression: .cfi_startproc; mov %rsi, %rax; mov (%rsp), %rsi; push %rbx\n"
        ".cfi_escape 0x0f, 6, 0x77, 0, 0x38, 0x12, 0x22, 0x22\n"
        "call *%rax; pop %rbx; ret; .cfi_endproc\n"
        "without_cfi: push %rbp; mov %rsp, %rbp; mov %rsi, %rax; mov 8(%rbp), %rsi\n"
        "call *%rax; pop %rbp; ret\n"
#else
        "by_expression: .cfi_startproc; mov x16, x1; mov x1, x30; str x30, [sp, #-16]!\n"
        ".cfi_escape 0x0f, 6, 0x8f, 0, 0x38, 0x12, 0x22, 0x22; .cfi_offset x30, -16\n"
        "blr x16; ldr x30, [sp], #16; ret; .cfi_endproc\n"
        "without_cfi: stp x29, x30, [sp, #-16]!; mov x29, sp; mov x16, x1; mov x1, x30\n"
        "blr x16; ldp x29, x30, [sp], #16; ret\n"
#endif
        ".popsection");

DEFINE_SITES(many_sites, 300);

static void through_plain_code(void)
{
    landing(&shadow, SHADOW_GAP);
}

static void while_the_table_grows(void)
{
    many_sites(measure, NULL);
}

static void through_an_expression(void)
{
    by_expression(&shadow, landing);
}

static void through_code_without_cfi(void)
{
    without_cfi(&shadow, landing);
}

static void through_a_library(void)
{
    void *library;
    load_plugin("./plugin.so", &library)(&shadow, landing);
}

static void through_a_library_without_id(void)
{
    void *library;
    load_plugin("./plugin-bare.so", &library)(&shadow, landing);
}

static void through_a_library_without_index(void)
{
    void *library;
    load_plugin("./plugin-no-index.so", &library)(&shadow, landing);
}

#define SCENE(function)     \
    {                       \
#function, function \
    }

int main(void)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenes[] = {SCENE(through_plain_code),
                  SCENE(while_the_table_grows),
                  SCENE(through_an_expression),
                  SCENE(through_code_without_cfi),
                  SCENE(through_a_library),
                  SCENE(through_a_library_without_id),
                  SCENE(through_a_library_without_index)};
    int status = 0;
    use_signal_stack(stack, STACK_BYTES);
    handle(SIGUSR1, on_signal, SA_ONSTACK);
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++) {
        printf("%-32s", scenes[i].name);
        for (entry = 0; entry < ENTRY_COUNT; entry++) {
            pid_t child = fork_watched();
            if (!child) {
                scenes[i].run();
                dprintf(1, " %s %ld", entry_name(entry), most);
                _exit(most <= 0 || most > TRACE_STACK_BYTES);
            }
            const char *fate = wait_for(child);
            if (fate)
                printf(" (%s)", fate);
            status |= fate != NULL;
        }
        puts("");
    }
    return status;
}

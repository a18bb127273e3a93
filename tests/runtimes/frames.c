/* The frames and stacks that runtimes make, in small. Each is walked by every local entry, and from
 * another process. Usage: frames CASE [ARGUMENT] */
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>

#include "exact/outside.h"
#include "support/probe.h"

static struct shadow shadow;

static FRAME void look(void)
{
    SHADOW_ENTER(&shadow);
    probe(&shadow);
    ucontext_t context;
    struct whole_trace trace;
    getcontext(&context);
    trace.count = unspool_trace(&context, 0, trace.ips, trace.flags, MAX_FRAMES, &trace.end);
    probe_compare(&shadow, "unspool_trace", 0, trace.ips, trace.count);
    if (!outside_agrees(context.uc_mcontext.gregs, &trace))
        probe_fault("unspool_space_unwind", 0, "differs from", "the local trace");
}

/* For assembly that keeps a frame pointer, and calls the function that uses this. */
#define NOTE_CALLERS_CALLER() \
    SHADOW_SCOPE(noted, &shadow, (*(uintptr_t **)__builtin_frame_address(0))[1])

/* ---- A generated interpreter that calls by a push and a jump, as the JVM's does ---- */

extern const char interpreter[], interpreter_end[];
__asm__(".pushsection .rodata\n"
        "interpreter: push %rbp; mov %rsp, %rbp; sub $32, %rsp\n"
        "    lea 1f(%rip), %rax; push %rax; jmp 2f; .fill 16, 1, 0x90\n"
        "1:  leave; ret; .fill 16, 1, 0x90\n"
        "2:  push %rbp; mov %rsp, %rbp; sub $48, %rsp; call *%rdi; leave; ret\n"
        "interpreter_end: .popsection");

static FRAME void native_method(void)
{
    uintptr_t **method = *(uintptr_t ***)__builtin_frame_address(0);
    SHADOW_SCOPE(interpreted, &shadow, method[0][1]);
    NOTE_CALLERS_CALLER();
    SHADOW_ENTER(&shadow);
    look();
}

static FRAME void pushed_return(void)
{
    SHADOW_ENTER(&shadow);
    void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (code == MAP_FAILED)
        abort();
    memcpy(code, interpreter, interpreter_end - interpreter);
    mprotect(code, 4096, PROT_READ | PROT_EXEC);
    ((void (*)(void (*)(void)))code)(native_method);
}

/* ---- Small stacks from a pool, in the order of the argument's digits, as OCaml 5's are ---- */

static _Alignas(16) char pool[10][640], large_stack[1 << 16];
static const char *order;

void call_on_stack(void (*function)(void), char *top);
__asm__(".pushsection .text\ncall_on_stack: .cfi_startproc\n"
        "    push %rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16\n"
        "    mov %rsp, %rbp; .cfi_def_cfa_register rbp\n"
        "    mov %rsi, %rsp; call *%rdi\n"
        "    leave; .cfi_def_cfa rsp, 8; ret\n"
        ".cfi_endproc; .popsection");

static void next_segment(void);

static FRAME void on_segment(void)
{
    NOTE_CALLERS_CALLER();
    SHADOW_ENTER(&shadow);
    if (order)
        next_segment();
    else
        look();
}

static FRAME void next_segment(void)
{
    SHADOW_ENTER(&shadow);
    char digit = *order;
    order = digit ? order + 1 : NULL;
    call_on_stack(on_segment,
                  digit ? pool[digit - '0'] + sizeof *pool : large_stack + sizeof large_stack);
}

/* ---- A switch without CFI that keeps the old rsp in thread-local storage, as Go's does ---- */

__thread uintptr_t former_sp;

void call_on_system_stack(void (*function)(void), char *top);
__asm__(".pushsection .text; .p2align 4\n"
        "call_on_system_stack: push %rbp; mov %rsp, %rbp\n"
        "    mov %rsp, %fs:former_sp@tpoff; mov %rsi, %rsp; call *%rdi\n"
        "    mov %fs:former_sp@tpoff, %rsp; pop %rbp; ret; .popsection");

static FRAME void use_system_stack(char *system_stack)
{
    SHADOW_ENTER(&shadow);
    order = NULL;
    call_on_system_stack(on_segment, system_stack);
}

/* The system stack lies above the goroutine's, so the walk must go down. */
static FRAME void start_goroutine(void)
{
    SHADOW_ALLOW_GAP(&shadow);
    use_system_stack(large_stack + sizeof large_stack);
}

/* ---- CFI that takes `word` for the return address, as when Tarantool lists a fiber ---- */

void call_over(void (*function)(void), const void *word);
extern const char after_padding[];
__asm__(".pushsection .text\n"
        "call_over: .cfi_startproc; push %rsi; call *%rdi; pop %rsi; ret; .cfi_endproc\n"
        "    .fill 16, 1, 0x90\n"
        "after_padding: .cfi_startproc; ret; .cfi_endproc; .popsection");

static FRAME void called_over(void)
{
    SHADOW_SCOPE(noted, &shadow, ((uintptr_t *)__builtin_frame_address(0))[3]);
    SHADOW_ENTER(&shadow);
    look();
}

static FRAME void hide_return(const void *word)
{
    SHADOW_ENTER(&shadow);
    call_over(called_over, word);
}

/* ---- A function with no way out. Only its prologue tells, if there are no tables. ---- */

static FRAME _Noreturn void give_up(char why)
{
    volatile char message[88];
    SHADOW_ENTER(&shadow);
    message[0] = why;
    look();
    exit(probe_verdict() + message[0]);
}

/* ---- A fiber whose first function has a null return address, as Ruby's do ---- */

_Noreturn void start_fiber(void (*function)(void), char *top);
__asm__(".pushsection .text\nstart_fiber: mov %rsi, %rsp; push $0; jmp *%rdi; .popsection");

static FRAME _Noreturn void fiber(void)
{
    shadow.depth = 0;
    probe_state.must_end = true;
    give_up(0);
}

/* ---- Fibers' first functions that branch to a cold part, as gcc lays it out ---- */

#define WITH_COLD_PART(name, cold)                                                 \
    void name(void);                                                               \
    __asm__(".pushsection .text\n" #name ": .cfi_startproc\n"                      \
            "    push %rbx; .cfi_def_cfa_offset 16\n"                              \
            "1:  call see_fiber_end; test %eax, %eax; jne 2f; jmp 1b\n"            \
            ".cfi_endproc; int3; 2: .cfi_startproc; .cfi_def_cfa_offset 16\n" cold \
            "\n.cfi_endproc; .popsection")

WITH_COLD_PART(cold_return, "pop %rbx; .cfi_def_cfa_offset 8; ret");
WITH_COLD_PART(cold_tail_call, "pop %rbx; .cfi_def_cfa_offset 8; jmp cold_return");
WITH_COLD_PART(cold_abort, "js 1b; call abort@PLT");

/* The null return address is a root if neither part has a way out, and otherwise damage. */
FRAME __attribute__((used)) _Noreturn void see_fiber_end(void)
{
    ucontext_t context;
    struct whole_trace trace;
    getcontext(&context);
    trace.count = unspool_trace(&context, 0, trace.ips, trace.flags, MAX_FRAMES, &trace.end);
    printf("%d frames: %s\n", trace.count, unspool_end_text(trace.end));
    exit(trace.count != 2 || !outside_agrees(context.uc_mcontext.gregs, &trace) ||
         trace.end != (strcmp(order, "abort") ? UNSPOOL_END_BAD_ADDRESS : UNSPOOL_END_ROOT));
}

static void start_cold_fiber(void)
{
    start_fiber(!strcmp(order, "abort")    ? cold_abort
                : !strcmp(order, "return") ? cold_return
                                           : cold_tail_call,
                large_stack + sizeof large_stack);
}

/* ---- A trace after every instruction of glibc's clone, on both of its sides ---- */

static volatile bool is_stepping;
static pid_t creator;

static FRAME void on_step(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    greg_t *regs = ((ucontext_t *)context)->uc_mcontext.gregs;
    regs[REG_EFL] = is_stepping ? regs[REG_EFL] | TRAP_FLAG : regs[REG_EFL] & ~TRAP_FLAG;
    struct whole_trace trace;
    trace.count = unspool_trace(context, 0, trace.ips, trace.flags, MAX_FRAMES, &trace.end);
    /* The child is at most in its function, which clone has called. */
    bool is_right = getpid() == creator ? shadow_matches(&shadow, trace.ips, trace.count) &&
                                              outside_agrees(regs, &trace)
                                        : trace.count <= 2;
    if (!is_right || trace.end != UNSPOOL_END_ROOT)
        probe_fault("unspool_trace", 0, "is wrong in clone:", unspool_end_text(trace.end));
    probe_state.probes++;
}

static FRAME int newborn(void *unused)
{
    (void)unused;
    is_stepping = false;
    __asm__ volatile("nop" ::: "memory");
    return probe_state.faults || probe_state.probes < 3;
}

static FRAME void create_thread(void)
{
    SHADOW_ENTER(&shadow);
    SHADOW_ALLOW_GAP(&shadow);
    creator = getpid();
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO}, NULL);
    is_stepping = true;
    __asm__ volatile("int3" ::: "memory");
    pid_t child = clone(newborn, large_stack + sizeof large_stack, SIGCHLD, NULL);
    is_stepping = false;
    int status;
    probe_state.faults += waitpid(child, &status, 0) != child || status;
}

/* ---- Code that goes on as clone does, but after another system call ---- */

void signal_self(pid_t self);
__asm__(".pushsection .text\nsignal_self: push %rbp; mov $10, %esi; mov $62, %eax; syscall\n"
        "test %eax, %eax; jne 1f; xor %ebp, %ebp; 1: pop %rbp; ret; .popsection");

static FRAME void on_signal_to_self(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    void *ips[MAX_FRAMES];
    int count = unspool_trace(context, 0, ips, NULL, MAX_FRAMES, NULL);
    probe_state.faults += !shadow_matches(&shadow, ips, count);
    probe_state.probes++;
}

static FRAME void resemble_clone(void)
{
    SHADOW_ENTER(&shadow);
    SHADOW_ALLOW_GAP(&shadow);
    sigaction(SIGUSR1,
              &(struct sigaction){.sa_sigaction = on_signal_to_self, .sa_flags = SA_SIGINFO}, NULL);
    signal_self(getpid());
}

int main(int argc, char **argv)
{
    SHADOW_ENTER(&shadow);
    const char *name = argc > 1 ? argv[1] : "";
    order = argc > 2 ? argv[2] : "";
    outside_start();
    probe_state.must_reach_root = true;
    if (!strcmp(name, "pushed-return"))
        pushed_return();
    else if (!strcmp(name, "small-stacks"))
        next_segment();
    else if (!strcmp(name, "system-stack"))
        call_on_stack(start_goroutine, large_stack + 4096);
    else if (!strcmp(name, "hidden-return"))
        hide_return(strcmp(order, "code") ? large_stack : after_padding);
    else if (!strcmp(name, "no-return"))
        give_up(0);
    else if (!strcmp(name, "fiber"))
        start_fiber(fiber, large_stack + sizeof large_stack);
    else if (!strcmp(name, "cold-part"))
        start_cold_fiber();
    else if (!strcmp(name, "new-thread"))
        create_thread();
    else if (!strcmp(name, "no-new-thread"))
        resemble_clone();
    return probe_verdict();
}

#include "x86_64/guess/landmarks.h"

#include "common/cold.h"
#include "common/sys.h"
#include "x86_64/arch.h"

AUDIT_PATH uint64_t usp_skip_endbr64(struct code_window *window, uint64_t address)
{
    return address + (CODE_IS(window, address, "\xf3\x0f\x1e\xfa") ? 4 : 0);
}

/* mov $SYS_rt_sigreturn, %rax (or %eax); syscall */
bool usp_is_in_restorer(struct code_window *window, uint64_t pc, bool is_exact)
{
    static const char wide[] = "\x48\xc7\xc0\x0f\0\0\0\x0f\x05",
                      narrow[] = "\xb8\x0f\0\0\0\x0f\x05";
    if (is_exact && CODE_IS(window, pc, "\x0f\x05"))
        return CODE_IS(window, pc - 7, wide) || CODE_IS(window, pc - 5, narrow);
    return CODE_IS(window, pc, narrow) || CODE_IS(window, pc, wide);
}

/* glibc's __start_context: mov %rbx, %rsp; mov (%rsp), %rdi (once pop %rdi); test %rdi, %rdi */
static bool is_context_exit(struct code_window *window, uint64_t address)
{
    return CODE_IS(window, address, "\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff") ||
           CODE_IS(window, address, "\x48\x89\xdc\x5f\x48\x85\xff");
}

/* Boost.Context's: xor %rdi, %rdi; call _exit; hlt. Before it may come the code at which a fiber
 * starts: push %rbp; jmp *%rbx. */
static bool is_fcontext_exit(struct code_window *window, uint64_t address)
{
    address += CODE_IS(window, address, "\x55");
    if (CODE_IS(window, address, "\xff\xe3"))
        address = usp_skip_endbr64(window, address + 2);
    return CODE_IS(window, address, "\x48\x31\xff\xe8") && CODE_IS(window, address + 8, "\xf4");
}

/* Go's runtime.goexit: nop; call; nop; padding. A goroutine returns to its second byte. */
static bool is_goroutine_exit(struct code_window *window, uint64_t address)
{
    enum { ALIGNMENT = 16 };
    uint64_t start = address - address % ALIGNMENT;
    return address - start <= 1 && CODE_IS(window, start, "\x90\xe8") &&
           CODE_IS(window, start + 6, "\x90\xcc");
}

AUDIT_PATH bool usp_x86_64_is_coroutine_exit(struct code_window *window, uint64_t address)
{
    if (is_goroutine_exit(window, address))
        return true;
    address = usp_skip_endbr64(window, address);
    return is_context_exit(window, address) || is_fcontext_exit(window, address);
}

/* pop %rax; jmp badmcall2. Later releases add a nop before, and pop %rbp between. */
bool usp_is_after_scheduler(struct code_window *window, uint64_t pc)
{
    pc += CODE_IS(window, pc, "\x90");
    return CODE_IS(window, pc, "\x58\xe9") || CODE_IS(window, pc, "\x58\x5d\xe9");
}

/* The child's side of musl's clone: xor %ebp, %ebp; pop %rdi; call *%r9; then SYS_exit. */
bool usp_is_in_thread_start(struct code_window *window, uint64_t pc)
{
    static const char child[] = "\x31\xed\x5f\x41\xff\xd1\x89\xc7\x31\xc0\xb0\x3c\x0f\x05";
    const uint8_t *code = usp_code_window_at(window, pc, 1);
    uint8_t byte = code ? *code : 0;
    for (size_t offset = 0; offset < sizeof child - 1; offset++)
        if ((uint8_t)child[offset] == byte && CODE_IS(window, pc - offset, child))
            return true;
    return false;
}

/* Whether the number of clone or clone3 is loaded shortly before `call`. musl sets al alone. */
static bool loads_clone(struct code_window *window, uint64_t call)
{
    enum { SET_UP_BYTES = 48 };
    for (uint64_t at = call - 2; call - at <= SET_UP_BYTES; at--)
        if (CODE_IS(window, at, "\xb8\x38\0\0\0") || CODE_IS(window, at, "\xb8\xb3\x01\0\0") ||
            CODE_IS(window, at, "\xb0\x38"))
            return true;
    return false;
}

/* Both sides of a clone go on after its system call and test the result. Then the child clears
 * rbp, or sets rsp. */
bool usp_is_after_clone(struct code_window *window, uint64_t pc)
{
    enum { CALL_BYTES = 2, TEST_BYTES = 16 };
    for (uint64_t after = pc; pc - after < TEST_BYTES && after % PAGE_BYTES >= CALL_BYTES;
         after--) {
        if (!CODE_IS(window, after - 2, "\x0f\x05"))
            continue;
        struct instruction now;
        bool has_branched = false;
        for (uint64_t at = after;
             at - after < TEST_BYTES && usp_code_window_decode(window, at, &now);
             at += now.length) {
            if (CODE_IS(window, at, "\x31\xed") || CODE_IS(window, at, "\x48\x89\xf4"))
                return at >= pc && has_branched && loads_clone(window, after - 2);
            has_branched |= now.operation == OP_BRANCH;
            if (now.writes || instruction_moves_sp(&now))
                break;
        }
        break;
    }
    return false;
}

/* Linkers used to give a library the start of its text as an entry point, so the code there must
 * also begin as no function does. */
bool usp_is_in_entry(struct code_window *window, uint64_t entry, uint64_t pc, bool is_exact)
{
    enum { ENTRY_BYTES = 128 };
    if (!entry || pc - entry >= ENTRY_BYTES)
        return false;
    uint64_t address = usp_skip_endbr64(window, entry);
    struct instruction now;
    /* ld.so's passes rsp to its first call, and goes on after it. Any other ends in a call. */
    bool is_loader = CODE_IS(window, address, "\x48\x89\xe7");
    bool clears_rbp =
        CODE_IS(window, address, "\x31\xed") || CODE_IS(window, address, "\x48\x31\xed");
    if (!is_loader && !clears_rbp &&
        !(usp_code_window_decode(window, address, &now) &&
          (now.operation == OP_POP || (now.operation == OP_MASK && now.reg == CPU_RSP))))
        return false;

    while (address < pc) {
        if (!usp_code_window_decode(window, address, &now) || now.operation >= OP_JUMP)
            return false;
        address += now.length;
        if (now.operation == OP_CALL && !is_loader)
            return address == pc && !is_exact;
    }
    return true;
}

/* pause; lfence */
bool usp_is_speculation_trap(struct code_window *window, uint64_t address)
{
    return CODE_IS(window, address, "\xf3\x90\x0f\xae\xe8");
}

/* mov %reg, (%rsp); ret, or else lea 8(%rsp), %rsp; ret */
bool usp_is_thunk_tail(struct code_window *window, uint64_t address)
{
    const uint8_t *code = usp_code_window_at(window, address, 5);
    return code && (((code[0] & 0xfb) == 0x48 && code[1] == 0x89 && (code[2] & 0xc7) == 0x04 &&
                     code[3] == 0x24 && code[4] == 0xc3) ||
                    CODE_IS(window, address, "\x48\x8d\x64\x24\x08\xc3"));
}

/* push GOT+8(%rip); mov GOT+16(%rip), %r11 */
bool usp_is_lazy_retpoline(struct code_window *window, uint64_t address)
{
    return CODE_IS(window, address - 13, "\xff\x35") &&
           CODE_IS(window, address - 7, "\x4c\x8b\x1d");
}

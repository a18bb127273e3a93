/* The accessors of a thread that is stopped under ptrace. target.c has the rest. */
#include <errno.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <unspool/libunwind-ptrace.h>

#include "compat/target.h"
#include "local/host.h"
#include "remote/syscall.h"

extern const int _UPT_reg_offset[UNW_REG_LAST + 1];

void *_UPT_create(pid_t tid)
{
    struct target *target = malloc(sizeof *target);
    /* 0 would mean a core. Like any id that names no thread, it fails at first use. */
    if (target && usp_target_init(target, tid ? tid : -1))
        return target;
    free(target);
    return NULL;
}
EXPORT_FORWARDED(_UPT_create);

void _UPT_destroy(void *target)
{
    if (target)
        usp_target_release(target);
    free(target);
}
EXPORT_FORWARDED(_UPT_destroy);

/* Clients print errno after a failure. */
static bool request(const struct target *target, int what, uint64_t address, uint64_t data)
{
    long result = sys_call(SYS_ptrace, what, target->pid, (long)address, (long)data, 0, 0);
    if (result)
        errno = (int)-result;
    return !result;
}

/* Reads go to the tracee every time: nothing tells us when it has run. */
int _UPT_access_mem(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                    void *arg)
{
    (void)space;
    struct target *target = arg;
    if (write) {
        target->stack.size = 0;
        return request(target, PTRACE_POKEDATA, address, *value) ? 0 : -UNW_EINVAL;
    }
    /* The first reads even protected pages, but only for the tracer's own thread. */
    return request(target, PTRACE_PEEKDATA, address, (uint64_t)value) ||
                   (errno == ESRCH && usp_target_read(target, address, value, 8) == 8)
               ? 0
               : -UNW_EINVAL;
}
EXPORT_FORWARDED(_UPT_access_mem);

#if defined(__x86_64__)
static bool access_reg(const struct target *target, unsigned reg, uint64_t *value, bool write)
{
    return reg < CONTEXT_REGISTERS &&
           request(target, write ? PTRACE_POKEUSER : PTRACE_PEEKUSER, _UPT_reg_offset[reg],
                   write ? *value : (uint64_t)value);
}
#else
/* ptrace has only whole sets of registers here. */
static bool access_reg(const struct target *target, unsigned reg, uint64_t *value, bool write)
{
    uint64_t words[USER_REGS_COUNT], regs[REGISTERS_MAX];
    struct iovec set = {words, sizeof words};
    if (reg == NUMBER_VECTOR_LENGTH) {
        bool is_read =
            !write && request(target, PTRACE_GETREGSET, REGSET_MORE, (uint64_t)&set) &&
            HOST->read_regset(REGSET_MORE, (struct span){set.iov_base, set.iov_len, 0}, regs);
        if (is_read)
            *value = regs[COLUMN_VECTOR_LENGTH];
        return is_read;
    }
    if (reg >= CONTEXT_REGISTERS || !request(target, PTRACE_GETREGSET, NT_PRSTATUS, (uint64_t)&set))
        return false;
    *(write ? &words[reg] : value) = write ? *value : words[reg];
    return !write || request(target, PTRACE_SETREGSET, NT_PRSTATUS, (uint64_t)&set);
}
#endif

int _UPT_access_reg(unw_addr_space_t space, unw_regnum_t reg, unw_word_t *value, int write,
                    void *target)
{
    (void)space;
    return access_reg(target, reg, value, write) ? 0 : -UNW_EBADREG;
}
EXPORT_FORWARDED(_UPT_access_reg);

int _UPT_resume(unw_addr_space_t space, unw_cursor_t *cursor, void *target)
{
    (void)cursor;
    usp_target_visit(target, space);
    return request(target, PTRACE_CONT, 0, 0) ? 0 : -UNW_EUNSPEC;
}
EXPORT_FORWARDED(_UPT_resume);

unw_word_t _UPT_ptrauth_insn_mask(unw_addr_space_t space, void *target)
{
    (void)space, (void)target;
    return ~host_code_mask() << 9 >> 9; /* the top byte and the bit under it are never part of it */
}
EXPORT_FORWARDED(_UPT_ptrauth_insn_mask);

#include "common/checked.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/uio.h>

#include "common/checkers.h"
#include "common/keys.h"
#include "common/sys.h"

enum { PROBE_UNCHOSEN, PROBE_BY_MASK, PROBE_BY_FUTEX, PROBE_NEVER };

static _Atomic unsigned char chosen_probe;

int usp_checked_compare(uint64_t address, uint32_t value)
{
    /* Nobody is woken, or moved to the other word. */
    enum { COMPARE_AND_REQUEUE = 4, PRIVATE = 128 };
    static uint32_t other;
    MUTE(CHECKER_MEMCHECK);
    return (int)sys_call(SYS_futex, (long)address, COMPARE_AND_REQUEUE | PRIVATE, 0, 0,
                         (long)&other, value);
}

static bool probe_by(unsigned probe, uint64_t address)
{
    enum { NO_OPERATION = -1, SET_BYTES = 8 };
    /* The offset keeps the pointer from being null, which would mean "no set". */
    address = page_down(host_untagged(address)) + SET_BYTES;
    /* The kernel copies the set in before it rejects the operation, so nothing changes. */
    if (likely(probe == PROBE_BY_MASK))
        return sys_call(SYS_rt_sigprocmask, NO_OPERATION, (long)address, 0, SET_BYTES, 0, 0) ==
               -EINVAL;
    int result = probe == PROBE_BY_FUTEX ? usp_checked_compare(address, 0) : -EFAULT;
    return !result || result == -EAGAIN;
}

/* An emulator or a filter may give one answer for every address, so a probe must first tell a
 * readable page from one that is not. memcheck prints a warning at each use of the first. */
NOINLINE void usp_checked_prepare(void)
{
    long mapped = sys_call(SYS_mmap, 0, PAGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint64_t unreadable = MAX(mapped, 0);
    unsigned probe = usp_checkers_find() & CHECKER_MEMCHECK ? PROBE_BY_FUTEX : PROBE_BY_MASK;
    while (probe < PROBE_NEVER &&
           (probe_by(probe, unreadable) || !probe_by(probe, (uintptr_t)&chosen_probe)))
        probe++;
    if (unreadable)
        sys_unmap((void *)unreadable, PAGE_BYTES);
    chosen_probe = probe;
}

bool usp_checked_probe(uint64_t address)
{
    if (unlikely(chosen_probe == PROBE_UNCHOSEN))
        usp_checked_prepare();
    return probe_by(chosen_probe, address);
}

static size_t readable_bytes(uint64_t address, size_t size)
{
    size_t readable = 0;
    while (readable < size && usp_checked_probe(address + readable))
        readable = page_down(address + readable) + PAGE_BYTES - address;
    return MIN(size, readable);
}

size_t usp_checked_copy_steady(void *buffer, uint64_t address, size_t size)
{
    MUTE(CHECKER_MEMCHECK);
    uint64_t rights = keys_open();
    size = readable_bytes(address, size);
    copy_unseen(buffer, address, size);
    keys_close(rights);
    return size;
}

uint64_t usp_checked_hash_steady(uint64_t address, size_t size)
{
    MUTE(CHECKER_MEMCHECK);
    size_t readable = readable_bytes(address, size);
    uint64_t rights = readable < size ? keys_open() : 0;
    if (rights)
        readable = readable_bytes(address, size);
    /* In two halves, which the processor works on at once. */
    uint64_t hash = hash_word(peek_hash(0, address, MIN(readable, readable / 2 + 8)),
                              peek_hash(1, address + readable / 2, readable - readable / 2));
    keys_close(rights);
    return hash_word(hash, readable);
}

size_t usp_checked_copy(void *buffer, uint64_t address, size_t size)
{
    /* The kernel's copy is safe even against a concurrent munmap, but a seccomp filter may kill
     * the process for asking. A filter may also fail the question whether there is one. */
    if (sys_call(SYS_prctl, PR_GET_SECCOMP, 0, 0, 0, 0, 0) == 0) {
        struct iovec to = {buffer, size};
        struct iovec from = {(void *)host_untagged(address), size};
        long copied = sys_call(SYS_process_vm_readv, sys_gettid(), (long)&to, 1, (long)&from, 1, 0);
        if (copied >= 0)
            return copied;
        if (copied == -EFAULT)
            return 0;
    }
    return usp_checked_copy_steady(buffer, address, size);
}

#include "common/checked.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/uio.h>

#include "common/sys.h"

bool usp_checked_probe(uint64_t address)
{
    /* The kernel copies the set in before it rejects the operation, so nothing changes. The offset
     * keeps the pointer from being null, which would mean "no set". */
    enum { NO_OPERATION = -1, SET_BYTES = 8 };
    return sys_call(SYS_rt_sigprocmask, NO_OPERATION, (long)(page_down(address) + SET_BYTES), 0,
                    SET_BYTES, 0, 0) == -EINVAL;
}

static size_t probe_and_copy(void *buffer, uint64_t address, size_t size)
{
    size_t readable = 0;
    while (readable < size && usp_checked_probe(address + readable))
        readable = page_down(address + readable) + PAGE_BYTES - address;
    size = MIN(size, readable);
    copy_unseen(buffer, address, size);
    return size;
}

size_t usp_checked_copy(void *buffer, uint64_t address, size_t size)
{
    /* The kernel's copy is safe even against a concurrent munmap, but a seccomp filter may kill
     * the process for asking. */
    if (sys_call(SYS_prctl, PR_GET_SECCOMP, 0, 0, 0, 0, 0) <= 0) {
        struct iovec to = {buffer, size};
        struct iovec from = {(void *)address, size};
        long copied = sys_call(SYS_process_vm_readv, sys_gettid(), (long)&to, 1, (long)&from, 1, 0);
        if (copied >= 0)
            return copied;
        if (copied == -EFAULT)
            return 0;
    }
    return probe_and_copy(buffer, address, size);
}

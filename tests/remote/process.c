/* Reading a live process by each of the three ways, and listing its mappings again. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "common/sys.h"
#include "local/host.h"
#include "remote/lookup.h"
#include "remote/process.h"
#include "remote/self.h"
#include "remote/shapes.h"
#include "remote/snapshot.h"
#include "support/machine.h"

enum { CANNOT_RUN = 77 };

static bool deny(unsigned number)
{
    struct sock_filter code[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                 BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
                                 BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                 BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    struct sock_fprog filter = {sizeof code / sizeof *code, code};
    return !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
           !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
}

/* Reads a child's page, and on into the hole after it, with the first `denied` ways barred. */
static int read_child(int denied)
{
    static const unsigned ways[] = {SYS_process_vm_readv, SYS_openat};
    size_t mapped = host_page_bytes();
    uint8_t *page = (uint8_t *)sys_map(2 * mapped) + mapped - PAGE, buffer[2 * PAGE];
    sys_unmap(page + PAGE, mapped);
    for (int i = 0; i < PAGE; i++)
        page[i] = i % 251;
    int status = 0;
    pid_t child = fork();
    if (!child) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        _exit(ptrace(PTRACE_TRACEME, 0, NULL, NULL) || raise(SIGSTOP));
    }
    if (waitpid(child, &status, 0) != child || !WIFSTOPPED(status))
        return CANNOT_RUN;
    for (int i = 0; i < denied; i++)
        if (!deny(ways[i]))
            return has_seccomp_filters() ? 1 : CANNOT_RUN;
    bool is_right = usp_process_read(child, (uint64_t)page + 3, buffer, PAGE + 100) == PAGE - 3 &&
                    !memcmp(buffer, page + 3, PAGE - 3) &&
                    usp_process_read(child, (uint64_t)page + 9, buffer, 2) == 2 &&
                    buffer[1] == 10 &&
                    usp_process_read(child, (uint64_t)page + PAGE, buffer, 8) == 0;
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return !is_right;
}

static void reads_by_each_way(void **state)
{
    (void)state;
    for (int denied = 0; denied <= 2; denied++) {
        int status = 1;
        pid_t reader = fork();
        if (!reader)
            _exit(read_child(denied));
        waitpid(reader, &status, 0);
        if (WEXITSTATUS(status) == CANNOT_RUN) {
            print_message("ptrace or seccomp is not available\n");
            skip();
        }
        assert_int_equal(status, 0);
    }
}

static void modules_survive_a_new_listing(void **state)
{
    (void)state;
    static struct sample sample;
    struct shadow shadow = {0};
    sample_below(&shadow, &sample, 2);
    unspool_space *space = usp_space_new(HOST);
    assert_int_equal(usp_process_load(space, getpid()), 0);
    struct unspool_location before, after;
    usp_remote_locate(space, (uint64_t)sample_here, &before);
    assert_text_equal(before.symbol, "sample_here");

    uint64_t code = (uint64_t)mmap(NULL, PAGE, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(usp_process_load(space, getpid()), 0);
    struct code_info info;
    usp_remote_describe(space, code, &info);
    assert_int_equal(info.place, CODE_GENERATED);
    usp_remote_describe(space, sample.snapshot.stack_address, &info);
    assert_int_equal(info.place, CODE_NONE);
    usp_remote_locate(space, (uint64_t)sample_here, &after);
    assert_ptr_equal(after.symbol, before.symbol);

    struct remote_extent extent;
    assert_true(usp_remote_extent(space, (uint64_t)sample_here, &extent));
    assert_int_equal(extent.build_id.size, 8);
    assert_memory_equal((void *)extent.build_id.address, "\x01\x23\x45\x67\x89\xab\xcd\xef", 8);
#ifdef __x86_64__ /* elsewhere the GOT need not start so */
    assert_int_equal(*(uint64_t *)extent.got + text_at((uint64_t)sample_here).bias,
                     (uint64_t)_DYNAMIC);
#endif

    assert_int_equal(usp_process_load(space, INT_MAX), -ESRCH);
    assert_true(usp_remote_extent(space, code, &extent));
    usp_space_free(space);
}

/* As libffi makes its closures. Only root could open the file again. */
static void code_in_a_deleted_file_is_generated(void **state)
{
    (void)state;
    FILE *file = tmpfile();
    assert_int_equal(ftruncate(fileno(file), PAGE), 0);
    void *code = mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_SHARED, fileno(file), 0);
    fclose(file);
    if (code == MAP_FAILED) {
        print_message("temporary files cannot be run\n");
        skip();
    }
    unspool_space *space = usp_space_new(HOST);
    assert_int_equal(usp_process_load(space, getpid()), 0);
    struct code_info info;
    assert_int_equal(usp_remote_describe(space, (uint64_t)code, &info), UNSPOOL_END_NO_INFO);
    assert_int_equal(info.place, CODE_GENERATED);
    usp_space_free(space);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_by_each_way),
        cmocka_unit_test(modules_survive_a_new_listing),
        cmocka_unit_test(code_in_a_deleted_file_is_generated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* A thread that goes from one system call to the next between our look at it and its stop. */
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "aarch64/arch.h"
#include "common/sys.h"
#include "remote/halt.h"
#include "support/unit.h"

/* The child waits on each in turn. The calls differ in x0 alone. */
static int polls[2], events[2];
static atomic_long *results;
static pid_t child;
static struct task task;
static bool moves_on;
static size_t misread; /* the word of a struct sleep that is shown changed, if not 0 */

bool __real_usp_task_sleep(const struct task *looked_at, struct sleep *sleep);
bool __wrap_usp_task_sleep(const struct task *looked_at, struct sleep *sleep);

static void await_wait(int index)
{
    struct sleep sleep;
    while (!__real_usp_task_sleep(&task, &sleep) || sleep.call != SYS_epoll_pwait ||
           sleep.arguments[0] != (uint64_t)polls[index])
        usleep(1000);
}

bool __wrap_usp_task_sleep(const struct task *looked_at, struct sleep *sleep)
{
    bool is_asleep = __real_usp_task_sleep(looked_at, sleep);
    ((uint64_t *)sleep)[misread] ^= misread ? 16 : 0;
    if (moves_on && !usp_task_update(&task) && task.thread.tracer) {
        moves_on = false;
        eventfd_write(events[0], 1);
        await_wait(1);
    }
    return is_asleep;
}

static void start(void)
{
    for (int i = 0; i < 2; i++)
        assert_int_equal(epoll_ctl(polls[i] = epoll_create1(0), EPOLL_CTL_ADD,
                                   events[i] = eventfd(0, 0),
                                   &(struct epoll_event){.events = EPOLLIN}),
                         0);
    results =
        mmap(NULL, 2 * sizeof *results, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    child = fork();
    if (!child) {
        struct epoll_event event;
        for (volatile int i = 0; i < 2; i++)
            results[i] = sys_call(SYS_epoll_pwait, polls[i], (long)&event, 1, -1, 0, 0);
        _exit(0);
    }
    /* qemu-user has no ptrace, and /proc shows the emulator's own calls. */
    if (ptrace(PTRACE_CONT, child, NULL, NULL) && errno != ESRCH) {
        print_message("there is no ptrace here\n");
        skip();
    }
    assert_int_equal(usp_task_find(&task, child, child), 0);
    await_wait(0);
}

static int stop(void **state)
{
    (void)state;
    if (child > 0 && !kill(child, SIGKILL))
        waitpid(child, NULL, 0);
    child = 0;
    return 0;
}

static void ignore(void *arg, const struct unspool_state *state)
{
    (void)arg, (void)state;
}

static void halt(void)
{
    int error = usp_halt(&arch_aarch64, &task, 0, ignore, NULL);
    if (error == -EPERM) {
        print_message("tracing is not allowed here\n");
        skip();
    }
    assert_int_equal(error, 0);
}

static long result_of(int index)
{
    while (!results[index])
        usleep(1000);
    return results[index];
}

TEST(the_same_call_is_made_again)
{
    start();
    halt();
    eventfd_write(events[0], 1);
    assert_int_equal(result_of(0), 1);
}

/* The first wait is still ready, so with its argument the second would succeed. */
TEST(a_later_call_never_gets_the_argument_of_an_earlier)
{
    start();
    moves_on = true;
    halt();
    assert_int_equal(result_of(0), 1);
    assert_int_equal(result_of(1), -EINTR);
}

/* As if it had been seen in another call, and had not yet slept in this one. */
TEST(any_other_argument_sp_or_pc_is_another_call)
{
    for (misread = offsetof(struct sleep, arguments[1]) / 8; misread < sizeof(struct sleep) / 8;
         misread++) {
        start();
        halt();
        eventfd_write(events[0], 1);
        assert_int_equal(result_of(0), -EINTR);
        stop(NULL);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(the_same_call_is_made_again, stop),
        cmocka_unit_test_teardown(a_later_call_never_gets_the_argument_of_an_earlier, stop),
        cmocka_unit_test_teardown(any_other_argument_sp_or_pc_is_another_call, stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

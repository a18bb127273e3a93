#include "capture.h"
#include "job.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/uio.h>
#include <unistd.h>

enum { RED_ZONE = 128 };

static int samples = -1;

static void take_sample(int number, siginfo_t *info, void *context)
{
    static const int slots[UNSPOOL_REG_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    (void)number;
    (void)info;
    struct sample sample;
    for (int i = 0; i < UNSPOOL_REG_COUNT; i++)
        sample.regs[i] = ((ucontext_t *)context)->uc_mcontext.gregs[slots[i]];
    sample.stack_address = (sample.regs[UNSPOOL_RSP] - RED_ZONE) & ~7UL;
    /* The kernel leaves these random bytes just above the main thread's first frame. */
    sample.stack_size = (getauxval(AT_RANDOM) & ~7UL) - sample.stack_address;
    if (sample.stack_size > SAMPLE_MAX_STACK)
        return;
    struct iovec parts[] = {{&sample, sizeof sample},
                            {(void *)sample.stack_address, sample.stack_size}};
    if (writev(samples, parts, 2) != (ssize_t)(sizeof sample + sample.stack_size))
        job_fail("cannot write %s", job->samples);
}

static void save_maps(void)
{
    char path[PATH_MAX + 8], line[PATH_MAX + 128];
    snprintf(path, sizeof path, "%s.maps", job->samples);
    FILE *from = fopen("/proc/self/maps", "re"), *to = fopen(path, "we");
    while (from && to && fgets(line, sizeof line, from))
        fputs(line, to);
    if (!from || !to || fclose(from) || fclose(to))
        job_fail("cannot copy this process's mappings to %s", path);
}

void capture_on(int signal_number)
{
    struct sigaction action = {.sa_sigaction = take_sample, .sa_flags = SA_SIGINFO | SA_RESTART};
    samples = open(job->samples, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (samples < 0 || sigaction(signal_number, &action, NULL) || atexit(save_maps))
        job_fail("cannot write %s: %s", job->samples, strerror(errno));
}

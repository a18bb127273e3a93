/* A second process, which walks this one's stack from outside while a signal handler waits. */
#pragma once
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>
#include <unspool.h>

#include "ledger.h"

struct whole_trace {
    void *ips[MAX_FRAMES];
    uint8_t flags[MAX_FRAMES];
    enum unspool_end end;
    int count;
};

struct question {
    struct unspool_snapshot snapshot;
    struct whole_trace inside;
};

static int questions[2], answers[2];

static bool outside_walks_alike(const unspool_space *space, const struct question *question)
{
    const struct whole_trace *inside = &question->inside;
    struct whole_trace trace;
    trace.count = unspool_space_unwind(space, &question->snapshot, (uint64_t *)trace.ips,
                                       trace.flags, MAX_FRAMES, &trace.end);
    return trace.count == inside->count && trace.end == inside->end &&
           !memcmp(trace.ips, inside->ips, trace.count * sizeof *trace.ips) &&
           !memcmp(trace.flags, inside->flags, trace.count);
}

static bool outside_answers(pid_t pid, unspool_space **space, const struct question *question)
{
    if (*space && outside_walks_alike(*space, question))
        return true;
    /* The work may have loaded a library since. */
    unspool_space_free(*space);
    if (unspool_space_open_pid(pid, space)) {
        fputs("cannot open the work's address space\n", stderr);
        exit(1);
    }
    return outside_walks_alike(*space, question);
}

/* Returns in a new process, whose parent stays to answer, and then exits as it did. */
static void outside_start(void)
{
    if (pipe(questions) || pipe(answers))
        abort();
    pid_t pid = fork();
    if (pid < 0)
        abort();
    close(questions[!!pid]);
    close(answers[!pid]);
    if (!pid)
        return;

    static struct question question;
    char byte;
    struct iovec vector = {&byte, 1};
    /* A child that asks nothing may have ended already. */
    bool may_read = process_vm_readv(pid, &vector, 1, &vector, 1, 0) == 1 || errno == ESRCH;
    if (!may_read)
        puts("SKIP: walks from outside: this machine lets no process read its child");
    unspool_space *space = NULL;
    while (read(questions[0], &question, sizeof question) == sizeof question) {
        bool agrees = !may_read || outside_answers(pid, &space, &question);
        if (write(answers[1], &agrees, 1) != 1)
            break;
    }
    int status;
    exit(waitpid(pid, &status, 0) == pid && WIFEXITED(status) ? WEXITSTATUS(status) : 1);
}

/* Whether a walk from outside gives the same frames, flags and end. */
static bool outside_agrees(const greg_t *regs, const struct whole_trace *inside)
{
    static const int gregs[UNSPOOL_REG_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    static struct question question = {.snapshot.known = (1 << UNSPOOL_REG_COUNT) - 1};
    for (int reg = 0; reg < UNSPOOL_REG_COUNT; reg++)
        question.snapshot.regs[reg] = regs[gregs[reg]];
    question.inside = *inside;
    bool agrees;
    if (write(questions[1], &question, sizeof question) != sizeof question ||
        read(answers[0], &agrees, 1) != 1)
        abort();
    return agrees;
}

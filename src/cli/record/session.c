#include "cli/record/session.h"
#include "cli/alloc.h"
#include "cli/clock.h"
#include "cli/record/outside/access.h"
#include "cli/record/program.h"
#include "common/compiler.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

enum {
    POLL_INTERVAL = SECOND / 10, /* waking costs more than a sample does */
    QUICK_POLL_INTERVAL = 10 * MILLISECOND,
    EXEC_TIME = SECOND / 5
};

static void shield_if_needed(const struct session *session)
{
    if (session->job.way == WAY_PTRACE || session->job.is_wall)
        child_shield(session->request->command);
}

static void attach_or_die(struct session *session, int pid)
{
    char **command = session->request->command;
    char *why = outside_attach(session->outside, pid, command);
    if (why && command)
        die("cannot sample %s: %s", *command, why);
    if (why)
        die("cannot sample process %d: %s", pid, why);
}

/* We may be among them ourselves, as may `front`, the process that shields us. */
static void attach_descendants(struct session *session, int root, int front)
{
    struct ids family = {0};
    size_t refused = 0;
    procs_descendants(root, &family);
    for (size_t i = 0; i < family.count; i++) {
        int pid = family.list[i];
        char *why =
            pid == front || pid == getpid() ? NULL : outside_attach(session->outside, pid, false);
        if (why && !refused++)
            warning("cannot sample process %d, which descends from %d: %s", pid, root, why);
        free(why);
    }
    if (refused > 1)
        warning("nor can %zu more of its descendants be sampled", refused - 1);
    free(family.list);
}

static void start_processes(struct session *session)
{
    const struct request *request = session->request;
    for (size_t i = 0; i < request->pids.count; i++) {
        int pid = request->pids.list[i];
        char *why;
        enum way way = access_choose(request->ways, pid, request->is_wall, &why);
        if (way == WAY_NONE)
            die("cannot sample process %d: %s", pid, why);
        session->job.way = way;
    }
    int front = getpid();
    shield_if_needed(session);
    child_wait(&session->child, 0); /* from here on, Ctrl-C gives a profile */
    session->outside = outside_new(&session->job, false);
    for (size_t i = 0; i < request->pids.count; i++)
        attach_or_die(session, request->pids.list[i]);
    for (size_t i = 0; i < request->pids.count; i++)
        attach_descendants(session, request->pids.list[i], front);
    if (isatty(STDERR_FILENO) && !request->duration)
        notice("sampling until the process ends, or until Ctrl-C");
}

static void start_command(struct session *session)
{
    const struct request *request = session->request;
    struct program program;
    program_examine(request->command[0], &program);
    /* Go calls from one stack into another, and a perf event copies only one. */
    if (program.is_go && request->ways & MAY_PTRACE) {
        char *why;
        session->job.way = access_choose(MAY_PTRACE, 0, request->is_wall, &why);
        free(why);
    }
    if (session->job.way == WAY_NONE &&
        (!request->may_preload || (program.is_for_outside && request->ways))) {
        char *why;
        session->job.way = access_choose(request->ways, 0, request->is_wall, &why);
        if (why && !request->may_preload)
            die("cannot sample %s: %s", request->command[0], why);
        free(why);
    }

    session->is_preloaded = session->job.way == WAY_NONE;
    if (session->is_preloaded) {
        inside_start(&session->inside, request->command[0], session->job.period);
        session->inside.receiver.channel->names_threads = request->names_threads;
    } else if (program.remedy) {
        char *text = program_explain(&program);
        warning("%s", text);
        free(text);
    }
    shield_if_needed(session);
    child_fork(&session->child, request->command,
               request->waits_for_children || !session->is_preloaded);
    if (!session->is_preloaded) {
        session->outside = outside_new(&session->job, true);
        attach_or_die(session, session->child.pid);
    }
    child_release(&session->child);
}

/* Returns false, with a warning, if there is no sampling from outside. */
static bool start_beside_preload(struct session *session)
{
    struct inside *inside = &session->inside;
    char *why;
    if (session->job.is_beside_preload)
        return session->outside;
    session->job.is_beside_preload = true;
    if (session->request->ways)
        session->job.way = access_choose(session->request->ways, 0, false, &why);
    else
        why = xstrdup("leave out '--sampler preload'");
    if (why) {
        struct program program;
        program_examine(intern_key(&inside->outsiders, 0), &program);
        inside_warn(inside, xformat("%s %s, so it is %s sampled from outside: %s", program.path,
                                    program.obstacle ? program.obstacle : "is written in Go",
                                    program.obstacle ? "only" : "best", why));
        free(why);
        return false;
    }
    session->outside = outside_new(&session->job, false);
    inside->receiver.channel->leaves_go = true;
    return true;
}

/* The library announces a program before it is run, and does not know the process to be. */
static void search_outsiders(struct session *session, int64_t now)
{
    if (session->inside.has_new_outsider && start_beside_preload(session))
        session->search_until = now + EXEC_TIME;
    session->inside.has_new_outsider = false;
    if (!session->search_until)
        return;
    struct ids family = {0};
    procs_descendants(getpid(), &family);
    for (size_t i = 0; i < family.count; i++) {
        int pid = family.list[i];
        char *why =
            process_is_for_outside(pid) ? outside_attach(session->outside, pid, false) : NULL;
        if (why)
            inside_warn(&session->inside, xformat("cannot sample process %d: %s", pid, why));
        free(why);
    }
    free(family.list);
    if (now > session->search_until)
        session->search_until = 0;
}

static bool has_roots(const struct session *session)
{
    const struct ids *pids = &session->request->pids;
    for (size_t i = 0; i < pids->count; i++)
        if (procs_is_alive(pids->list[i]))
            return true;
    return session->child.pid;
}

static bool has_offspring(const struct session *session)
{
    return session->request->command ? session->child.has_others
                                     : outside_count_living(session->outside);
}

static int64_t children_cpu_time(void)
{
    struct rusage usage;
    struct timeval sum;
    getrusage(RUSAGE_CHILDREN, &usage);
    timeradd(&usage.ru_utime, &usage.ru_stime, &sum);
    return nanoseconds((struct timespec){sum.tv_sec, sum.tv_usec * 1000});
}

/* Returns whether the processes that were asked for have ended. */
static bool sample(struct session *session, int64_t start)
{
    const struct request *request = session->request;
    int64_t end = request->duration ? start + request->duration : INT64_MAX, poll_at = 0;
    bool has_ended = false;
    for (int64_t now = start; now < end && !session->child.is_interrupted;
         now = clock_read(CLOCK_MONOTONIC)) {
        if (now >= poll_at || (request->command && !session->child.pid)) {
            has_ended = !has_roots(session);
            if (has_ended && !(request->waits_for_children && has_offspring(session)))
                break;
            if (session->is_preloaded) {
                inside_drain(&session->inside);
                search_outsiders(session, now);
            }
            /* A launcher starts the real program soon, and a static one tends to have siblings. */
            poll_at = now + (session->is_preloaded && session->outside
                                 ? QUICK_POLL_INTERVAL
                                 : MIN(now - start + QUICK_POLL_INTERVAL, POLL_INTERVAL));
        }
        int64_t due = session->outside ? outside_step(session->outside) : end;
        if (session->is_preloaded)
            due = MIN(due, poll_at);
        child_wait(&session->child, MIN(due, end) - clock_read(CLOCK_MONOTONIC));
    }
    return has_ended;
}

static void stop(struct session *session, bool has_ended)
{
    struct inside *inside = &session->inside;
    size_t living = 0;
    if (session->outside) {
        living = outside_count_living(session->outside);
        outside_finish(session->outside);
    }
    if (session->is_preloaded) {
        size_t loaded = inside_stop(inside);
        living = MAX(living, loaded);
        if (inside->has_new_outsider && !session->job.is_beside_preload &&
            start_beside_preload(session))
            outside_finish(session->outside); /* too late, but for a refusal's warning */
    }
    session->outside = NULL;
    session->survivors = has_ended ? MAX(living, session->child.has_others) : 0;
    session->cpu_time = MAX(session->job.cpu_time, children_cpu_time());
    if (session->is_preloaded)
        session->cpu_time -= (int64_t)inside->receiver.channel->overhead;
}

void session_run(struct session *session)
{
    struct profile *profile = &session->profile;
    struct collector *collector = collector_new(profile, session->ends);
    session->inside.collector = collector;
    session->job = (struct job){.period = (int64_t)profile->events->period,
                                .is_wall = session->request->is_wall,
                                .collector = collector};
    if (session->request->command)
        start_command(session);
    else
        start_processes(session);

    int64_t start = clock_read(CLOCK_MONOTONIC);
    profile->start_time = clock_read(CLOCK_REALTIME);
    bool has_ended = sample(session, start);
    profile->duration = clock_read(CLOCK_MONOTONIC) - start;
    stop(session, has_ended);
    collector_finish(collector);
}

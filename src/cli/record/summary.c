#include "cli/record/summary.h"
#include "cli/clock.h"
#include "cli/message.h"
#include "cli/profile/hottest.h"
#include "cli/record/outside/rings.h"
#include "cli/record/program.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

static double seconds(uint64_t time)
{
    return (double)time / SECOND;
}

static void print_counts(const struct session *session, const char *destination)
{
    const struct profile *profile = &session->profile;
    print_hottest(stderr, profile);
    /* Rounded down, so that 100% means all. */
    uint64_t whole = session->ends[UNSPOOL_END_ROOT] * 10000 / profile->samples;
    notice("wrote %s: %" PRIu64 " samples (%.2f s of %s time), %.2f%% reached the root",
           destination, profile->samples, seconds(profile->events->weight),
           session->job.is_wall ? "threads' wall" : "CPU", (double)whole / 100);
    for (int end = 0; end < END_COUNT; end++) {
        uint64_t count = end == UNSPOOL_END_ROOT ? 0 : session->ends[end];
        if (count && end == UNSPOOL_END_FULL)
            notice("%" PRIu64 " did not: deeper than %d frames", count, MAX_FRAMES);
        else if (count && end == UNSPOOL_END_SNAPSHOT)
            notice("%" PRIu64 " did not: beyond the %d bytes that perf events copy; use --sampler "
                   "ptrace",
                   count, STACK_COPY_BYTES);
        else if (count)
            notice("%" PRIu64 " did not: %s", count, unspool_end_text(end));
    }
}

static const char *explain_refusal(int error)
{
    switch (-error) {
    case EBUSY:
        return "another process is tracing them; detach that, or use --sampler perf";
    case EPERM:
    case EACCES:
        return "permission denied, as for a setuid program; run as root";
    case EMFILE:
        return "each takes a descriptor; raise 'ulimit -Hn'";
    case ETIMEDOUT:
        return "they did not stop in time; use --sampler perf";
    default:
        return unspool_error_text(error);
    }
}

/* Whether a message other than that on the totals says why samples are missing. */
static bool has_explanation(const struct session *session)
{
    const struct inside *inside = &session->inside;
    return session->job.lost || session->job.refusal ||
           (session->is_preloaded && (inside->warnings.count || inside->receiver.channel->untimed));
}

static const char *explain_gap(const struct session *session)
{
    if (session->is_preloaded)
        return "starting programs, in short static ones, or where SIGPROF cannot reach; to see "
               "it, " USE_OUTSIDE;
    if (session->job.way == WAY_PERF_USER)
        return "in the kernel, which takes CAP_PERFMON, 'sysctl kernel.perf_event_paranoid=1' or "
               "--sampler ptrace to see, or in threads shorter than a period, which take a higher "
               "-F";
    if (session->job.way == WAY_PERF)
        return "in threads and processes shorter than a period; raise -F";
    return "in threads and processes that ran only between two looks; raise -F, or use --sampler "
           "perf";
}

/* Whatever else hid a program from the sampler shows in the totals. */
static bool has_gap(const struct session *session, double *sampled)
{
    const struct inside *inside = &session->inside;
    uint64_t dropped =
        session->is_preloaded ? inside->receiver.channel->dropped + inside->damaged : 0;
    double period = seconds(session->job.period);
    *sampled = (double)(session->profile.samples + dropped) * period;
    /* What perf events leave out is always of one kind, so less of it misleads. */
    double share = session->job.way == WAY_PERF_USER ? 0.95 : 0.8;
    double slack = (session->profile.samples ? 0.1 : 0.02) + 10 * period;
    return session->cpu_time > 0 && *sampled < share * seconds(session->cpu_time) - slack;
}

static void print_emptiness(const struct session *session, const char *destination, bool has_cause)
{
    const char *subject = session->request->command ? "the command" : "the process";
    if (has_cause || session->survivors)
        notice("no samples in %s", destination);
    else if (session->job.is_wall)
        notice("no samples in %s: the time was shorter than a period; raise -F", destination);
    else
        notice("no samples in %s: %s used too little CPU time, %.3f s; raise -F, or add --wall to "
               "see where it waits",
               destination, subject, session->cpu_time > 0 ? seconds(session->cpu_time) : 0);
}

void print_session(struct session *session, const char *destination, bool is_written)
{
    const struct job *job = &session->job;
    double sampled;
    bool is_explained = has_explanation(session), is_short = has_gap(session, &sampled);
    if (!is_written)
        notice("nothing was written to %s: no program was sampled", destination);
    else if (session->profile.samples)
        print_counts(session, destination);
    else
        print_emptiness(session, destination, is_explained || is_short || sampled > 0);

    if (session->survivors)
        notice("%zu of the %s processes outlived it, and are no longer sampled%s",
               session->survivors, session->request->command ? "command's" : "process's child",
               session->request->waits_for_children ? "" : "; add --wait-children to go on");
    if (session->is_preloaded)
        inside_finish(&session->inside);
    if (job->lost)
        warning("%" PRIu64 " samples and other records were dropped: they came faster than they "
                "could be read; lower -F, or raise 'ulimit -l'",
                job->lost);
    if (job->refusal)
        warning("some threads could not be sampled: %s", explain_refusal(job->refusal));
    if (job->stackless > 10 * job->period)
        warning("%.2f s are left out, in threads that ended before their first sample; raise -F",
                seconds(job->stackless));
    if (is_short && !is_explained)
        warning("the samples cover %.2f s of %.2f s of CPU time; the rest was spent %s", sampled,
                seconds(session->cpu_time), explain_gap(session));
}

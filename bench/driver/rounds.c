#include "rounds.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *progress_title;

static int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

struct estimate estimate_of(double *values, int count)
{
    if (!count)
        return (struct estimate){0};
    qsort(values, count, sizeof *values, compare_doubles);
    /* The sign test's interval, by the normal approximation to the binomial. */
    int outside = (int)fmax(0, (count - 1.96 * sqrt(count) - 1) / 2);
    return (struct estimate){(values[(count - 1) / 2] + values[count / 2]) / 2, values[outside],
                             values[count - 1 - outside], count};
}

struct estimate estimate_rounds(const double *a, const double *b)
{
    double values[MAX_ROUNDS];
    int count = 0;
    for (int round = 0; round < MAX_ROUNDS; round++)
        if (a[round] > 0 && (!b || b[round] > 0))
            values[count++] = a[round] / (b ? b[round] : 1);
    return estimate_of(values, count);
}

struct cell *result_add(struct result *result, const char *name, enum method method,
                        const char *library, bool ours)
{
    if (!library)
        return NULL;
    struct cell *cell = &result->cells[result->cell_count++];
    snprintf(cell->column.name, sizeof cell->column.name, "%s", name);
    snprintf(cell->column.library, sizeof cell->column.library, "%s", library);
    cell->column.method = method;
    cell->column.ours = ours;
    return cell;
}

void result_note(struct result *result, const char *note)
{
    if (result->note_count < (int)(sizeof result->notes / sizeof *result->notes))
        result->notes[result->note_count++] = note;
}

bool result_run(struct result *result, struct cell *cell, const struct command *command,
                struct usage *usage)
{
    struct usage used = command_run(command);
    if (used.status) {
        const char *how = WIFSIGNALED(used.status)
                              ? text("was killed (%s)", strsignal(WTERMSIG(used.status)))
                              : text("exited with %d", WEXITSTATUS(used.status));
        result->failed = text("%s%s%s %s\n%s", cell ? cell->column.name : "", cell ? ": " : "",
                              command->argv.word[0], how, command_errors());
        return false;
    }
    if (cell && job->peak_rss_kib > cell->rss_kib)
        cell->rss_kib = job->peak_rss_kib;
    if (cell && job->peak_virtual_kib > cell->virtual_kib)
        cell->virtual_kib = job->peak_virtual_kib;
    if (usage)
        *usage = used;
    return true;
}

bool result_prove_libunwind(struct result *result, const struct cell *cell)
{
    if (cell->column.method != METHOD_CLIENT)
        return true;
    const char *loaded = text("%s/libunwind.so.8", job->libunwind_folder);
    if (!*job->libunwind_folder)
        result->skipped = "this build of the client does not use libunwind";
    else if (job->libunwinds_mixed || strcmp(loaded, cell->column.library) != 0)
        result->failed = text("the loader did not take %s and its siblings", cell->column.library);
    return !result->skipped && !result->failed;
}

void run_rounds(struct result *result, turn_fn *turn, const void *context)
{
    int least = settings.quick ? 1 : 3, count = result->cell_count;
    double deadline = now() + result->row->budget * settings.effort;
    for (int round = 0; round < MAX_ROUNDS && (round < least || now() < deadline); round++) {
        /* Rotate, and reverse after each full rotation, so that no column always follows one. */
        bool reversed = round / count % 2;
        for (int i = 0; i < count; i++) {
            struct cell *cell = &result->cells[(round + (reversed ? count - i : i)) % count];
            progress_step(text("round %d, %s", round + 1, cell->column.name));
            job_reset();
            turn(result, cell, round, context);
            if (result->failed || result->skipped)
                return;
        }
        result->rounds++;
    }
}

void progress_row(const struct row *row, int number, int count)
{
    progress_title = text("[%d/%d] %s", number, count, row->name);
    if (!isatty(STDERR_FILENO) && !settings.quick && count > 1)
        fprintf(stderr, "%s\n", progress_title);
}

void progress_step(const char *step)
{
    if (isatty(STDERR_FILENO))
        fprintf(stderr, "\r%s: %s\033[K", progress_title, step);
}

void progress_clear(void)
{
    if (isatty(STDERR_FILENO))
        fputs("\r\033[K", stderr);
}

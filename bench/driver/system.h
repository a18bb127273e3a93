/* Strings, the scratch folder and child processes. Trouble here ends the benchmark. */
#ifndef BENCH_SYSTEM_H
#define BENCH_SYSTEM_H

#include "../measure/job.h"

enum { MAX_WORDS = 256 };

/* Argument and environment lists: null-terminated, and empty when zeroed. */
struct words {
    const char *word[MAX_WORDS + 1];
    int count;
};

struct command {
    struct words argv;
    struct words env;    /* NAME=VALUE, added to ours */
    const char *preload; /* colon-separated; goes before the witness */
    const char *input;   /* a file for stdin, which is otherwise empty */
    const char *output;  /* a file for stdout, which is otherwise discarded */
    bool unwitnessed;    /* leave the witness out */
};

struct usage {
    double wall_seconds;
    double cpu_seconds; /* user and system, with the children that it waited for */
    int status;         /* as waitpid gives it */
};

#define WORDS_ADD(words, ...) words_add(words, (const char *const[]){__VA_ARGS__, NULL})
void words_add(struct words *words, const char *const *more);

__attribute__((noreturn, format(printf, 1, 2))) void die(const char *format, ...);

/* The string lives until the benchmark ends. */
__attribute__((format(printf, 1, 2), returns_nonnull)) const char *text(const char *format, ...);

double now(void);

/* Makes the scratch folder and the job's file, and has them removed at exit. */
void system_start(void);
const char *scratch_path(const char *name);
const char *build_path(const char *name);

/* Zeroes the job, to be filled in before the next command. */
void job_reset(void);

/* Makes the loader look beside that libunwind.so.8, as a user of the drop-in would. */
void command_choose_libunwind(struct command *command, const char *library);

/* command_start returns a process id, for command_wait. Standard error is kept until the next. */
int command_start(const struct command *command);
struct usage command_wait(int pid);
struct usage command_run(const struct command *command);
const char *command_errors(void);

/* The first line that a command prints, or null if it fails. */
#define FIRST_LINE(...) first_line((const char *const[]){__VA_ARGS__, NULL})
const char *first_line(const char *const *argv);

#endif

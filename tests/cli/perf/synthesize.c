/* synthesize KIND file|pipe: writes a made-up recording to standard output.
 * synthesize PROGRAM BUILD-ID EVENT:PERIOD:ADDRESS...: one of a program that is linked at CODE.
 * Its build-id is text, of which perf keeps 20 bytes. */
#include "builder.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CODE = 0x400000, PID = 5000000 };

static void start(struct builder *builder, uint64_t fields)
{
    add_event(builder, fields);
    set_task(builder, PID);
    add_code(builder, CODE, "/absent/a\033[1m");
}

static void add_chains(struct builder *builder, size_t count)
{
    for (size_t i = 0; i < count; i++, builder->time++)
        add_sample(builder,
                   &(struct fake_sample){.chain = WORDS(PERF_CONTEXT_USER, CODE + i, CODE + 0x21)});
}

static void make_mixed(struct builder *builder)
{
    const uint64_t kernel = 0xffffffff81000000, lost[] = {0, 9};
    start(builder, DWARF_FIELDS | PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_READ | PERF_SAMPLE_RAW);
    builder->events->sample_stack_user = 64;
    add_event(builder, CHAIN_FIELDS | PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_BRANCH_STACK);
    add_build_id(builder, "[kernel.kallsyms]", "\1\2\3\4", 4);
    add_mmap(builder, PERF_RECORD_MISC_KERNEL, kernel, 4096, kernel, "[kernel.kallsyms]_text");
    add_code(builder, 2 * CODE, "[vdso]");
    add_sample(builder, &(struct fake_sample){.abi = PERF_SAMPLE_REGS_ABI_64,
                                              .rip = 2 * CODE + 0x900,
                                              .rsp = 0x7000,
                                              .stack_size = 64});
    add_round(builder);
    set_task(builder, PID + 1);
    add_fork(builder, 0, PID);
    add_record(builder, PERF_RECORD_LOST, 0, lost, sizeof lost);
    builder->event = 1;
    for (int i = 0; i < 2; i++) {
        add_sample(builder, &(struct fake_sample){.mode = PERF_RECORD_MISC_KERNEL,
                                                  .chain = WORDS(PERF_CONTEXT_KERNEL, kernel + 8),
                                                  .calls = WORDS(CODE + 1, CODE + 2)});
    }
    add_exec(builder);
    add_exit(builder);
}

static void put_bytes(struct bytes bytes)
{
    if (fwrite(bytes.data, 1, bytes.size, stdout) != bytes.size)
        exit(1);
}

/* 128 MiB in pipe layout: the same few stacks over and over, as if from two CPUs. */
static void stream_large(struct builder *builder, bool rounds)
{
    for (uint64_t pass = 0; pass < 1 << 10; pass++) {
        builder->records.size = 0;
        for (uint64_t i = 0; i < 16; i++) {
            builder->time = 1 + pass / 2 * 32 + 2 * i + pass % 2;
            add_sample(builder, &(struct fake_sample){.abi = PERF_SAMPLE_REGS_ABI_64,
                                                      .rip = CODE + i,
                                                      .stack_size = STACK_COPY});
        }
        if (rounds && pass % 2)
            add_round(builder);
        put_bytes(builder->records);
    }
}

static void make_given(struct builder *builder, char **words)
{
    for (int i = 0; i < 2; i++)
        add_event(builder, BASIC_FIELDS | PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_PERIOD);
    set_task(builder, PID);
    add_comm(builder, PERF_RECORD_MISC_COMM_EXEC, "given");
    add_build_id(builder, words[0], words[1], strnlen(words[1], 20));
    add_code(builder, CODE, words[0]);
    for (char **word = words + 2, *rest; *word; word++, builder->time += 1000000000) {
        builder->event = strtoul(*word, &rest, 10);
        struct fake_sample sample = {.period = strtoull(rest + 1, &rest, 10)};
        sample.ip = strtoull(rest + 1, NULL, 16);
        add_sample(builder, &sample);
    }
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    const char *kind = argv[1];
    bool large = strncmp(kind, "large", 5) == 0;
    struct builder builder = {.time = 1};
    if (argc > 3) {
        make_given(&builder, argv + 1);
    } else if (strcmp(kind, "mixed") == 0) {
        make_mixed(&builder);
    } else if (strcmp(kind, "32-bit") == 0) {
        start(&builder, DWARF_FIELDS);
        add_sample(&builder, &(struct fake_sample){.abi = PERF_SAMPLE_REGS_ABI_32, .rip = CODE});
        /* perf's own child, caught inside execve. */
        add_sample(&builder,
                   &(struct fake_sample){.abi = PERF_SAMPLE_REGS_ABI_64, .rip = 2 * CODE});
    } else if (large || strcmp(kind, "no-samples") == 0) {
        start(&builder, DWARF_FIELDS);
    } else {
        start(&builder, CHAIN_FIELDS);
        add_chains(&builder, strcmp(kind, "many") == 0 ? 20000 : 2);
        builder.architecture = strcmp(kind, "foreign") == 0 ? "riscv64" : NULL;
    }

    struct bytes bytes =
        builder_output(&builder, strcmp(argv[2], "pipe") == 0 ? LAYOUT_PIPE : LAYOUT_FILE);
    put_bytes(bytes);
    free(bytes.data);
    if (large)
        stream_large(&builder, strcmp(kind, "large-without-rounds") != 0);
    builder_free(&builder);
    return fflush(stdout) != 0;
}

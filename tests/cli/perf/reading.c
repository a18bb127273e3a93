/* The perf.data reader: layouts, time order, processes, and damage. No mapped file exists, so each
 * frame shows the mapping that it was found in. */
#include "cli/alloc.h"
#include "harness.h"
#include "support/random.h"

#include <fcntl.h>
#include <stdlib.h>

enum { CODE = 0x400000, OTHER_CODE = 0x800000, PID = 5000000 /* beyond any real one */ };

static struct builder start(uint64_t fields)
{
    struct builder builder = {.time = 1};
    add_event(&builder, fields);
    set_task(&builder, PID);
    add_code(&builder, CODE, "/absent/a");
    return builder;
}

static void every_combination_of_fields_is_parsed(void **state)
{
    (void)state;
    const uint64_t optional = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR |
                              PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |
                              PERF_SAMPLE_PERIOD | PERF_SAMPLE_READ | PERF_SAMPLE_RAW |
                              PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_CALLCHAIN;
    uint64_t seed = 1;
    for (int i = 0; i < 100; i++) {
        struct builder builder = {.time = 1};
        struct perf_event_attr *attr =
            add_event(&builder, PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_BRANCH_STACK |
                                    (random_next(&seed) & optional));
        attr->read_format = random_below(&seed, 16);
        attr->sample_id_all = random_below(&seed, 2);
        attr->branch_sample_type |= random_below(&seed, 2) << 17;
        set_task(&builder, PID);
        add_code(&builder, CODE, "/absent/a");
        add_sample(&builder, &(struct fake_sample){.ip = CODE + 0x14,
                                                   .chain = WORDS(PERF_CONTEXT_USER, CODE + 0x14),
                                                   .calls = WORDS(CODE + 0x20, CODE + 0x10)});
        expect_built(&builder, "[incomplete];a+0x20;a+0x10 1\n");
    }
}

static void events_keep_their_own_layouts(void **state)
{
    (void)state;
    const uint64_t ways[] = {PERF_SAMPLE_IDENTIFIER, PERF_SAMPLE_ID | PERF_SAMPLE_CPU};
    for (size_t i = 0; i < 2; i++) {
        struct builder builder = {.time = 5};
        add_event(&builder, BASIC_FIELDS | ways[i]);
        add_event(&builder, CHAIN_FIELDS | PERF_SAMPLE_PERIOD | ways[i]);
        set_task(&builder, PID);
        add_ip(&builder, CODE + 1);
        builder.event = 1;
        add_sample(&builder,
                   &(struct fake_sample){.chain = WORDS(PERF_CONTEXT_USER, CODE + 2, CODE + 0x31)});
        builder.time = 4;
        add_code(&builder, CODE, "/absent/a");

        struct replay *replay = replay_every_way(&builder, NULL);
        assert_string_equal(replay->recording.events.list[1].name, "page-faults");
        assert_int_equal(replay->profile.events[0].samples, 1);
        assert_int_equal(replay->profile.events[1].samples, 1);
        expect_folded(replay, "[incomplete];a+0x1 1\n[incomplete];a+0x31;a+0x2 1\n");
    }
}

static void a_clock_without_periods_is_weighed_by_its_frequency(void **state)
{
    (void)state;
    struct builder builder = start(BASIC_FIELDS);
    builder.events->freq = 1;
    builder.events->sample_freq = 250;
    add_ip(&builder, CODE);
    struct replay *replay = replay_every_way(&builder, NULL);
    assert_int_equal(replay->profile.events[0].weight, 4000000);
    replay_free(replay);
}

static void tasks_keep_their_names(void **state)
{
    (void)state;
    struct builder builder = {.time = 1};
    add_event(&builder, BASIC_FIELDS);
    set_task(&builder, PID);
    add_comm(&builder, 0, "shell");
    add_code(&builder, CODE, "/absent/a");
    add_ip(&builder, CODE);
    builder.tid = PID + 1;
    add_fork(&builder, 0, PID);
    add_ip(&builder, CODE + 1);
    add_comm(&builder, 0, "worker");
    add_ip(&builder, CODE + 2);
    set_task(&builder, PID + 2);
    add_fork(&builder, 0, PID);
    add_comm(&builder, 0, "renamed");
    add_ip(&builder, CODE + 3);
    add_comm(&builder, PERF_RECORD_MISC_COMM_EXEC, "a-very-long-nam");
    add_code(&builder, CODE, "/absent/a-very-long-name");
    add_ip(&builder, CODE + 4);

    struct replay *replay = replay_every_way(&builder, NULL);
    replay->profile.details = DETAIL_PROGRAMS | DETAIL_THREADS;
    expect_folded(replay, "a-very-long-name;a-very-long-nam;[incomplete];a-very-long-name+0x4 1\n"
                          "shell;renamed;[incomplete];a+0x3 1\n"
                          "shell;shell;[incomplete];a+0x0 1\n"
                          "shell;shell;[incomplete];a+0x1 1\n"
                          "shell;worker;[incomplete];a+0x2 1\n");
}

enum { CPUS = 5, TURNS = 10 };

/* One address is given a new file again and again, while samples on other CPUs say in their offset
 * which file they must find. As in perf, each CPU's buffer is copied at a different moment. */
static struct builder shuffled_by_cpu(uint64_t seed, size_t steps, size_t padding, bool rounds)
{
    struct builder cpus[CPUS], all = {0};
    add_event(&all, BASIC_FIELDS);
    set_task(&all, PID);
    for (size_t cpu = 0; cpu < CPUS; cpu++)
        cpus[cpu] = all;

    size_t next_cpu = 0;
    for (size_t step = 0; step < steps; step++) {
        struct builder *cpu = &cpus[random_below(&seed, CPUS)];
        size_t turn = step * TURNS / steps;
        cpu->time = step + 1;
        if (step % (steps / TURNS) == 0) {
            char path[] = {'/', 'a', 'b', 's', 'e', 'n', 't', '/', (char)('a' + turn), '\0'};
            add_code(cpu, CODE, path);
        } else {
            add_ip(cpu, CODE + turn);
            add_record(cpu, PERF_RECORD_THROTTLE, 0, NULL, padding);
        }
        bool last = step + 1 == steps;
        for (size_t i = last ? CPUS : rounds && random_below(&seed, 20) == 0; i > 0; i--) {
            bytes_add(&all.records, cpus[next_cpu].records.data, cpus[next_cpu].records.size);
            cpus[next_cpu].records.size = 0;
            next_cpu = (next_cpu + 1) % CPUS;
            if (next_cpu == 0 && rounds)
                add_round(&all);
        }
    }
    for (size_t cpu = 0; cpu < CPUS; cpu++)
        builder_free(&cpus[cpu]);
    return all;
}

static void expect_unshuffled(struct builder *builder, size_t steps)
{
    char expected[1024], *at = expected;
    for (int turn = 0; turn < TURNS; turn++)
        at += sprintf(at, "[incomplete];%c+0x%x %zu\n", 'a' + turn, turn, steps / TURNS - 1);
    expect_built(builder, expected);
}

static void records_are_put_in_time_order(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 20; seed++) {
        struct builder builder = shuffled_by_cpu(seed, 1000, 24, seed % 2);
        expect_unshuffled(&builder, 1000);
    }
}

static void order_holds_beyond_the_memory_for_records(void **state)
{
    (void)state;
    for (int rounds = 0; rounds < 2; rounds++) {
        struct builder builder = shuffled_by_cpu(7, 2000, 9000, rounds);
        assert_true(builder.records.size > 16 << 20);
        expect_unshuffled(&builder, 2000);
    }
}

static void compressed_records_are_read(void **state)
{
    (void)state;
    const struct {
        size_t steps, padding, piece;
    } cases[] = {{1000, 24, 13}, {1000, 24, 1001}, {1500, 9000, 60000}, {1500, 9000, 333}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct builder builder = shuffled_by_cpu(i, cases[i].steps, cases[i].padding, i < 3);
        compress_records(&builder, cases[i].piece, i % 2);
        expect_unshuffled(&builder, cases[i].steps);
    }
}

static void a_directory_of_files_is_merged(void **state)
{
    (void)state;
    struct builder builder = start(BASIC_FIELDS);
    struct bytes header = builder_output(&builder, LAYOUT_FILE);
    write_scratch_file("threads/data", header.data, header.size);
    free(header.data);
    builder.records.size = 0;
    for (builder.time = 10; builder.time <= 30; builder.time += 20) {
        add_ip(&builder, CODE + builder.time / 10);
        add_round(&builder);
        add_round(&builder);
    }
    write_scratch_file("threads/data.0", builder.records.data, builder.records.size);
    builder.records.size = 0;
    builder.time = 20;
    add_code(&builder, CODE, "/absent/b");
    write_scratch_file("threads/data.1", builder.records.data, builder.records.size);
    builder_free(&builder);

    char *path = xformat("%s/threads", scratch_directory());
    expect_folded(replay_recording(open(path, O_RDONLY), NULL, NULL, 0),
                  "[incomplete];a+0x1 1\n[incomplete];b+0x3 1\n");
    free(path);
}

static void fork_copies_and_exec_clears(void **state)
{
    (void)state;
    struct builder builder = start(CHAIN_FIELDS);
    set_task(&builder, PID + 1);
    add_fork(&builder, 0, PID);
    set_task(&builder, PID);
    add_code(&builder, CODE, "/absent/b");
    add_ip(&builder, CODE + 1);
    set_task(&builder, PID + 1);
    add_ip(&builder, CODE + 2);
    add_exec(&builder);
    add_code(&builder, OTHER_CODE, "/absent/c");
    add_sample(&builder, &(struct fake_sample){.mode = PERF_RECORD_MISC_KERNEL,
                                               .chain = WORDS(PERF_CONTEXT_USER, CODE + 3)});
    add_ip(&builder, CODE + 4);
    add_ip(&builder, OTHER_CODE + 5);
    /* What perf makes up for a process that was already running. */
    set_task(&builder, PID + 2);
    add_fork(&builder, 1 << 13, PID);
    add_ip(&builder, CODE + 6);
    expect_built(&builder, "[incomplete];[unknown]+0x400004 1\n"
                           "[incomplete];[unknown]+0x400006 1\n"
                           "[incomplete];a+0x2 1\n"
                           "[incomplete];a+0x3 1\n"
                           "[incomplete];b+0x1 1\n"
                           "[incomplete];c+0x5 1\n");
}

static void a_process_outlives_its_first_thread(void **state)
{
    (void)state;
    struct builder builder = start(BASIC_FIELDS);
    builder.tid = PID + 1;
    add_fork(&builder, 0, PID);
    builder.tid = PID;
    add_exit(&builder);
    for (uint32_t pid = PID + 2; pid < PID + 2 + 3 * EXITED_PROCESSES_KEPT; pid++) {
        set_task(&builder, pid);
        add_fork(&builder, 0, PID);
        add_exit(&builder);
    }
    add_sample(&builder, &(struct fake_sample){.ip = CODE + 1});
    builder.pid = PID;
    builder.tid = PID + 1;
    add_ip(&builder, CODE + 2);
    /* Long after it has exited, a process is forgotten. */
    set_task(&builder, PID + 2);
    add_ip(&builder, CODE + 3);
    expect_built(&builder, "[incomplete];[unknown]+0x400003 1\n"
                           "[incomplete];a+0x1 1\n[incomplete];a+0x2 1\n");
}

static void processes_with_one_file_share_their_stacks(void **state)
{
    (void)state;
    struct builder builder = start(BASIC_FIELDS);
    for (uint32_t i = 0; i < 100; i++) {
        set_task(&builder, PID + i);
        add_code(&builder, CODE + (i << 16), "/absent/a");
        add_mmap(&builder, PERF_RECORD_MISC_USER | PERF_RECORD_MISC_MMAP_DATA, OTHER_CODE, 4096, 0,
                 "/absent/data");
        add_ip(&builder, CODE + (i << 16) + 7);
    }
    struct replay *replay = replay_every_way(&builder, NULL);
    assert_int_equal(replay->profile.stack_count, 1);
    assert_int_equal(replay->profile.events->weight, 100 * 250000);
    assert_true(replay->profile.events->is_time);
    expect_folded(replay, "[incomplete];a+0x7 100\n");
}

/* System-wide, a dummy event carries the mappings, and the idle task has pid 0. */
static void a_whole_system_is_followed(void **state)
{
    (void)state;
    struct builder builder = {0};
    add_event(&builder, DWARF_FIELDS | PERF_SAMPLE_ID | PERF_SAMPLE_CPU);
    add_event(&builder, BASIC_FIELDS | PERF_SAMPLE_ID | PERF_SAMPLE_CPU)->config =
        PERF_COUNT_SW_DUMMY;
    for (uint32_t i = 0; i < 2; i++) {
        builder.time = i ? 5 : 0;
        builder.event = i;
        set_task(&builder, PID + i);
        add_fork(&builder, i ? 0 : 1 << 13, i ? PID : 1);
        add_code(&builder, CODE, i ? "/absent/b" : "/absent/a");
    }
    builder.event = 0;
    for (uint32_t i = 0; i < 2; i++) {
        set_task(&builder, PID + i);
        add_ip(&builder, CODE + i);
    }
    set_task(&builder, 0);
    add_sample(&builder, &(struct fake_sample){.mode = PERF_RECORD_MISC_KERNEL,
                                               .chain = WORDS(PERF_CONTEXT_KERNEL, -0x10000)});
    struct replay *replay = replay_every_way(&builder, NULL);
    assert_string_equal(replay->profile.events->name, "cpu");
    expect_folded(replay, "[incomplete];a+0x0 1\n[incomplete];b+0x1 1\n"
                          "[kernel]+0xffffffffffff0000 1\n");
}

static void other_records_are_stepped_over(void **state)
{
    (void)state;
    struct builder builder = start(BASIC_FIELDS);
    const uint64_t lost[] = {0, 41}, payload = 24;
    add_record(&builder, PERF_RECORD_LOST, 0, lost, sizeof lost);
    add_record(&builder, 63, 0, NULL, 16);
    add_record(&builder, 200, 0, NULL, 16);
    for (uint32_t type = 66; type <= 71; type += 5) { /* tracing data, then an AUX trace */
        add_record(&builder, type, 0, &payload, sizeof payload);
        bytes_add(&builder.records, NULL, payload);
    }
    add_ip(&builder, CODE);
    add_record(&builder, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, NULL, 8);
    struct replay *replay = replay_every_way(&builder, NULL);
    assert_int_equal(replay->lost_records, 41);
    assert_int_equal(replay->stacks.outcomes[OUTCOME_DAMAGED], 1);
    expect_folded(replay, "[incomplete] 1\n[incomplete];a+0x0 1\n");
}

static void a_cut_off_recording_gives_what_it_holds(void **state)
{
    (void)state;
    enum { SAMPLES = 3, SAMPLE_SIZE = 32 };
    struct builder builder = start(BASIC_FIELDS);
    for (int i = 0; i < SAMPLES; i++)
        add_ip(&builder, CODE);
    for (enum layout layout = LAYOUT_FILE; layout <= LAYOUT_PIPE; layout++) {
        struct bytes bytes = builder_output(&builder, layout);
        const uint8_t *records =
            memmem(bytes.data, bytes.size, builder.records.data, builder.records.size);
        size_t first = records - bytes.data + builder.records.size - SAMPLES * SAMPLE_SIZE;
        while (bytes.size-- > 0) {
            size_t held = bytes.size < first ? 0 : (bytes.size - first) / SAMPLE_SIZE;
            struct replay *replay = replay_bytes(bytes, bytes.size % 2, NULL);
            assert_int_equal(replay->profile.samples, held < SAMPLES ? held : SAMPLES);
            assert_int_equal(replay->recording.error != NULL, held == 0);
            /* A pipe that ends between two records looks whole. */
            if (held && (layout == LAYOUT_FILE || (bytes.size - first) % SAMPLE_SIZE))
                assert_non_null(replay->recording.damage);
            replay_free(replay);
        }
        free(bytes.data);
    }
    builder_free(&builder);
}

static void a_killed_perf_leaves_no_size(void **state)
{
    (void)state;
    struct builder builder = start(BASIC_FIELDS);
    add_ip(&builder, CODE);
    struct bytes bytes = builder_output(&builder, LAYOUT_FILE);
    bytes.size = word_at(bytes.data, 5) + word_at(bytes.data, 6);
    memset(bytes.data + 6 * sizeof(uint64_t), 0, sizeof(uint64_t));
    struct replay *replay = replay_bytes(bytes, FROM_FILE, NULL);
    assert_non_null(strstr(replay->recording.damage, "killed"));
    expect_folded(replay, "[incomplete];a+0x0 1\n");
    free(bytes.data);
    builder_free(&builder);
}

static void damage_ends_the_reading(void **state)
{
    (void)state;
    struct builder builder = start(BASIC_FIELDS);
    add_ip(&builder, CODE);
    bytes_add(&builder.records, NULL, 8);
    add_ip(&builder, CODE + 1);
    struct bytes bytes = builder_output(&builder, LAYOUT_FILE);
    struct replay *replay = replay_bytes(bytes, FROM_FILE, NULL);
    assert_non_null(strstr(replay->recording.damage, "damaged at byte"));
    expect_folded(replay, "[incomplete];a+0x0 1\n");
    free(bytes.data);
    builder_free(&builder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_clock_without_periods_is_weighed_by_its_frequency),
        cmocka_unit_test(tasks_keep_their_names),
        cmocka_unit_test(every_combination_of_fields_is_parsed),
        cmocka_unit_test(events_keep_their_own_layouts),
        cmocka_unit_test(records_are_put_in_time_order),
        cmocka_unit_test(order_holds_beyond_the_memory_for_records),
        cmocka_unit_test(compressed_records_are_read),
        cmocka_unit_test(a_directory_of_files_is_merged),
        cmocka_unit_test(fork_copies_and_exec_clears),
        cmocka_unit_test(a_process_outlives_its_first_thread),
        cmocka_unit_test(processes_with_one_file_share_their_stacks),
        cmocka_unit_test(a_whole_system_is_followed),
        cmocka_unit_test(other_records_are_stepped_over),
        cmocka_unit_test(a_cut_off_recording_gives_what_it_holds),
        cmocka_unit_test(a_killed_perf_leaves_no_size),
        cmocka_unit_test(damage_ends_the_reading),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

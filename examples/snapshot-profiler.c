/* A whole sampling profiler that runs no code in its target. The kernel copies registers and stack,
 * and they are unwound here. It follows threads, fork and exec, and prints one folded stack a
 * sample.
 *
 *     cc -O2 snapshot-profiler.c $(pkg-config --cflags --libs unspool)
 *     ./a.out COMMAND [ARGUMENT...] > profile.folded
 */
#include <asm/perf_regs.h>
#include <errno.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include <unspool.h>

enum {
    PERIOD = 5000000, /* nanoseconds of CPU time */
    STACK_COPY = 32768,
    PAGE = 4096,
    RING_SIZE = 128 * PAGE, /* as much as anyone may lock for each processor */
    MAX_RINGS = 4096,
    MAX_FRAMES = 1024,
    MAX_PID = 1 << 22
};

/* The registers that we ask for, in the kernel's order. */
#define REGISTER_MASK ((1u << (PERF_REG_X86_IP + 1)) - 1 + (0xffu << PERF_REG_X86_R8))
static const int register_order[UNSPOOL_REG_COUNT] = {
    UNSPOOL_RAX, UNSPOOL_RBX, UNSPOOL_RCX, UNSPOOL_RDX, UNSPOOL_RSI, UNSPOOL_RDI,
    UNSPOOL_RBP, UNSPOOL_RSP, UNSPOOL_RIP, UNSPOOL_R8,  UNSPOOL_R9,  UNSPOOL_R10,
    UNSPOOL_R11, UNSPOOL_R12, UNSPOOL_R13, UNSPOOL_R14, UNSPOOL_R15};

/* The layouts that perf_event_open(2) gives our records. */
union record {
    struct perf_event_header header;
    struct {
        struct perf_event_header header;
        uint32_t pid, tid;
        uint64_t time, abi, regs[UNSPOOL_REG_COUNT], size;
        uint8_t stack[STACK_COPY];
        uint64_t copied;
    } sample;
    struct {
        struct perf_event_header header;
        uint32_t pid, tid;
        uint64_t start, size, offset;
        char path[];
    } mmap;
    struct {
        struct perf_event_header header;
        uint32_t pid, parent;
    } task;
    struct {
        struct perf_event_header header;
        uint64_t id, count;
    } lost;
};

static struct perf_event_mmap_page *rings[MAX_RINGS];
static int ring_count;
static struct process {
    unspool_space *space;
    int threads;
} processes[MAX_PID];
static uint64_t samples, whole, lost;

static void check(int error, const char *what)
{
    if (error) {
        fprintf(stderr, "%s: %s\n", what, unspool_error_text(error));
        exit(1);
    }
}

static void open_rings(pid_t pid)
{
    struct perf_event_attr attr = {
        .size = sizeof attr,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = PERIOD,
        .sample_type =
            PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_regs_user = REGISTER_MASK,
        .sample_stack_user = STACK_COPY,
        .disabled = 1,
        .enable_on_exec = 1,
        .inherit = 1,
        .exclude_kernel = 1,
        .mmap = 1,
        .comm = 1,
        .task = 1,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
    for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF) && cpu < MAX_RINGS; cpu++) {
        int fd = (int)syscall(SYS_perf_event_open, &attr, pid, cpu, -1, 0);
        if (fd < 0 && errno == ENODEV)
            continue; /* that processor is offline */
        check(fd < 0 ? -errno : 0, "perf_event_open");
        rings[ring_count] = mmap(NULL, PAGE + RING_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        check(rings[ring_count++] == MAP_FAILED ? -errno : 0, "perf_event_open's buffer");
    }
}

static void on_mmap(unspool_space *space, const union record *record)
{
    const char *path = record->mmap.path;
    uint64_t start = record->mmap.start, size = record->mmap.size, offset = record->mmap.offset;
    /* If the file is unusable the mapping stands all the same, and walks end there. */
    if (strcmp(path, "[vdso]") == 0) /* one kernel, one vDSO: ours will do */
        unspool_space_map_bytes(space, start, size, 0, path, (void *)getauxval(AT_SYSINFO_EHDR),
                                size);
    else
        unspool_space_map_file(space, start, size, offset, strcmp(path, "//anon") ? path : NULL,
                               NULL, 0);
}

static void on_sample(const unspool_space *space, const union record *record)
{
    if (record->sample.abi != PERF_SAMPLE_REGS_ABI_64)
        return;
    struct unspool_snapshot snapshot = {
        .known = (1u << UNSPOOL_REG_COUNT) - 1,
        .stack = record->sample.stack,
        .stack_size = record->sample.size ? record->sample.copied : 0,
    };
    for (int i = 0; i < UNSPOOL_REG_COUNT; i++)
        snapshot.regs[register_order[i]] = record->sample.regs[i];
    snapshot.stack_address = snapshot.regs[UNSPOOL_RSP];

    uint64_t ips[MAX_FRAMES];
    uint8_t flags[MAX_FRAMES];
    enum unspool_end end;
    int count = unspool_space_unwind(space, &snapshot, ips, flags, MAX_FRAMES, &end);
    samples++;
    whole += end == UNSPOOL_END_ROOT;

    if (end != UNSPOOL_END_ROOT)
        printf("[%s];", unspool_end_text(end));
    for (int i = count - 1; i >= 0; i--) {
        struct unspool_location at;
        uint64_t address = ips[i] - !(flags[i] & UNSPOOL_FRAME_EXACT);
        if (unspool_space_locate(space, address, &at, sizeof at) != 0 || !at.module)
            printf("0x%" PRIx64, address);
        else if (at.symbol)
            printf("%s", at.symbol);
        else
            printf("%s+0x%" PRIx64, at.module, at.elf_address);
        putchar(i ? ';' : ' ');
    }
    puts("1");
}

static void reset(struct process *process, const unspool_space *parent)
{
    unspool_space_free(process->space);
    check(parent ? unspool_space_copy(parent, &process->space) : unspool_space_new(&process->space),
          "a new address space");
    process->threads = 1;
}

static void on_record(const union record *record)
{
    int type = (int)record->header.type;
    if (type == PERF_RECORD_LOST) {
        lost += record->lost.count;
        return;
    }
    struct process *process = &processes[record->task.pid % MAX_PID];
    if (type == PERF_RECORD_COMM && record->header.misc & PERF_RECORD_MISC_COMM_EXEC) {
        reset(process, NULL);
    } else if (type == PERF_RECORD_FORK && record->task.pid != record->task.parent) {
        reset(process, processes[record->task.parent % MAX_PID].space);
    } else if (type == PERF_RECORD_FORK) {
        process->threads++;
    } else if (type == PERF_RECORD_EXIT && --process->threads == 0) {
        unspool_space_free(process->space);
        process->space = NULL;
    } else if (type == PERF_RECORD_MMAP && process->space) {
        on_mmap(process->space, record);
    } else if (type == PERF_RECORD_SAMPLE && process->space) {
        on_sample(process->space, record);
    }
}

static void read_ring(const struct perf_event_mmap_page *ring, size_t skip, void *to, size_t size)
{
    const char *data = (const char *)ring + PAGE;
    size_t at = (ring->data_tail + skip) % RING_SIZE;
    size_t first = size < RING_SIZE - at ? size : RING_SIZE - at;
    memcpy(to, data + at, first);
    memcpy((char *)to + first, data, size - first);
}

/* A mapping and its samples may be in different rings, so the oldest record goes first. Returns 0
 * if there is none from before `limit`. */
static int take_record(uint64_t limit)
{
    struct perf_event_mmap_page *oldest = NULL;
    size_t size = 0;
    for (int i = 0; i < ring_count; i++) {
        struct perf_event_header header;
        uint64_t time;
        if (__atomic_load_n(&rings[i]->data_head, __ATOMIC_ACQUIRE) == rings[i]->data_tail)
            continue;
        read_ring(rings[i], 0, &header, sizeof header);
        read_ring(rings[i],
                  header.type == PERF_RECORD_SAMPLE ? offsetof(union record, sample.time)
                                                    : header.size - sizeof time,
                  &time, sizeof time);
        if (time < limit) {
            limit = time;
            oldest = rings[i];
            size = header.size;
        }
    }
    if (!oldest)
        return 0;

    static union record record;
    read_ring(oldest, 0, &record, size);
    __atomic_store_n(&oldest->data_tail, oldest->data_tail + size, __ATOMIC_RELEASE);
    on_record(&record);
    return 1;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fputs("usage: snapshot-profiler COMMAND [ARGUMENT...]\n", stderr);
        return 2;
    }
    /* The command waits at a gate until its events are open. */
    int gate[2], status;
    check(pipe(gate) != 0 ? -errno : 0, "pipe");
    pid_t pid = fork();
    check(pid < 0 ? -errno : 0, "fork");
    if (pid == 0) {
        char go;
        close(gate[1]);
        if (read(gate[0], &go, 1) == 1 && close(gate[0]) == 0) {
            execvp(argv[1], argv + 1);
            perror(argv[1]);
        }
        _exit(127);
    }
    open_rings(pid);
    signal(SIGINT, SIG_IGN);
    check(write(gate[1], "", 1) < 0 ? -errno : 0, "write");

    for (int running = 1; running;) {
        struct timespec now;
        usleep(10000);
        running = waitpid(pid, &status, WNOHANG) == 0;
        clock_gettime(CLOCK_MONOTONIC, &now);
        while (take_record(now.tv_sec * UINT64_C(1000000000) + now.tv_nsec))
            continue;
    }
    fprintf(stderr, "%" PRIu64 " samples, %" PRIu64 " whole stacks, %" PRIu64 " records lost\n",
            samples, whole, lost);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

#include "cli/record/outside/rings.h"
#include "cli/alloc.h"
#include "cli/clock.h"
#include "cli/procs.h"
#include "common/compiler.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    RECORD_BYTES = 1 << 16,
    SMALLEST_RING = 2 * RECORD_BYTES,
    LARGEST_RING = 32 << 20,
    ALL_RINGS = 256 << 20,
    RING_TIME = SECOND / 4, /* loading a large program's names takes a good part of that */
    LISTINGS = 8
};

/* The kernel headers that the command is built with may lack these. */
enum { OPEN_CLOEXEC = 1 << 3, FLAGS_AT = 40, FLAG_USE_CLOCK = 1 << 25, CLOCK_AT = 92 };

struct ring {
    int cpu, fd;
    struct perf_event_mmap_page *page;
    uint64_t tail, head;
    /* The record at `tail`, unless that is `head`. */
    struct record record;
    uint64_t time;
    uint8_t *unwrapped;
};

struct rings {
    struct events events;
    struct ring *list;
    size_t count, size, page_size;
    struct ids fds;

    /* A thread that starts while we attach may both inherit an event and be given one. */
    struct intern places; /* a thread and a processor */
    uint64_t *owners;     /* numbered as `places`: the event whose samples count there, or 0 */
    size_t owner_capacity;
};

static struct perf_event_attr describe(int64_t period, bool with_kernel)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = period,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_REGS_USER |
                       PERF_SAMPLE_STACK_USER,
        .sample_regs_user = host_machine()->sampled,
        .sample_stack_user = STACK_COPY_BYTES,
        .disabled = 1,
        .inherit = 1,
        .exclude_kernel = !with_kernel,
        .exclude_hv = 1,
        .mmap = 1,
        .mmap2 = 1,
        .comm = 1,
        .task = 1,
        .sample_id_all = 1,
        /* We come by the clock, so the kernel is to wake nobody. */
        .watermark = 1,
        .wakeup_watermark = LARGEST_RING,
    };
}

static int open_event(struct perf_event_attr attr, int tid, int cpu)
{
    uint8_t bytes[PERF_ATTR_SIZE_VER3];
    attr.size = sizeof bytes;
    memcpy(bytes, &attr, sizeof bytes);
    uint64_t flags = word_at(bytes + FLAGS_AT, 0) | FLAG_USE_CLOCK;
    memcpy(bytes + FLAGS_AT, &flags, sizeof flags);
    memcpy(bytes + CLOCK_AT, &(int32_t){CLOCK_MONOTONIC}, sizeof(int32_t));
    return (int)syscall(SYS_perf_event_open, bytes, tid, cpu, -1, OPEN_CLOEXEC);
}

int rings_try(bool with_kernel)
{
    int fd = open_event(describe(SECOND, with_kernel), 0, -1);
    return fd < 0 ? errno : close(fd);
}

static void unmap_all(struct rings *rings)
{
    for (struct ring *ring = rings->list; ring < rings->list + rings->count; ring++) {
        if (ring->page)
            munmap(ring->page, rings->page_size + rings->size);
        if (ring->fd >= 0)
            close(ring->fd);
        free(ring->unwrapped);
    }
    rings->count = 0;
}

/* A ring belongs to an event on ourselves that is never enabled, and so outlives any thread. */
static int map_all(struct rings *rings, int processors)
{
    struct perf_event_attr attr = rings->events.list->attr;
    attr.inherit = 0;
    for (int cpu = 0; cpu < processors; cpu++) {
        int fd = open_event(attr, 0, cpu);
        if (fd < 0 && errno == ENODEV) /* offline */
            continue;
        if (fd < 0)
            return errno;
        struct ring *ring = &rings->list[rings->count++];
        *ring = (struct ring){.cpu = cpu, .fd = fd, .unwrapped = xcalloc(RECORD_BYTES, 1)};
        void *page =
            mmap(NULL, rings->page_size + rings->size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (page == MAP_FAILED)
            return errno;
        ring->page = page;
    }
    return 0;
}

struct rings *rings_open(int64_t period, bool with_kernel)
{
    struct rings *rings = xcalloc(1, sizeof *rings);
    struct perf_event_attr attr = describe(period, with_kernel);
    int processors = (int)MAX(sysconf(_SC_NPROCESSORS_CONF), 1);
    events_add(&rings->events, (const uint8_t *)&attr, sizeof attr);
    rings->list = xcalloc(processors, sizeof *rings->list);
    rings->page_size = sysconf(_SC_PAGESIZE);

    int64_t wanted = MAX(RING_TIME / period, 16) * RECORD_BYTES;
    for (rings->size = LARGEST_RING; rings->size > SMALLEST_RING; rings->size /= 2)
        if (rings->size < 2 * (size_t)wanted && rings->size * processors <= ALL_RINGS)
            break;
    for (int error; (error = map_all(rings, processors));) {
        unmap_all(rings);
        rings->size /= 2;
        if (rings->size < SMALLEST_RING)
            die("cannot get buffers for perf events: %s; raise '%s', or use --sampler ptrace",
                strerror(error), error == EMFILE ? "ulimit -n" : "ulimit -l");
    }
    return rings;
}

const struct events *rings_events(const struct rings *rings)
{
    return &rings->events;
}

int64_t rings_patience(const struct rings *rings)
{
    return (int64_t)(rings->size / RECORD_BYTES * rings->events.list->attr.sample_period / 3);
}

static int attach_thread(struct rings *rings, int tid, bool at_exec)
{
    struct perf_event_attr attr = rings->events.list->attr;
    attr.disabled = attr.enable_on_exec = at_exec;
    for (const struct ring *ring = rings->list; ring < rings->list + rings->count; ring++) {
        int fd = open_event(attr, tid, ring->cpu);
        if (fd < 0)
            return errno == ESRCH ? 0 : errno;
        ids_add(&rings->fds, fd);
        if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd))
            return errno;
    }
    return 0;
}

int rings_attach(struct rings *rings, int pid, bool at_exec)
{
    struct intern attached = {0};
    struct ids threads = {0};
    int error = 0;
    /* A thread may start another before its own turn has come. */
    for (int listing = 0; listing < LISTINGS; listing++) {
        uint32_t before = attached.count;
        threads.count = 0;
        procs_threads(pid, &threads);
        for (size_t i = 0; i < threads.count && !error; i++) {
            uint32_t known = attached.count;
            if (intern_add(&attached, &threads.list[i], sizeof *threads.list) == known)
                error = attach_thread(rings, threads.list[i], at_exec);
        }
        if (attached.count == before)
            break;
    }
    free(threads.list);
    intern_free(&attached);
    return error;
}

static void look_ahead(struct rings *rings, struct ring *ring)
{
    if (ring->tail == ring->head)
        return;
    const uint8_t *data = (const uint8_t *)ring->page + rings->page_size;
    size_t offset = ring->tail % rings->size, room = rings->size - offset;
    const uint8_t *bytes = data + offset;
    struct perf_event_header header;
    memcpy(&header, bytes, sizeof header);
    if (header.size > room) {
        memcpy(mempcpy(ring->unwrapped, bytes, room), data, header.size - room);
        bytes = ring->unwrapped;
    }
    ring->record = record_at(bytes);
    record_time(&rings->events, &ring->record, &ring->time);
}

/* A sample's words are the ids of the process and thread, the time, and the event's id. A fork's or
 * an exit's are the ids of the process and its parent, and those of the thread and its parent. */
static bool is_repeated(struct rings *rings, const struct ring *ring)
{
    const uint8_t *words = ring->record.body.rest.data;
    if (ring->record.type == PERF_RECORD_EXIT) {
        for (size_t i = 0; i < rings->count; i++) {
            const uint32_t place[] = {word_at(words, 1), rings->list[i].cpu};
            uint32_t index = intern_find(&rings->places, place, sizeof place);
            if (index != NO_ID)
                rings->owners[index] = 0;
        }
    }
    if (ring->record.type != PERF_RECORD_SAMPLE)
        return false;
    const uint32_t place[] = {word_at(words, 0) >> 32, ring->cpu};
    uint32_t known = rings->places.count, index = intern_add(&rings->places, place, sizeof place);
    rings->owners =
        xreserve(rings->owners, &rings->owner_capacity, index + 1, sizeof *rings->owners);
    if (index == known || !rings->owners[index])
        rings->owners[index] = word_at(words, 2);
    return rings->owners[index] != word_at(words, 2);
}

void rings_drain(struct rings *rings, record_fn *take_record, void *arg)
{
    /* What is later than this may depend on a record that comes after we have looked at its ring.
     */
    uint64_t limit = clock_read(CLOCK_MONOTONIC);
    struct ring *end = rings->list + rings->count;
    for (struct ring *ring = rings->list; ring < end; ring++) {
        /* Acquire: the kernel wrote the records before the head. */
        ring->head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
        look_ahead(rings, ring);
    }
    for (;;) {
        struct ring *first = NULL;
        for (struct ring *ring = rings->list; ring < end; ring++)
            if (ring->tail != ring->head && (!first || ring->time < first->time))
                first = ring;
        if (!first || first->time > limit)
            return;
        if (!is_repeated(rings, first))
            take_record(arg, &first->record, (int64_t)first->time);
        first->tail += first->record.size;
        /* Release: the record has been read before the kernel may overwrite it. */
        __atomic_store_n(&first->page->data_tail, first->tail, __ATOMIC_RELEASE);
        look_ahead(rings, first);
    }
}

int64_t rings_stop(struct rings *rings)
{
    int64_t total = 0, count;
    while (rings->fds.count) {
        int fd = rings->fds.list[--rings->fds.count];
        if (read(fd, &count, sizeof count) == sizeof count)
            total += count;
        close(fd);
    }
    return total;
}

void rings_free(struct rings *rings)
{
    unmap_all(rings);
    events_free(&rings->events);
    intern_free(&rings->places);
    free(rings->owners);
    free(rings->fds.list);
    free(rings->list);
    free(rings);
}

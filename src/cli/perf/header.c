#include "cli/perf/header.h"
#include "cli/alloc.h"
#include "common/compiler.h"

#include <stdlib.h>
#include <sys/utsname.h>

enum { RECORD_ATTR = 64, RECORD_BUILD_ID = 67, RECORD_EVENT_UPDATE = 78, RECORD_FEATURE = 80 };
enum { UPDATE_NAME = 2, MISC_BUILD_ID_SIZE = 1 << 15 };
enum { LARGEST_SECTION = 64 << 20, LONGEST_COMMAND = 4096 };

struct section {
    uint64_t offset, size;
};

struct file_header {
    char magic[8];
    uint64_t size;
    /* In pipe mode the header ends here. */
    uint64_t attr_size;
    struct section attrs, data, unused;
    uint64_t features[4];
};

static void keep_first(char **slot, char *text)
{
    if (*slot)
        free(text);
    else
        *slot = text;
}

void recording_fail(struct recording *recording, char *error)
{
    keep_first(&recording->error, error);
}

void recording_damaged(struct recording *recording, char *damage)
{
    keep_first(&recording->damage, damage);
}

static void add_build_id(struct recording *recording, uint16_t misc, struct reader body)
{
    unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    reader_uint(&body, 4); /* a guest's pid */
    const uint8_t *field = take(&body, 24, 1);
    const char *path = take_text(&body, body.rest.size);
    if (!path || mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
        return;

    struct build_id id = {.size = PERF_BUILD_ID_MAX};
    memcpy(id.bytes, field, PERF_BUILD_ID_MAX);
    if (!(misc & MISC_BUILD_ID_SIZE)) {
        /* Before Linux 5.11 a shorter id was padded with zeros. */
        while (id.size && memcmp(id.bytes + id.size - 4, "\0\0\0\0", 4) == 0)
            id.size -= 4;
    } else if (field[PERF_BUILD_ID_MAX] < id.size) {
        id.size = field[PERF_BUILD_ID_MAX];
    }
    uint32_t index = intern_add(&recording->paths, path, strlen(path));
    recording->build_ids =
        xreserve(recording->build_ids, &recording->build_id_capacity, index + 1, sizeof id);
    recording->build_ids[index] = id;
}

static void read_build_ids(struct recording *recording, struct reader data)
{
    struct perf_event_header header;
    for (const uint8_t *bytes; (bytes = take(&data, 1, sizeof header)) != NULL;) {
        memcpy(&header, bytes, sizeof header);
        struct reader body = {.rest = reader_span(&data, header.size - sizeof header)};
        add_build_id(recording, header.misc, body);
    }
}

static const char *take_string(struct reader *data)
{
    return take_text(data, reader_uint(data, 4));
}

static void read_os_release(struct recording *recording, struct reader data)
{
    const char *release = take_string(&data);
    if (release)
        keep_first(&recording->os_release, xstrdup(release));
}

static void read_architecture(struct recording *recording, struct reader data)
{
    const char *name = take_string(&data);
    if (name && !(recording->events.recorded_on = machine_named(name)))
        recording_fail(recording, xformat("it was recorded on %s, and unspool knows x86_64 and "
                                          "aarch64 only; use 'perf report'",
                                          name));
}

static void read_command(struct recording *recording, struct reader data)
{
    char *command = NULL;
    for (uint32_t count = reader_uint(&data, 4); count--;) {
        const char *word = take_string(&data);
        if (!word || (command && strlen(command) > LONGEST_COMMAND))
            break;
        char *longer = command ? xformat("%s %s", command, word) : xstrdup(word);
        free(command);
        command = longer;
    }
    keep_first(&recording->command, command);
}

static void read_event_names(struct recording *recording, struct reader data)
{
    uint32_t count = reader_uint(&data, 4), attr_size = reader_uint(&data, 4);
    for (uint32_t i = 0; i < count && i < recording->events.count; i++) {
        take(&data, attr_size, 1);
        uint32_t id_count = reader_uint(&data, 4);
        const char *name = take_string(&data);
        take(&data, id_count, sizeof(uint64_t));
        if (name)
            event_rename(&recording->events.list[i], name);
    }
}

static void read_directory_format(struct recording *recording, struct reader data)
{
    recording->is_directory = reader_uint(&data, 8) != 0;
}

/* A version and a clock's id; then one moment, since 1970 and by that clock. */
static void read_clock(struct recording *recording, struct reader data)
{
    reader_uint(&data, 8);
    uint64_t wall = reader_uint(&data, 8), own = reader_uint(&data, 8);
    recording->clock_offset = data.failed ? 0 : wall - own;
}

static void (*const feature_readers[])(struct recording *, struct reader) = {
    [2] = read_build_ids, [4] = read_os_release,   [6] = read_architecture,
    [11] = read_command,  [12] = read_event_names, [24] = read_directory_format,
    [29] = read_clock,
};
enum { FEATURE_COUNT = COUNT_OF(feature_readers) };

/* A perf_event_attr gives its own size in its second field; the first version left that 0. */
static bool add_event(struct recording *recording, struct reader *data)
{
    struct reader start = *data;
    reader_uint(&start, 4);
    uint32_t size = reader_uint(&start, 4);
    size = size ? size : PERF_ATTR_SIZE_VER0;
    const uint8_t *attr = take(data, size, 1);
    if (!attr || size < PERF_ATTR_SIZE_VER0)
        return false;
    events_add(&recording->events, attr, size);
    return true;
}

void recording_read_record(struct recording *recording, const struct record *record)
{
    struct reader body = record->body;
    if (record->type == RECORD_ATTR) {
        if (add_event(recording, &body))
            events_add_ids(&recording->events, body.rest.data, body.rest.size / sizeof(uint64_t));
    } else if (record->type == RECORD_BUILD_ID) {
        add_build_id(recording, record->misc, body);
    } else if (record->type == RECORD_FEATURE) {
        uint64_t feature = reader_uint(&body, 8);
        if (feature < FEATURE_COUNT && feature_readers[feature])
            feature_readers[feature](recording, body);
    } else if (record->type == RECORD_EVENT_UPDATE && reader_uint(&body, 8) == UPDATE_NAME) {
        struct event *event = events_find(&recording->events, reader_uint(&body, 8));
        const char *name = take_text(&body, body.rest.size);
        if (event && name)
            event_rename(event, name);
    }
}

static uint8_t *copy_section(struct store *store, struct section section)
{
    return section.size <= LARGEST_SECTION ? store_copy(store, section.offset, section.size) : NULL;
}

/* Each entry is an event's attributes, then the place of its ids. */
static bool read_events(struct recording *recording, struct store *store,
                        const struct file_header *header)
{
    struct section ids;
    uint64_t id_budget = LARGEST_SECTION;
    uint8_t *table = copy_section(store, header->attrs);
    bool good = table && header->attr_size > sizeof ids && header->attr_size <= header->attrs.size;
    for (size_t i = 0; good && i < header->attrs.size / header->attr_size; i++) {
        struct reader entry = {
            .rest = {table + i * header->attr_size, header->attr_size - sizeof ids, 0}};
        memcpy(&ids, entry.rest.data + entry.rest.size, sizeof ids);
        uint8_t *words = ids.size <= id_budget ? copy_section(store, ids) : NULL;
        good = words && add_event(recording, &entry);
        if (good)
            events_add_ids(&recording->events, words, ids.size / sizeof(uint64_t));
        id_budget -= ids.size;
        free(words);
    }
    free(table);
    return good;
}

/* After the records comes a table with the place of each feature that is present. */
static bool read_features(struct recording *recording, struct store *store, uint64_t present,
                          uint64_t table)
{
    for (unsigned feature = 0; feature < FEATURE_COUNT; feature++) {
        if (!(present >> feature & 1))
            continue;
        struct section section;
        const uint8_t *entry = store_get(store, table, sizeof section);
        if (!entry)
            return false;
        table += sizeof section;
        if (!feature_readers[feature])
            continue;
        memcpy(&section, entry, sizeof section);
        uint8_t *bytes = copy_section(store, section);
        if (!bytes)
            return false;
        feature_readers[feature](recording, (struct reader){.rest = {bytes, section.size, 0}});
        free(bytes);
    }
    return true;
}

/* Why the file is no recording that we can read, or null if its magic is right. */
static const char *wrong_kind(struct store *store)
{
    const uint8_t *magic = store_get(store, 0, 8);
    if (!store_has(store, 0, 1))
        return "it is empty; make a recording with 'perf record --call-graph dwarf'";
    if (magic && memcmp(magic, "PERFILE2", 8) == 0)
        return NULL;
    if (magic && memcmp(magic, "2ELIFREP", 8) == 0)
        return "it was recorded on a big-endian machine, which unspool does not know; "
               "use 'perf report'";
    if (magic && memcmp(magic, "\177ELF", 4) == 0)
        return "it is an ELF file, not a perf recording; use 'unspool record' on a program and "
               "'unspool stack --core' on a core";
    return "it is not a perf recording; make one with 'perf record --call-graph dwarf'";
}

void recording_read_header(struct recording *recording, struct store *store, uint64_t *start,
                           uint64_t *end)
{
    struct file_header header;
    *start = offsetof(struct file_header, attr_size);
    *end = UINT64_MAX;
    const char *wrong = wrong_kind(store);
    if (wrong) {
        recording_fail(recording, xstrdup(wrong));
        return;
    }
    const uint8_t *bytes = store_get(store, 0, *start);
    if (bytes && word_at(bytes, 1) == *start)
        return;

    bytes = store_get(store, 0, sizeof header);
    if (bytes)
        memcpy(&header, bytes, sizeof header);
    if (!bytes || header.size < sizeof header || !read_events(recording, store, &header) ||
        __builtin_add_overflow(header.data.offset, header.data.size, end)) {
        recording_fail(recording, xstrdup("its header is damaged or cut off; record it again"));
        return;
    }
    *start = header.data.offset;
    if (header.data.size == 0) {
        *end = UINT64_MAX;
        recording_damaged(recording,
                          xstrdup("it is cut off: perf was killed, or is still writing"));
    } else if (!read_features(recording, store, header.features[0], *end)) {
        recording_damaged(recording, xstrdup("it is cut off, and its table of build-ids is lost"));
    }
}

struct build_id recording_build_id(const struct recording *recording, const char *path)
{
    uint32_t index = intern_find(&recording->paths, path, strlen(path));
    return index == NO_ID ? (struct build_id){0} : recording->build_ids[index];
}

bool recording_is_of_this_release(const struct recording *recording)
{
    struct utsname names;
    return !recording->os_release ||
           (uname(&names) == 0 && strcmp(names.release, recording->os_release) == 0);
}

void recording_free(struct recording *recording)
{
    events_free(&recording->events);
    intern_free(&recording->paths);
    free(recording->build_ids);
    free(recording->os_release);
    free(recording->command);
    free(recording->error);
    free(recording->damage);
}

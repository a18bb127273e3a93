#include "remote/corefile.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

#include "common/sort.h"
#include "elf/note.h"
#include "remote/machines.h"
#include "walk/walk.h"

/* Of the kernel's elf_prstatus, elf_prpsinfo and siginfo_t. */
enum { STATUS_SIGNAL = 12, STATUS_TID = 32, STATUS_REGS = 112, INFO_PID = 24 };
enum { INFO_NAME = 40, INFO_COMMAND = 56, SIGNAL_CODE = 8, SIGNAL_ADDRESS = 16 };

/* NT_ARM_PAC_MASK: the bits that sign a pointer to data, and those that sign one to code. */
enum { NOTE_SIGNATURES = 0x406, SIGNATURE_OF_CODE = 8 };

/* Each thread takes some 12 KiB with its vector registers. */
enum { NOTE_BYTES_MAX = 1 << 30 };

#ifndef NT_SIGINFO
#define NT_SIGINFO 0x53494749
#endif

static uint64_t field(struct span bytes, size_t offset, size_t size)
{
    struct reader reader = {.rest = bytes};
    reader_span(&reader, offset);
    return reader_uint(&reader, size);
}

/* Makes room for one more in an array that doubles. Null if there is no memory. */
static void *with_room(void *array, size_t count, size_t size)
{
    return count & (count - 1) ? array : realloc(array, MAX(2 * count, 1) * size);
}

static int add_thread(struct core *core, struct span status)
{
    struct core_info *info = &core->info;
    struct core_thread thread = {.tid = (int)(field(status, STATUS_TID, 4) & INT32_MAX),
                                 .signal = (int)field(status, STATUS_SIGNAL, 2)};
    thread.known = core->arch->read_regset(
        NT_PRSTATUS, span_from(status, status.address + STATUS_REGS), thread.regs);
    if (!thread.known)
        return 0;
    struct core_thread *threads = with_room(info->threads, info->thread_count, sizeof *threads);
    if (!threads)
        return -ENOMEM;
    info->threads = threads;
    threads[info->thread_count++] = thread;
    return 0;
}

/* A count, a page size, (start, end, page offset) for each mapping, and then their paths. */
static int add_files(struct core *core, struct span note)
{
    enum { ENTRY_BYTES = 24 };
    struct reader reader = {.rest = note};
    uint64_t count = reader_uint(&reader, 8), page_size = reader_uint(&reader, 8);
    if (core->files || !count || count > reader.rest.size / ENTRY_BYTES)
        return 0;
    struct reader entries = {.rest = reader_span(&reader, count * ENTRY_BYTES)};
    size_t size = reader.rest.size;
    core->files = calloc(count, sizeof *core->files);
    core->file_names = calloc(size + 1, 1);
    if (!core->files || !core->file_names)
        return -ENOMEM;
    memcpy(core->file_names, reader.rest.data, size);

    for (size_t at = 0; count-- && at < size; at += strlen(core->file_names + at) + 1) {
        struct area area = {.name = core->file_names + at, .use = AREA_UNKNOWN};
        area.start = reader_uint(&entries, 8);
        area.end = reader_uint(&entries, 8);
        area.offset = reader_uint(&entries, 8) * page_size;
        if (area.start < area.end)
            core->files[core->file_count++] = area;
    }
    qsort(core->files, core->file_count, sizeof *core->files, by_first_word);
    return 0;
}

static void add_auxv(struct core *core, struct span auxv)
{
    for (struct reader reader = {.rest = auxv}; reader.rest.size;) {
        uint64_t type = reader_uint(&reader, 8), value = reader_uint(&reader, 8);
        if (type == AT_SYSINFO_EHDR)
            core->vdso = value;
        else if (type == AT_PHDR)
            core->phdrs = value;
        else if (type == AT_EXECFN)
            core->exec_name = value;
        else if (type == AT_PAGESZ && value >= PAGE_BYTES && !(value & (value - 1)))
            core->page_bytes = value;
    }
}

static void add_process(struct core *core, struct span info)
{
    core->info.process.pid = (int)field(info, INFO_PID, 4);
    if (info.size < INFO_COMMAND + COMMAND_BYTES)
        return;
    memcpy(core->info.process.name, info.data + INFO_NAME, sizeof core->info.process.name - 1);
    memcpy(core->command, info.data + INFO_COMMAND, COMMAND_BYTES);
}

/* A signal that was sent has its sender in the place of an address, and SI_KERNEL has neither. */
static void add_signal(struct unspool_core *process, struct span info)
{
    int signal = process->signal = (int)field(info, 0, 4);
    process->code = (int)field(info, SIGNAL_CODE, 4);
    process->has_address = (signal == SIGSEGV || signal == SIGBUS || signal == SIGILL ||
                            signal == SIGFPE || signal == SIGTRAP) &&
                           process->code > 0 && process->code < SI_KERNEL;
    process->address = process->has_address ? field(info, SIGNAL_ADDRESS, 8) : 0;
}

static bool is_named(const struct elf_note *note, const char *name)
{
    return note->name.size == strlen(name) + 1 && !memcmp(note->name.data, name, note->name.size);
}

static int add_note(struct core *core, const struct elf_note *note)
{
    /* A thread's further registers follow its status. */
    if (is_named(note, "LINUX") && core->info.thread_count) {
        struct core_thread *thread = &core->info.threads[core->info.thread_count - 1];
        thread->known |= core->arch->read_regset(note->type, note->desc, thread->regs);
    }
    if (is_named(note, "LINUX") && note->type == NOTE_SIGNATURES)
        core->code_mask = code_mask_under(field(note->desc, SIGNATURE_OF_CODE, 8));
    if (!is_named(note, "CORE"))
        return 0;
    if (note->type == NT_PRSTATUS)
        return add_thread(core, note->desc);
    if (note->type == NT_FILE)
        return add_files(core, note->desc);
    if (note->type == NT_PRPSINFO)
        add_process(core, note->desc);
    else if (note->type == NT_SIGINFO && !core->info.process.signal)
        add_signal(&core->info.process, note->desc);
    else if (note->type == NT_AUXV)
        add_auxv(core, note->desc);
    return 0;
}

static int add_notes(struct core *core, struct elf_extent extent)
{
    struct pages copy;
    int error = usp_image_copy(&copy, &core->file.elf, extent);
    struct span notes = pages_span(&copy, 0);
    for (struct elf_note note; !error && usp_elf_note_next(&notes, 4, &note);)
        error = add_note(core, &note);
    pages_free(&copy);
    return error;
}

static int add_segment(struct core *core, const Elf64_Phdr *phdr, struct elf_extent extent)
{
    uint64_t memory_size = MIN(phdr->p_memsz, UINT64_MAX - phdr->p_vaddr);
    if (!memory_size)
        return 0;
    struct core_segment *segments =
        with_room(core->segments, core->segment_count, sizeof *segments);
    if (!segments)
        return -ENOMEM;
    core->segments = segments;
    segments[core->segment_count++] =
        (struct core_segment){phdr->p_vaddr, extent.position, memory_size,
                              MIN(extent.size, memory_size), phdr->p_flags & PF_X};
    return 0;
}

static int parse(struct core *core)
{
    const struct elf_file *file = &core->file.elf;
    core->arch = usp_machine(file->machine);
    if (!core->arch)
        return -UNSPOOL_EFOREIGN;
    if (file->type != ET_CORE)
        return -UNSPOOL_ENOTCORE;
    /* Headers that name the same notes over and over must not multiply the work. */
    uint64_t note_budget = MIN(file->size, NOTE_BYTES_MAX);
    for (uint32_t i = 0; i < file->phdr_count; i++) {
        Elf64_Phdr phdr;
        if (!usp_elf_phdr(file, i, &phdr)) {
            core->info.is_cut_off = true;
            break;
        }
        struct elf_extent extent = usp_elf_phdr_extent(file, &phdr);
        core->info.is_cut_off |= extent.size < phdr.p_filesz;
        int error = 0;
        if (phdr.p_type == PT_LOAD) {
            error = add_segment(core, &phdr, extent);
        } else if (phdr.p_type == PT_NOTE) {
            extent.size = MIN(extent.size, note_budget);
            note_budget -= extent.size;
            error = add_notes(core, extent);
        }
        if (error)
            return error;
    }
    if (!core->info.thread_count)
        return core->info.is_cut_off ? -UNSPOOL_ECUTOFF : -UNSPOOL_ENOTELF;
    if (!core->info.process.pid)
        core->info.process.pid = core->info.threads->tid;
    if (!core->info.process.signal)
        core->info.process.signal = core->info.threads->signal;
    if (core->segments)
        qsort(core->segments, core->segment_count, sizeof *core->segments, by_first_word);
    return 0;
}

int usp_corefile_open(const char *path, struct core **opened)
{
    struct core *core = calloc(1, sizeof *core);
    if (!core)
        return -ENOMEM;
    int error = usp_image_file_open(&core->file, path);
    if (error) {
        free(core);
        return error;
    }
    core->users = 1;
    core->page_bytes = PAGE_BYTES;
    error = parse(core);
    if (error)
        usp_corefile_release(core);
    else
        *opened = core;
    return error;
}

void usp_corefile_release(struct core *core)
{
    if (!core || --core->users)
        return;
    usp_image_file_close(&core->file);
    for (struct added_file *next; core->added; core->added = next) {
        next = core->added->next;
        free(core->added);
    }
    free(core->info.threads);
    free(core->segments);
    free(core->root);
    free(core->files);
    free(core->file_names);
    free(core);
}

static const struct core_segment *find_segment(const struct core *core, uint64_t address)
{
    const struct core_segment *segment =
        sorted_floor(core->segments, core->segment_count, sizeof *segment, address);
    return segment && address - segment->address < segment->size ? segment : NULL;
}

size_t usp_corefile_read(void *arg, uint64_t address, void *buffer, size_t size)
{
    const struct core *core = arg;
    size_t done = 0;
    for (const struct core_segment *segment;
         done < size && (segment = find_segment(core, address + done));) {
        uint64_t skipped = address + done - segment->address;
        size_t count = MIN(size - done, segment->size - skipped);
        if (!usp_elf_read(&core->file.elf, segment->position + skipped, (uint8_t *)buffer + done,
                          count))
            break;
        done += count;
    }
    return done;
}

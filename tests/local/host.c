/* Does what its arguments say, in order. `trace` passes through the library that was loaded last,
 * and checks every entry point and every name against the shadow stack. */
#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/host.h"
#include "support/probe.h"

typedef void callback(struct shadow *shadow);

static void (*library_call)(struct shadow *shadow, callback *next);

/* What to expect: "-" is no name at all, and "*" is anything. */
static const char *static_name = "library_first";
static bool is_program_named = true;
static bool is_stack_measured;

static void need(bool holds, const char *what)
{
    if (!holds) {
        perror(what);
        exit(2);
    }
}

static const char *expected_name(const struct shadow_note *note)
{
    if (note->name[0] == '?')
        return static_name;
    return is_program_named || !strcmp(note->name, "library_call") ? note->name : "-";
}

static FRAME void check_names(struct shadow *shadow)
{
    unw_context_t context;
    unw_cursor_t cursor;
    unw_getcontext(&context);
    unw_init_local(&cursor, &context);
    for (int i = shadow->depth; i--;) {
        char name[64];
        unw_word_t offset;
        const char *expected = expected_name(&shadow->notes[i]);
        errno = EDOM;
        if (unw_step(&cursor) <= 0 || unw_get_proc_name(&cursor, name, sizeof name, &offset))
            strcpy(name, "-");
        if (errno != EDOM)
            probe_fault("unw_get_proc_name", 0, "changes errno at", expected);
        if (strcmp(expected, name) != 0 && strcmp(expected, "*") != 0)
            probe_fault(expected, 0, "is named", name);
    }
}

/* A guess from the code could give the right frames even though no table was found. */
static FRAME void check_tables(const struct shadow *shadow)
{
    void *ips[SHADOW_MAX];
    uint8_t flags[SHADOW_MAX];
    int count = unspool_trace(NULL, 1, ips, flags, shadow->depth + 1, NULL);
    for (int i = 1; i < count; i++)
        if (flags[i] & UNSPOOL_FRAME_GUESSED)
            probe_fault("unspool_trace", 0, "has no FDE for",
                        shadow->notes[shadow->depth - i].name);
}

enum { PAINTED_BYTES = 16384, PAINT = 0xa5 };

/* Paints the stack below the caller, and returns how much of the last coat has been disturbed. */
static FRAME size_t repaint(void)
{
    volatile uint8_t area[PAINTED_BYTES];
    __asm__("" : "=m"(area));
    size_t clean = 0;
    while (clean < PAINTED_BYTES && area[clean] == PAINT)
        clean++;
    for (size_t i = 0; i < PAINTED_BYTES; i++)
        area[i] = PAINT;
    return PAINTED_BYTES - clean;
}

/* These are the process's first calls, so they have files to open and indexes to build. */
static FRAME void check_stack_use(void)
{
    void *ips[16];
    char name[64];
    unw_word_t offset;
    repaint();
    unspool_backtrace(ips, 16);
    size_t tracing = repaint();
    unw_get_proc_name_by_ip(unw_local_addr_space, (unw_word_t)ips[2], name, sizeof name, &offset,
                            NULL);
    size_t naming = repaint();
    printf("a trace took %zu bytes of stack, and a name %zu\n", tracing, naming);
    if (tracing > TRACE_STACK_BYTES || naming > TRACE_STACK_BYTES)
        probe_fault("a first call", 0, "takes more stack than", "is promised");
}

static FRAME void innermost(struct shadow *shadow)
{
    SHADOW_ENTER(shadow);
    if (is_stack_measured)
        check_stack_use();
    probe(shadow);
    check_tables(shadow);
    check_names(shadow);
}

static FRAME __attribute__((section("apart"))) void trace(struct shadow *shadow)
{
    SHADOW_ENTER(shadow);
    if (library_call)
        library_call(shadow, innermost);
    else
        innermost(shadow);
}

#ifndef STATIC

static void *library;

static void adopt(void *handle)
{
    library = handle;
    library_call = handle ? dlsym(handle, "library_call") : NULL;
    need(library_call, dlerror());
}

static void load_from_memfd(const char *path, bool is_kept)
{
    char name[32];
    int fd = (int)syscall(SYS_memfd_create, "library", 0), file = open(path, O_RDONLY);
    need(sendfile(fd, file, NULL, 1 << 24) > 0, "sendfile");
    snprintf(name, sizeof name, "/proc/self/fd/%d", fd);
    adopt(dlopen(name, RTLD_NOW));
    close(file);
    if (!is_kept)
        close(fd);
}

static void *churn(void *path)
{
    for (void *handle; (handle = dlopen(path, RTLD_NOW));)
        dlclose(handle);
    need(false, path);
    return NULL;
}

static bool use_loader(const char *verb, char *argument)
{
    pthread_t thread;
    if (!strcmp(verb, "open"))
        adopt(dlopen(argument, RTLD_NOW));
#ifdef __GLIBC__
    else if (!strcmp(verb, "open-apart"))
        adopt(dlmopen(LM_ID_NEWLM, argument, RTLD_NOW));
#endif
    else if (!strcmp(verb, "open-memfd") || !strcmp(verb, "open-kept-memfd"))
        load_from_memfd(argument, strstr(verb, "kept"));
    else if (!strcmp(verb, "close"))
        need(!dlclose(library), "dlclose");
    else if (!strcmp(verb, "churn"))
        need(!pthread_create(&thread, NULL, churn, argument), "pthread_create");
    else
        return false;
    return true;
}

#else
#define use_loader(verb, argument) false
#endif

/* As programs do to get huge pages. */
static void remap_text(const Elf64_Ehdr *header)
{
    const Elf64_Phdr *phdrs = (const Elf64_Phdr *)((const char *)header + header->e_phoff);
    uintptr_t bias = header->e_type == ET_DYN ? (uintptr_t)header : 0;
    for (const Elf64_Phdr *phdr = phdrs; phdr < phdrs + header->e_phnum; phdr++) {
        if (phdr->p_type != PT_LOAD || !(phdr->p_flags & PF_X))
            continue;
        uintptr_t start = (bias + phdr->p_vaddr) & -getauxval(AT_PAGESZ);
        size_t size = bias + phdr->p_vaddr + phdr->p_memsz - start;
        void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        need(copy != MAP_FAILED, "mmap");
        memcpy(copy, (void *)start, size);
        need(!mprotect(copy, size, PROT_READ | PROT_EXEC) &&
                 mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) != MAP_FAILED,
             "mremap");
    }
}

static void remap_all_text(void)
{
    Dl_info info;
    remap_text((const Elf64_Ehdr *)(getauxval(AT_PHDR) & -4096UL));
    if (library_call && dladdr(library_call, &info))
        remap_text(info.dli_fbase);
}

/* Leaves the process without /proc and without any file. */
static void enter_empty_root(const char *path)
{
    need(!access(path, X_OK), path);
    if (chroot(path) && (unshare(CLONE_NEWUSER) || chroot(path))) {
        perror("chroot");
        exit(77);
    }
    need(!chdir("/"), "chdir");
}

/* The stack grows first, as it too counts against the address space. */
static FRAME void forbid(int resource)
{
    volatile char room[1 << 17];
    for (size_t i = 0; i < sizeof room; i += 4096)
        room[i] = 0;
    struct rlimit limit;
    need(!getrlimit(resource, &limit), "getrlimit");
    limit.rlim_cur = 0;
    need(!setrlimit(resource, &limit), "setrlimit");
}

static void allow(int resource)
{
    struct rlimit limit;
    need(!getrlimit(resource, &limit), "getrlimit");
    limit.rlim_cur = limit.rlim_max;
    need(!setrlimit(resource, &limit), "setrlimit");
}

static bool obey(const char *verb, char *argument, const char *next)
{
    int resource = !strcmp(argument, "memory") ? RLIMIT_AS : RLIMIT_NOFILE;
    if (!strcmp(verb, "static-name"))
        static_name = argument;
    else if (!strcmp(verb, "program-unnamed"))
        is_program_named = false;
    else if (!strcmp(verb, "measure-stack"))
        is_stack_measured = true;
    else if (!strcmp(verb, "flush"))
        probe_state.flush = true;
    else if (!strcmp(verb, "delete"))
        need(!unlink(argument), argument);
    else if (!strcmp(verb, "replace") && next)
        need(!rename(next, argument), argument);
    else if (!strcmp(verb, "cd"))
        need(!chdir(argument), argument);
    else if (!strcmp(verb, "chroot"))
        enter_empty_root(argument);
    else if (!strcmp(verb, "remap"))
        remap_all_text();
    else if (!strcmp(verb, "pardon")) /* for the wrong traces so far */
        probe_state.faults = 0;
    else if (!strcmp(verb, "forbid"))
        forbid(resource);
    else if (!strcmp(verb, "allow"))
        allow(resource);
    else
        return use_loader(verb, argument);
    return true;
}

/* An argument is VERB, VERB=ARGUMENT or VERB=ARGUMENT=NEXT. */
FRAME int main(int argc, char **argv)
{
    static struct shadow stack;
    struct shadow *shadow = &stack;
    SHADOW_ENTER(shadow);
    probe_state.must_reach_root = true;
    for (int i = 1; i < argc; i++) {
        const char *verb = strsep(&argv[i], "=");
        char *argument = argv[i] ? strsep(&argv[i], "=") : "";
        if (!strcmp(verb, "trace"))
            trace(shadow);
        else
            need(obey(verb, argument, argv[i]), verb);
    }
    /* Not exit: another thread may be inside the loader. */
    int status = probe_verdict();
    fflush(stdout);
    _exit(status);
}

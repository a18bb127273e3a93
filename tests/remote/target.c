/* target [SITUATION [LIBRARY [OFFSET...]]]: builds a known stack, writes it to standard output, and
 * waits. At the end of its input it exits; given a byte, it dumps core. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "remote/made_object.h"
#include "remote/map_member.h"
#include "support/host.h"
#include "support/shadow.h"

typedef void library_fn(struct shadow *, void (*)(struct shadow *));

static const char *situation = "";

FRAME void wait_here(struct shadow *shadow)
{
    SHADOW_ENTER(shadow);
    for (int i = shadow->depth; i--;)
        printf("%lx %s\n", (unsigned long)shadow->notes[i].address, shadow->notes[i].name);
    fclose(stdout);
    char byte;
    /* /proc does not show x30, where a function of libc's may have left its return address. */
    if (ON_HOST(read(0, &byte, 1), bare_syscall(SYS_read, 0, (long)&byte, 1, 0)) != 1)
        _exit(0);
    if (!strcmp(situation, "vdso"))
        clock_gettime(CLOCK_MONOTONIC_COARSE, (struct timespec *)16);
    signal(SIGABRT, SIG_DFL); /* LLVM has a handler */
    raise(SIGABRT);           /* not abort, which gcc would move to wait_here.cold */
}

FRAME __attribute__((section("apart"))) void inner(struct shadow *shadow)
{
    SHADOW_ENTER(shadow);
    wait_here(shadow);
}

FRAME void outer(struct shadow *shadow, library_fn *library)
{
    SHADOW_ENTER(shadow);
    if (library)
        library(shadow, inner);
    else
        inner(shadow);
}

/* Puts anonymous pages in the place of all text but libc's and the loader's, as programs do that
 * want it in huge pages. */
static int move_text(struct dl_phdr_info *info, size_t size, void *arg)
{
    (void)size, (void)arg;
    bool is_ours = *info->dlpi_name != '/' || !strncmp(info->dlpi_name, "/proc/", 6);
    for (int i = 0; i < info->dlpi_phnum && is_ours; i++) {
        const Elf64_Phdr *phdr = &info->dlpi_phdr[i];
        uintptr_t start = (info->dlpi_addr + phdr->p_vaddr) & -getpagesize();
        size_t length = info->dlpi_addr + phdr->p_vaddr + phdr->p_memsz - start;
        if (phdr->p_type != PT_LOAD || !(phdr->p_flags & PF_X) || strstr(info->dlpi_name, "vdso"))
            continue;
        void *pages = mmap(NULL, length, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        memcpy(pages, (void *)start, length);
        if (mprotect(pages, length, PROT_READ | PROT_EXEC) ||
            mremap(pages, length, length, MREMAP_MAYMOVE | MREMAP_FIXED, start) == MAP_FAILED)
            exit(1);
    }
    return 0;
}

/* Their paths take more than the 4 MiB that the kernel allows NT_FILE. */
static void map_many(void)
{
    int file = open("long-path", O_RDONLY);
    for (int i = 0; i < 1500; i++)
        if (mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, file, 0) == MAP_FAILED)
            exit(1);
}

/* Copies a linked image to anonymous memory, less its header, and tells only debuggers. */
static library_fn *generate(const char *path)
{
    enum { ROOM = 16 * LARGEST_PAGE };
    static struct jit_entry entry;
    Elf64_Ehdr *image = calloc(1, ROOM);
    entry.object = image;
    entry.size = read(open(path, O_RDONLY), image, ROOM);
    Elf64_Ehdr *pages =
        mmap((void *)(image->e_entry & -LARGEST_PAGE), ROOM, PROT_READ | PROT_WRITE | PROT_EXEC,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    memcpy(pages + 1, image + 1, ROOM - sizeof *image);
    announce(&entry);
    return (library_fn *)image->e_entry;
}

#ifdef STATIC
static library_fn *load(const char *path)
{
    (void)path;
    exit(1);
}
#else
static library_fn *load(const char *path)
{
    char link[32];
    int file = open(path, O_RDONLY), memory = memfd_create("library", 0);
    if (strstr(situation, "memfd")) {
        sendfile(memory, file, NULL, 1 << 24);
        snprintf(link, sizeof link, "/proc/self/fd/%d", memory);
        path = link;
    }
    void *library = !strcmp(situation, "namespace") ? dlmopen(LM_ID_NEWLM, path, RTLD_NOW)
                                                    : dlopen(path, RTLD_NOW);
    if (!library)
        exit(1);
    /* As a symbolizer does. It lands next to the library, and looks like its first segment. */
    if (!strcmp(situation, "also-data") &&
        mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, file, 0) == MAP_FAILED)
        exit(1);
    close(file);
    close(memory);
    return (library_fn *)dlsym(library, "library_outer");
}
#endif

int main(int argc, char **argv)
{
    static struct shadow shadow[1];
    SHADOW_ENTER(shadow);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0); /* for gcore */
    if (argc > 1)
        situation = argv[1];
    library_fn *library = NULL;
    for (int i = 3; i < argc; i++)
        library = (library_fn *)map_member(argv[2], strtol(argv[i], NULL, 0), NULL);
    if (argc == 3)
        library = (!strcmp(situation, "announced") ? generate : load)(argv[2]);
    if (strstr(situation, "moved-text"))
        dl_iterate_phdr(move_text, NULL);
    if (!strcmp(situation, "many-mappings"))
        map_many();
    if (!strcmp(situation, "chroot") && chroot("empty"))
        return errno == EPERM ? 77 : 1;
    outer(shadow, library);
    return 0;
}

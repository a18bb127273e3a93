/* Two libraries take turns at one address, with different frames behind one return address, and
 * nobody flushes. Then tables are patched in place, which only a flush can announce.
 * `reuse prepared` calls unspool_prepare now and then; UNCOUNTED=1 hides the loader's counts. */
#include <fcntl.h>
#include <link.h>

#include "harm.h"
#include "support/probe.h"
#include "support/uncounted.h"

/* More loads than a fixed table of modules would hold. */
enum { LOADS = 60, MANY_LOADS = 1500 };

static bool is_prepared;

static FRAME void landing(struct shadow *shadow, uintptr_t return_address)
{
    SHADOW_SCOPE(plugin, shadow, return_address);
    SHADOW_ENTER(shadow);
    probe(shadow);
}

/* Padding can make up for the smaller plugin's frame: then both make their call at one sp. */
static FRAME void enter(struct shadow *shadow, through_fn *through, size_t padding)
{
    SHADOW_ENTER(shadow);
    __asm__ volatile("" : : "r"(__builtin_alloca(padding + 1)) : "memory");
    through(shadow, landing);
}

/* With `serial`, each copy gets a build-id of its own. */
static void copy_file(const char *from, const char *to, uint32_t serial)
{
    static char bytes[1 << 17];
    int source = open(from, O_RDONLY), target = open(to, O_WRONLY | O_CREAT, 0700);
    ssize_t size = read(source, bytes, sizeof bytes);
    must(size > 0 && size < (ssize_t)sizeof bytes);
    if (serial) {
        char *note = memmem(bytes, size, "\3\0\0\0GNU", 8);
        must(note);
        memcpy(note + 8, &serial, sizeof serial);
    }
    must(write(target, bytes, size) == size);
    close(source);
    close(target);
}

enum staging { IN_PLACE, RENAMED, OVERWRITTEN, RENUMBERED };

static const struct variant {
    const char *name, *files[2];
    enum staging staging;
} variants[] = {
    {"own paths", {"./plugin.so", "./other.so"}, IN_PLACE},
    {"one path", {"plugin.so", "other.so"}, RENAMED},
    {"one path, no build-id", {"plugin-bare.so", "other-bare.so"}, RENAMED},
    {"one inode, no build-id", {"plugin-bare.so", "other-bare.so"}, OVERWRITTEN},
    {"a build-id every other time", {"plugin.so", "other-bare.so"}, OVERWRITTEN},
    {"one inode, no index", {"plugin-no-index.so", "other-no-index.so"}, OVERWRITTEN},
    {"a new build-id each time", {"plugin.so", "other.so"}, RENUMBERED},
};

static void take_turns(const struct variant *variant)
{
    enum { FRAME_DIFFERENCE = 256 };
    struct shadow shadow = {0};
    through_fn *last = NULL;
    int loads = variant->staging == RENUMBERED ? MANY_LOADS : LOADS, reused = 0;
    for (int i = 0; i < loads; i++) {
        const char *path = variant->files[i % 2];
        if (variant->staging != IN_PLACE) {
            copy_file(path, variant->staging == RENAMED ? "new.so" : "same.so",
                      variant->staging == RENUMBERED ? i + 1 : 0);
            must(variant->staging != RENAMED || rename("new.so", "same.so") == 0);
            path = "./same.so";
        }
        void *library;
        through_fn *through = load_plugin(path, &library);
        reused += through == last;
        last = through;
        must(!is_prepared || i % 3 || unspool_prepare() == 0);
        enter(&shadow, through, i / 10 % 2 && i % 2 == 0 ? FRAME_DIFFERENCE : 0);
        dlclose(library);
    }
    printf("%s: the address was reused %d times; ", variant->name, reused);
    exit(probe_verdict() || reused < loads / 2);
}

/* Its CFI starts out wrong: the 8 after the marker, a DW_CFA_GNU_args_size, should be 32. The
 * frame's size is in a register, so that no reading of the instructions mends it. */
through_fn misdescribed;
__asm__(".pushsection .text; .globl misdescribed\n"
#ifdef __x86_64__
        "misdescribed: .cfi_startproc; mov %rsi, %rax; mov (%rsp), %rsi\n"
        "mov $24, %ecx; sub %rcx, %rsp; movq $0, (%rsp)\n"
        ".cfi_escape 0x2e, 0xd1, 0xc2, 0xb3, 0x24, 0x2e, 0, 0x0e, 8\n"
        "call *%rax; mov $24, %ecx; add %rcx, %rsp; ret; .cfi_endproc\n"
#else
        "misdescribed: .cfi_startproc; mov x16, x1; mov x1, x30; ldr w9, 1f; sub sp, sp, x9\n"
        "str xzr, [sp]; str x30, [sp, #24]; .cfi_offset x30, -8\n"
        ".cfi_escape 0x2e, 0xd1, 0xc2, 0xb3, 0x24, 0x2e, 0, 0x0e, 8\n"
        "blr x16; ldr x30, [sp, #24]; ldr w9, 1f; add sp, sp, x9; ret; .cfi_endproc; 1: .word 32\n"
#endif
        ".popsection");

static int patch_tables(struct dl_phdr_info *program, size_t size, void *unused)
{
    (void)size, (void)unused;
    static volatile uint64_t inverted = ~0x0e002e24b3c2d12eULL; /* so that only the CFI holds it */
    uint64_t marker = ~inverted;
    for (const Elf64_Phdr *phdr = program->dlpi_phdr;
         phdr < program->dlpi_phdr + program->dlpi_phnum; phdr++) {
        char *found = phdr->p_type != PT_LOAD ? NULL
                                              : memmem((void *)(program->dlpi_addr + phdr->p_vaddr),
                                                       phdr->p_filesz, &marker, 8);
        if (!found)
            continue;
        must(mprotect((void *)((uintptr_t)(found + 8) & -getpagesize()), 1,
                      PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
        found[8] = 32;
        return 1;
    }
    return -1;
}

static int right[ENTRY_COUNT];

static FRAME void count_right(struct shadow *shadow, uintptr_t return_address)
{
    SHADOW_SCOPE(caller, shadow, return_address);
    SHADOW_ENTER(shadow);
    for (int round = 0; round < 10 * ENTRY_COUNT; round++)
        right[round / 10] += traces_right(round / 10, shadow);
}

static bool honours_a_flush(void)
{
    struct shadow shadow = {0};
    for (volatile int is_patched = 0; is_patched < 2; is_patched++) {
        must(!is_prepared || is_patched || unspool_prepare() == 0);
        misdescribed(&shadow, count_right);
        for (int entry = 0; entry < ENTRY_COUNT; entry++) {
            printf("%s: %d of 10 right %s\n", entry_name(entry), right[entry],
                   is_patched ? "after the flush" : "on wrong tables");
            if (right[entry] != 10 * is_patched)
                return false;
        }
        if (!is_patched)
            must(dl_iterate_phdr(patch_tables, NULL) == 1);
        entry_flush(ENTRY_NATIVE);
        entry_flush(ENTRY_BACKTRACE);
    }
    return true;
}

int main(int argc, char **argv)
{
    (void)argv;
    int status = 0;
    is_prepared = argc > 1;
    probe_state.must_reach_root = true;
    for (size_t i = 0; i < sizeof variants / sizeof *variants; i++) {
        unlink("same.so");
        pid_t child = fork_watched();
        if (!child)
            take_turns(&variants[i]);
        const char *fate = wait_for(child);
        if (fate)
            printf("%s: %s\n", variants[i].name, fate);
        status |= fate != NULL;
    }
    return !honours_a_flush() || status;
}

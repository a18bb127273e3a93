/* Writes first inputs for the core fuzzer: the vDSO as itself, and as a file that is gone. */
#include <stddef.h>
#include <sys/auxv.h>

#include "remote/made_core.h"

enum { CODE = 0x10000, STACK = 0x70000, SIZE = 2 * MADE_PAGE };

static void write_seed(const char *name, const char *path)
{
    const Elf64_Ehdr *vdso = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    uint64_t words[32];
    for (int i = 0; i < 32; i++)
        words[i] = i % 2 ? CODE + 0x900 + 48 * i : STACK + 8 * i + 16;
    const struct made_area areas[] = {
        {CODE, SIZE, 0, path, vdso, vdso ? SIZE : 0, PF_R | PF_X},
        {CODE + SIZE, MADE_PAGE, 0, NULL, "\x55\x48\x89\xe5\xff\xd0\x5d\xc3", 8, PF_R | PF_X},
        {STACK, MADE_PAGE, 0, NULL, words, sizeof words, PF_R | PF_W}};
    struct made_core core = {.regs = {.rip = CODE + 0xa00, .rsp = STACK, .rbp = STACK},
                             .threads = 2,
                             .areas = areas,
                             .area_count = 3,
                             .vdso = path ? 0 : CODE};
    FILE *file = fopen(name, "we");
    if (file) {
        put_core(file, &core);
        fclose(file);
    }
}

/* No NT_FILE, and a program whose loader's list is a cycle. */
static void write_linked_seed(void)
{
    static struct {
        Elf64_Ehdr header;
        Elf64_Phdr phdrs[2];
        Elf64_Dyn dynamic[2];
        uint64_t list[6], link[4];
        char name[8];
    } page = {.header = {.e_ident = ELFMAG "\2\1\1",
                         .e_type = ET_DYN,
                         .e_machine = EM_X86_64,
                         .e_phoff = sizeof page.header,
                         .e_phentsize = sizeof *page.phdrs,
                         .e_phnum = 2},
              .name = "lib.so"};
#define AT(field) offsetof(__typeof__(page), field)
    page.phdrs[0] =
        (Elf64_Phdr){PT_LOAD, PF_R | PF_X, .p_filesz = sizeof page, .p_memsz = sizeof page};
    page.phdrs[1] =
        (Elf64_Phdr){PT_DYNAMIC, PF_R, AT(dynamic), AT(dynamic), .p_filesz = sizeof page.dynamic};
    page.dynamic[0] = (Elf64_Dyn){DT_DEBUG, {CODE + AT(list)}};
    memcpy(page.list, (uint64_t[]){2, CODE + AT(link), 0, 0, 0, CODE + AT(list)}, sizeof page.list);
    memcpy(page.link, (uint64_t[]){STACK, CODE + AT(name), STACK + AT(dynamic), CODE + AT(link)},
           sizeof page.link);
    const struct made_area areas[] = {{CODE, MADE_PAGE, 0, NULL, &page, sizeof page, PF_R | PF_X},
                                      {STACK, MADE_PAGE, 0, NULL, &page, sizeof page, PF_R | PF_X}};
    struct made_core core = {.regs = {.rip = CODE, .rsp = STACK},
                             .threads = 1,
                             .areas = areas,
                             .area_count = 2,
                             .phdrs = CODE + AT(phdrs)};
    FILE *file = fopen("linked", "we");
    if (file) {
        put_core(file, &core);
        fclose(file);
    }
}

int main(void)
{
    write_seed("vdso", NULL);
    write_seed("deleted", "/lib.so (deleted)");
    write_linked_seed();
    return 0;
}

/* Writes first inputs for the core fuzzer: the vDSO as itself, and as a file that is gone. */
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

int main(void)
{
    write_seed("vdso", NULL);
    write_seed("deleted", "/lib.so (deleted)");
    return 0;
}

#include "code.h"
#include "job.h"
#include "unspool.h"
#include "unspool/libunwind.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

const struct site_table *code_load(const char *prefix, int copy)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%d", prefix, copy + 1);
    for (void *handle; (handle = dlopen(path, RTLD_LAZY | RTLD_NOLOAD));) {
        dlclose(handle);
        dlclose(handle);
    }
    return job_symbol(path, "sites_plugin");
}

/* The program's constant segments, by their offsets from its base. */
struct image {
    const char *base;
    size_t size, hdr, hdr_size;
};

static int measure_program(struct dl_phdr_info *info, size_t size, void *arg)
{
    (void)size;
    struct image *image = arg;
    for (const Elf64_Phdr *phdr = info->dlpi_phdr; phdr < info->dlpi_phdr + info->dlpi_phnum;
         phdr++) {
        const char *start = (const char *)info->dlpi_addr + phdr->p_vaddr;
        if (phdr->p_type == PT_LOAD && !image->base)
            image->base = start;
        if (phdr->p_type == PT_LOAD && !(phdr->p_flags & PF_W))
            image->size = start + phdr->p_filesz - image->base;
        if (phdr->p_type == PT_GNU_EH_FRAME) {
            image->hdr = start - image->base;
            image->hdr_size = phdr->p_filesz;
        }
    }
    return 1;
}

static void announce(const struct column *column, char *copy, const struct image *image)
{
    enum { HEAD_BYTES = 12 };
    char *hdr = copy + image->hdr, *eh_frame = hdr + 4 + *(int32_t *)(hdr + 4);
    if (column->method == METHOD_UNSPOOL) {
        __typeof__(unspool_jit_add) *add = job_symbol(column->library, "unspool_jit_add");
        if (add(eh_frame, copy + image->size - eh_frame))
            job_fail("unspool_jit_add failed");
    } else if (column->method == METHOD_UNW_BACKTRACE) {
        unw_dyn_info_t *info = job_allocate(1, sizeof *info);
        info->start_ip = (uintptr_t)copy;
        info->end_ip = (uintptr_t)hdr;
        info->format = UNW_INFO_FORMAT_REMOTE_TABLE;
        info->u.rti.segbase = (uintptr_t)hdr;
        info->u.rti.table_data = (uintptr_t)hdr + HEAD_BYTES;
        info->u.rti.table_len = (image->hdr_size - HEAD_BYTES) / sizeof(unw_word_t);
        ((void (*)(unw_dyn_info_t *))job_symbol(column->library, "_U_dyn_register"))(info);
    } else if (column->method == METHOD_GLIBC) {
        ((void (*)(void *))dlsym(dlopen("libgcc_s.so.1", RTLD_LAZY), "__register_frame"))(eh_frame);
    }
}

const struct site_table *code_generate(const struct site_table *table)
{
    struct image image = {0};
    dl_iterate_phdr(measure_program, &image);
    char *copy = mmap(NULL, image.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!image.base || copy == MAP_FAILED ||
        mprotect(memcpy(copy, image.base, image.size), image.size, PROT_READ | PROT_EXEC))
        job_fail("cannot map generated code");
    for (int i = 0; i < job->column_count && job->stacks.code == CODE_REGISTERED; i++)
        announce(&job->columns[i], copy, &image);
    return (const struct site_table *)(copy + ((const char *)table - image.base));
}

struct visit {
    int (*callback)(struct dl_phdr_info *info, size_t size, void *arg);
    void *arg;
};

static int visit_with_other_counts(struct dl_phdr_info *info, size_t size, void *arg)
{
    const struct visit *visit = arg;
    struct dl_phdr_info changed = *info;
    changed.dlpi_adds += 1ULL << 40;
    return visit->callback(&changed, size, visit->arg);
}

/* Libraries call this from their constructors, before main has the job. */
__attribute__((visibility("default"))) int
dl_iterate_phdr(int (*callback)(struct dl_phdr_info *info, size_t size, void *arg), void *arg)
{
    static __typeof__(dl_iterate_phdr) *next;
    if (!next)
        next = dlsym(RTLD_NEXT, "dl_iterate_phdr");
    if ((job || job_attach()) && job->stacks.odd_loader)
        return next(visit_with_other_counts, &(struct visit){callback, arg});
    return next(callback, arg);
}

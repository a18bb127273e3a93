#include "remote/announced.h"

#include <stdlib.h>

static struct announced *allocate(size_t code_count)
{
    struct announced *announced = calloc(1, sizeof *announced + code_count * sizeof(uint64_t));
    if (announced)
        announced->users = 1;
    return announced;
}

struct announced *usp_announced_new(const struct area *areas, size_t count)
{
    size_t wanted = 0;
    for (size_t i = 0; i < count; i++)
        wanted += areas[i].use != AREA_DATA;
    struct announced *announced = allocate(wanted);
    for (size_t i = 0; announced && i < count; i++)
        if (areas[i].use != AREA_DATA)
            announced->code[announced->code_count++] = areas[i].start;
    return announced;
}

struct announced *usp_announced_renew(const struct announced *old)
{
    struct announced *announced = allocate(old->code_count);
    if (announced) {
        announced->code_count = old->code_count;
        memcpy(announced->code, old->code, old->code_count * sizeof *old->code);
    }
    return announced;
}

void usp_announced_retain(struct announced *announced)
{
    if (announced)
        announced->users++;
}

void usp_announced_release(struct announced *announced)
{
    if (!announced || --announced->users)
        return;
    for (size_t i = 0; i < announced->range_count; i++)
        usp_mapped_file_release(announced->ranges[i].mapping.file);
    free(announced->ranges);
    free(announced);
}

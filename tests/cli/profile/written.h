/* What a writer makes of a profile, as a new string. */
#pragma once
#include "cli/profile/writer.h"

static inline char *written(write_profile_fn *write, const struct profile *profile,
                            enum order order)
{
    char *text;
    size_t size;
    FILE *file = open_memstream(&text, &size);
    write(file, profile, order);
    fclose(file);
    return text;
}

static inline char *folded_text(const struct profile *profile)
{
    return written(write_folded, profile, ORDER_CALLER);
}

/* Ids of stacks through library.c, and their names. */
#pragma once
#include "harm/harm.h"

typedef int32_t enter_fn(int32_t (*next)(void));

static inline enter_fn *load(const char *path, void **library)
{
    must(*library = dlopen(path, RTLD_NOW));
    return (enter_fn *)dlsym(*library, "enter");
}

/* Of the library's two frames alone, wherever it was called from. */
static FRAME __attribute__((unused)) int32_t library_id(void)
{
    volatile int32_t id = unspool_stack_id(NULL, 1, 2);
    return id;
}

struct named {
    char name[64], module[256];
    uint64_t elf_address;
    int error, line;
};

static int keep_name(void *arg, const struct unspool_source *source)
{
    struct named *named = arg;
    snprintf(named->name, sizeof named->name, "%s", source->name ? source->name : "");
    snprintf(named->module, sizeof named->module, "%s", source->module);
    named->elf_address = source->elf_address;
    named->error = source->error;
    named->line = (int)source->line;
    return 0;
}

static inline struct named name_of(int32_t id, int frame)
{
    struct named named;
    must(unspool_stack_lookup(id, frame, keep_name, &named) == 1);
    return named;
}

static inline bool is_named(int32_t id, const char *name)
{
    return !strcmp(name_of(id, 0).name, name);
}

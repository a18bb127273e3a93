/* Run in a folder that has alpha.so and omega.so, which differ only in a function's name. */
#include <errno.h>
#include <limits.h>
#include <sys/stat.h>

#include "names.h"
#include "support/uncounted.h"

static void *library;
static enter_fn *first;

/* The test means nothing unless each library comes to the same address. */
static int32_t id_in(const char *path)
{
    enter_fn *enter = load(path, &library);
    first = first ? first : enter;
    must(enter == first);
    int32_t id = enter(library_id);
    must(id > 0 && enter(library_id) == id);
    return id;
}

static int32_t id_in_passing(const char *path)
{
    int32_t id = id_in(path);
    dlclose(library);
    return id;
}

static void successors(void)
{
    char alpha_path[PATH_MAX];
    must(realpath("alpha.so", alpha_path));
    int32_t alpha = id_in_passing(alpha_path), omega = id_in_passing("./omega.so");
    must(alpha != omega);
    for (int i = 0; i < 100; i++)
        must(id_in_passing(alpha_path) == alpha && id_in_passing("./omega.so") == omega);
    must(unspool_stat(UNSPOOL_STAT_STACKS) == 3);
    id_in(alpha_path);
    must(chdir("/") == 0);
    must(is_named(omega, "omega") && is_named(alpha, "alpha"));
    must(name_of(omega, 0).line == 6 && !strcmp(name_of(omega, 1).name, "enter"));
}

/* The old file is gone, so its stack has its place in that file, and no name. */
static void rebuilt(void)
{
    int32_t alpha = id_in_passing("./alpha.so");
    must(rename("omega.so", "alpha.so") == 0);
    int32_t omega = id_in("./alpha.so");
    must(alpha != omega && is_named(omega, "omega"));
    struct named old = name_of(alpha, 0);
    must(!old.name[0] && (old.error == -ESTALE || old.error == -UNSPOOL_EBUILDID));
    must(strstr(old.module, "/alpha.so") && old.elf_address == name_of(omega, 0).elf_address);
}

static void named_before_it_was_rebuilt(void)
{
    int32_t alpha = id_in_passing("./alpha.so");
    must(is_named(alpha, "alpha") && rename("omega.so", "alpha.so") == 0);
    must(is_named(alpha, "alpha"));
}

/* Without the file, only the exported function is sure to have a name. */
static void replaced_while_loaded(void)
{
    enter_fn *enter = load("./alpha.so", &library);
    must(rename("omega.so", "alpha.so") == 0);
    int32_t id = enter(library_id);
    must(!strcmp(name_of(id, 1).name, "enter") && !is_named(id, "omega"));
    dlclose(library);
    must(!is_named(id, "omega"));
}

/* The library stays the same through changes to its path, and to the loader's state. */
static void disowned(void)
{
    void *other;
    int32_t id = id_in("./alpha.so");
    must(rename("alpha.so", "moved.so") == 0);
    load("./omega.so", &other);
    must(first(library_id) == id && rename("moved.so", "alpha.so") == 0);
    must(mkdir("elsewhere", 0700) == 0 && chdir("elsewhere") == 0 && dlclose(other) == 0);
    must(first(library_id) == id && chdir("..") == 0 && rmdir("elsewhere") == 0);
    load("./omega.so", &other);
    must(rename("omega.so", "alpha.so") == 0 && first(library_id) == id);
    must(!strcmp(name_of(id, 1).name, "enter") && !is_named(id, "omega"));
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"successors", successors},
                 {"rebuilt", rebuilt},
                 {"disowned", disowned},
                 {"named", named_before_it_was_rebuilt},
                 {"replaced", replaced_while_loaded}};
    /* The table is mapped now, so that it takes no library's place. */
    must(argc == 2 && library_id() == 1);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        if (!strcmp(argv[1], cases[i].name))
            return cases[i].run(), 0;
    return 2;
}

#include "machine.h"
#include "../measure/timer.h"
#include "rounds.h"

#include <cpuid.h>
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

struct machine machine;

static const struct {
    const char *name;
    const char *file;
    const char *package; /* Debian's; null for a program that can tell its own version */
} peers[PEER_COUNT] = {
    [PEER_LIBUNWIND] = {"libunwind", "libunwind.so.8", "libunwind8"},
    [PEER_LIBUNWIND_REMOTE] = {"libunwind-x86_64", "libunwind-x86_64.so.8", "libunwind8"},
    [PEER_LIBUNWIND_PTRACE] = {"libunwind-ptrace", "libunwind-ptrace.so.0", "libunwind8"},
    [PEER_GLIBC] = {"glibc", "libc.so.6", "libc6"},
    [PEER_LIBDW] = {"libdwfl", "libdw.so.1", "libdw1"},
    [PEER_LIBGCC] = {"libgcc", "libgcc_s.so.1", "libgcc-s1"},
    [PEER_OTHER_LIBGCC] = {"other libgcc", "libgcc_s.so.1", "libgcc-s1"},
    [PEER_TCMALLOC] = {"tcmalloc", "libtcmalloc.so.4", "libgoogle-perftools4"},
    [PEER_PROFILER] = {"gperftools", "libprofiler.so.0", "libgoogle-perftools4"},
    [PEER_PERF] = {"perf", "perf", NULL},
    [PEER_STRACE] = {"strace", "strace", NULL},
    [PEER_EU_STACK] = {"eu-stack", "eu-stack", NULL},
    [PEER_PY_SPY] = {"py-spy", "py-spy", NULL},
    [PEER_MEMRAY] = {"memray", "memray", NULL},
    [PEER_LLVM_SYMBOLIZER] = {"llvm-symbolizer", "llvm-symbolizer", NULL},
    [PEER_ADDR2LINE] = {"addr2line", "addr2line", NULL},
    [PEER_PYTHON3] = {"python3", "python3", NULL},
    [PEER_CC1PLUS] = {"cc1plus", "g++", NULL},
};

static bool wanted[PEER_COUNT];
static const char *paths[PEER_COUNT];

static const char *processor_name(void)
{
    unsigned words[13] = {0};
    for (unsigned i = 0; i < 3; i++)
        __get_cpuid(0x80000002 + i, &words[4 * i], &words[4 * i + 1], &words[4 * i + 2],
                    &words[4 * i + 3]);
    const char *name = (const char *)words;
    return text("%s", name + strspn(name, " "));
}

static double usual_timer_cost(void)
{
    enum { RUNS = 10001 };
    double costs[RUNS];
    for (int run = 0; run < RUNS; run++)
        costs[run] = timer_cost();
    return estimate_of(costs, RUNS).median;
}

void machine_measure(void)
{
    struct utsname names;
    uname(&names);
    machine.kernel = text("%s %s", names.sysname, names.release);
    machine.processor = processor_name();
    machine.cpus = sysconf(_SC_NPROCESSORS_ONLN);
    getloadavg(&machine.load, 1);
    double start = now();
    uint64_t ticks = timer_read();
    machine.timer_cost = usual_timer_cost();
    machine.tsc_ghz = (double)(timer_read() - ticks) / (now() - start) * 1e-9;
}

/* Only the system's own folders: the loader's search could lead to the drop-in, and PATH to a
 * wrapper script. */
static const char *find_peer(enum peer peer)
{
    static const char *const library_folders[] = {
        "/usr/lib/x86_64-linux-gnu", "/lib/x86_64-linux-gnu", "/usr/lib64", "/usr/lib", NULL};
    static const char *const program_folders[] = {"/usr/bin", "/usr/local/bin", NULL};
    const char *const chosen[] = {settings.peer_folder, NULL};
    const char *const *folder = peers[peer].package ? library_folders : program_folders;
    if (settings.peer_folder && peers[peer].package && peer != PEER_LIBGCC)
        folder = chosen;
    /* Debian has neither. A conda environment has each beside the libunwind that it links. */
    if (peer == PEER_PY_SPY || peer == PEER_MEMRAY) {
        const char *path = settings.peer_folder
                               ? text("%s/../bin/%s", settings.peer_folder, peers[peer].file)
                               : "";
        return access(path, X_OK) ? NULL : path;
    }
    /* A process can have no other than the one that it was built for. */
    Dl_info libc;
    if (peer == PEER_GLIBC)
        return dladdr(gnu_get_libc_version(), &libc) ? libc.dli_fname : NULL;
    for (; *folder; folder++) {
        const char *path = text("%s/%s", *folder, peers[peer].file);
        if (access(path, R_OK))
            continue;
        if (peer == PEER_CC1PLUS)
            path = FIRST_LINE(path, "-print-prog-name=cc1plus");
        return path && *path == '/' ? path : NULL;
    }
    return NULL;
}

const char *peer_name(enum peer peer)
{
    return peers[peer].name;
}

bool peer_wanted(enum peer peer)
{
    return wanted[peer];
}

const char *peer_path(enum peer peer)
{
    if (!wanted[peer])
        paths[peer] = find_peer(peer);
    wanted[peer] = true;
    return paths[peer];
}

const char *peer_version(enum peer peer)
{
    const char *path = peer_path(peer), *version = NULL;
    if (!path)
        return NULL;
    if (peer == PEER_GLIBC)
        version = gnu_get_libc_version();
    else if (!peers[peer].package)
        version = FIRST_LINE(peer == PEER_CC1PLUS ? "/usr/bin/g++" : path, "--version");
    else if (!settings.peer_folder || peer == PEER_LIBGCC)
        version =
            FIRST_LINE("dpkg-query", "-W", "-f${Version}", text("%s:amd64", peers[peer].package));
    char real[PATH_MAX];
    return version ? version : text("%s", realpath(path, real) ? real : path);
}

const char *peer_optional(struct result *result, enum peer peer)
{
    if (!peer_path(peer))
        result_note(result, text("%s is absent, and left out", peers[peer].name));
    return paths[peer];
}

const char *peer_required(struct result *result, enum peer peer)
{
    if (!peer_path(peer))
        result->skipped = text("%s is absent", peers[peer].name);
    return paths[peer];
}

static void add_python3(struct command *command, enum size size)
{
    static const char *const turns[] = {"0", "10", "60", "1000"};
    WORDS_ADD(&command->env, "PYTHONMALLOC=malloc", "PYTHONHASHSEED=1");
    WORDS_ADD(&command->argv, "-BS", build_path("bench/inputs/work.py"), turns[size]);
}

static void add_cc1plus(struct command *command, enum size size)
{
    WORDS_ADD(&command->argv, "-quiet", "-imultiarch", "x86_64-linux-gnu", "-D_GNU_SOURCE", "-O2",
              "-o", "/dev/null",
              size == SIZE_EMPTY ? "/dev/null" : build_path("bench/inputs/work.cc"));
    if (size == SIZE_LARGE)
        WORDS_ADD(&command->argv, "-DLARGE");
}

/* The same python3, from its shared library. */
static bool add_embedder(struct result *result, struct command *command, const char *python3)
{
    const char *library = FIRST_LINE(python3, "-c",
                                     "import sysconfig; value = sysconfig.get_config_var; "
                                     "print(value('LIBDIR') + '/' + value('INSTSONAME'))");
    if (!library || !strstr(library, ".so") || access(library, R_OK))
        result->skipped = "libpython is absent";
    else
        WORDS_ADD(&command->argv, build_path("bench/embed"), library);
    return !result->skipped;
}

bool program_add(struct result *result, struct command *command, enum size size)
{
    enum program program = result->row->program;
    if (program == PROGRAM_COMMAND) {
        words_add(&command->argv, (const char *const *)settings.command);
        return true;
    }
    bool is_python = program == PROGRAM_PYTHON3 || program == PROGRAM_LIBPYTHON;
    const char *path = peer_required(result, is_python ? PEER_PYTHON3 : PEER_CC1PLUS);
    if (!path || (program == PROGRAM_LIBPYTHON && !add_embedder(result, command, path)))
        return false;
    if (program == PROGRAM_GXX) {
        WORDS_ADD(&command->argv, "g++", "-O2", "-c", "-o", scratch_path("work.o"),
                  size == SIZE_LARGE ? "-DLARGE" : "-ULARGE", build_path("bench/inputs/work.cc"));
        return true;
    }
    WORDS_ADD(&command->argv, path);
    (is_python ? add_python3 : add_cc1plus)(command, size);
    return true;
}

const char *compiled(struct result *result, const char *name, const char *const *compiler)
{
    const char *path = scratch_path(name), *version = FIRST_LINE(compiler[0], "--version");
    if (!version) {
        result->skipped = text("%s is absent", compiler[0]);
        return NULL;
    }
    if (!result->note_count)
        result_note(result, text("built by %s", version));
    struct command command = {.unwitnessed = true};
    words_add(&command.argv, compiler);
    WORDS_ADD(&command.argv, "-o", path);
    return !access(path, R_OK) || result_run(result, NULL, &command, NULL) ? path : NULL;
}

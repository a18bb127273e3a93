/* unspool lookup: prints the functions and source lines at addresses of an ELF file. */
#include "cli/alloc.h"
#include "cli/commands.h"
#include "cli/intern.h"
#include "cli/options.h"
#include "cli/profile/debuginfo.h"
#include "cli/profile/demangle.h"
#include "cli/profile/spaces.h"
#include "cli/text.h"

#include <ctype.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char lookup_help[] =
    "Usage: unspool lookup [OPTION...] FILE [ADDRESS...]\n"
    "Prints the function, file, line and column at each address of a program or library,\n"
    "with the functions that were inlined there, innermost first. Addresses are the ELF\n"
    "file's own, in hexadecimal. If none is given, they are read from standard input.\n"
    "\n"
    "      --json           print one JSON object for each address, on a line of its own\n"
    "      --debug-dir DIR  seek debug files there before /usr/lib/debug; may be repeated\n"
    "      --no-demangle    print names as the file spells them\n"
    "  -h, --help           show this\n";

struct lookup {
    const char *path;
    unspool_space *space;
    bool is_json, is_mangled, has_bad_address;
    uint64_t address;
    int frames; /* printed for this address */
    bool lacks_lines, has_lines;
    int warned[8]; /* the errors that have been told */
    struct intern symbols;
    char **names; /* of those symbols */
    size_t name_capacity;
};

/* ---- The file ---- */

/* Each executable segment is put at its ELF address. */
static unspool_space *map_code(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    Elf64_Ehdr header = {0};
    bool has_header = fd >= 0 && pread(fd, &header, sizeof header, 0) == sizeof header;
    unspool_space *space = new_space_for(header.e_machine);

    /* This says what is wrong with anything but a program or a library. */
    int error = unspool_space_map_file(space, 0, 1, 0, path, NULL, 0);
    if (error && error != -ERANGE)
        die("cannot read %s: %s", path, unspool_error_text(error));
    unspool_space_unmap(space, 0, 1);

    Elf64_Phdr segment;
    if (!has_header)
        die("cannot read %s: %s", path, unspool_error_text(UNSPOOL_ENOTELF));
    for (size_t i = 0; i < header.e_phnum; i++) {
        if (pread(fd, &segment, sizeof segment, (off_t)(header.e_phoff + i * sizeof segment)) !=
            sizeof segment)
            die("cannot read %s: %s", path, unspool_error_text(UNSPOOL_ENOTELF));
        if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X) || !segment.p_memsz)
            continue;
        error = unspool_space_map_file(space, segment.p_vaddr, segment.p_memsz, segment.p_offset,
                                       path, NULL, 0);
        if (error)
            die("cannot read %s: %s", path, unspool_error_text(error));
    }
    close(fd);
    return space;
}

/* ---- Printing ---- */

static void warn_once(struct lookup *lookup, int error)
{
    for (size_t i = 0; i < sizeof lookup->warned / sizeof *lookup->warned; i++) {
        if (lookup->warned[i] == error)
            return;
        if (!lookup->warned[i]) {
            lookup->warned[i] = error;
            warning("%s: %s", lookup->path, unspool_error_text(error));
            return;
        }
    }
}

static void put_address(uint64_t address)
{
    printf("0x%" PRIx64, address);
}

static void print_text(const struct lookup *lookup, const char *name,
                       const struct unspool_source *source)
{
    put_address(lookup->address);
    putchar(' ');
    put_text(stdout, name ? name : "??");
    if (source->file) {
        fputs(" at ", stdout);
        put_text(stdout, source->file);
        if (source->line)
            printf(source->column ? ":%" PRIu32 ":%" PRIu32 : ":%" PRIu32, source->line,
                   source->column);
    }
    fputs(source->is_inlined ? " [inlined]\n" : "\n", stdout);
}

static void print_json(const struct lookup *lookup, const char *name,
                       const struct unspool_source *source)
{
    fputs(lookup->frames ? ", {\"name\": " : "{\"name\": ", stdout);
    put_json(stdout, name);
    fputs(", \"file\": ", stdout);
    put_json(stdout, source->file);
    printf(", \"line\": %" PRIu32 ", \"column\": %" PRIu32 "}", source->line, source->column);
}

/* Demangling takes longer than a lookup, so it is done once for each symbol. */
static const char *readable_name(struct lookup *lookup, const char *symbol)
{
    if (!symbol || lookup->is_mangled)
        return symbol;
    uint32_t known = lookup->symbols.count;
    uint32_t id = intern_add(&lookup->symbols, symbol, strlen(symbol));
    if (id == known) {
        lookup->names = xreserve(lookup->names, &lookup->name_capacity, id + 1, sizeof(char *));
        lookup->names[id] = demangle(symbol);
    }
    return lookup->names[id];
}

static int print_frame(void *arg, const struct unspool_source *source)
{
    struct lookup *lookup = arg;
    if (source->error && source->error != -UNSPOOL_ENOLINES)
        warn_once(lookup, source->error);
    lookup->lacks_lines |= source->error == -UNSPOOL_ENOLINES;
    lookup->has_lines |= source->error != -UNSPOOL_ENOLINES;
    if (!source->name && !source->file && !source->is_inlined && !lookup->frames)
        return 0;
    const char *name = readable_name(lookup, source->name);
    (lookup->is_json ? print_json : print_text)(lookup, name, source);
    lookup->frames++;
    return 0;
}

static void look_up(struct lookup *lookup, uint64_t address)
{
    do
        debuginfo_probe(lookup->space, address);
    while (debuginfo_fetch());
    lookup->address = address;
    lookup->frames = 0;
    if (lookup->is_json) {
        /* A string: many readers of JSON keep only 53 bits of a number. */
        fputs("{\"address\": \"", stdout);
        put_address(address);
        fputs("\", \"frames\": [", stdout);
    }
    unspool_space_lookup(lookup->space, address, print_frame, lookup);
    if (lookup->is_json)
        fputs("]}\n", stdout);
    else if (!lookup->frames)
        print_text(lookup, NULL, &(struct unspool_source){0});
}

/* ---- Addresses ---- */

static bool parse_address(const char *text, uint64_t *address)
{
    char *end;
    errno = 0;
    *address = strtoull(text, &end, 16);
    return isxdigit((unsigned char)text[0]) && !*end && !errno;
}

/* A bad word still gets its line, so that answers stay in step with questions. */
static void look_up_word(struct lookup *lookup, const char *word)
{
    uint64_t address;
    if (parse_address(word, &address)) {
        look_up(lookup, address);
        return;
    }
    notice("'%s' is not a hexadecimal address", word);
    puts(lookup->is_json ? "{\"address\": null, \"frames\": []}" : "?? ??");
    lookup->has_bad_address = true;
}

/* Answers go out before each wait for input, so that another program can converse with us. */
static void look_up_input(struct lookup *lookup)
{
    char block[1 << 16], word[64];
    size_t length = 0;
    for (ssize_t size = 1; size;) {
        flush_stdout();
        size = read(STDIN_FILENO, block, sizeof block);
        if (size < 0 && errno != EINTR)
            die("cannot read standard input: %s", strerror(errno));
        if (!size)
            block[0] = '\n';
        for (ssize_t i = 0; i < (size ? size : 1); i++) {
            if (!isspace((unsigned char)block[i])) {
                bool fits = length < sizeof word - 1;
                length += fits;
                word[length - 1] = fits && block[i] ? block[i] : '?';
            } else if (length) {
                word[length] = '\0';
                length = 0;
                look_up_word(lookup, word);
            }
        }
    }
}

static char *add_directory(char *path, const char *directory)
{
    if (strchr(directory, ':'))
        die_usage("a debug directory cannot have ':' in its name");
    char *longer = xformat("%s%s:", path, directory);
    free(path);
    return longer;
}

int lookup_main(int argc, char **argv)
{
    enum { OPTION_JSON = 256, OPTION_DEBUG_DIR, OPTION_NO_DEMANGLE };
    static const struct option words[] = {{"json", no_argument, NULL, OPTION_JSON},
                                          {"debug-dir", required_argument, NULL, OPTION_DEBUG_DIR},
                                          {"no-demangle", no_argument, NULL, OPTION_NO_DEMANGLE},
                                          {0}};
    struct lookup lookup = {0};
    char *debug_path = xstrdup("");
    for (int option; (option = options_next(argc, argv, "", words)) != -1;) {
        if (option == OPTION_DEBUG_DIR)
            debug_path = add_directory(debug_path, optarg);
        lookup.is_json |= option == OPTION_JSON;
        lookup.is_mangled |= option == OPTION_NO_DEMANGLE;
    }
    if (optind == argc)
        die_usage("no file given");
    lookup.path = argv[optind++];
    uint64_t address;
    for (int i = optind; i < argc; i++)
        if (!parse_address(argv[i], &address))
            die_usage("'%s' is not a hexadecimal address", argv[i]);

    debuginfo_search(debug_path);
    free(debug_path);
    /* All of the memory goes to one file, and to drop that would only have it read again. */
    unspool_set_memory_limit(SIZE_MAX);
    lookup.space = map_code(lookup.path);

    if (optind == argc)
        look_up_input(&lookup);
    for (int i = optind; i < argc; i++)
        look_up_word(&lookup, argv[i]);
    flush_stdout();
    if (lookup.lacks_lines && !lookup.has_lines)
        warning("%s has no debug information for these addresses; --debug-dir says where debug "
                "files are",
                lookup.path);
    unspool_space_free(lookup.space);
    for (uint32_t id = 0; id < lookup.symbols.count; id++)
        free(lookup.names[id]);
    free(lookup.names);
    intern_free(&lookup.symbols);
    return lookup.has_bad_address;
}

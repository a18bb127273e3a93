/* Rows that time unspool lookup beside other symbolizers, on random addresses of a real file. */
#include "machine.h"
#include "rounds.h"

#include <ctype.h>
#include <elf.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { COLUMNS = 5 };

struct lookups {
    struct command commands[COLUMNS];
    Elf64_Phdr code;
    const char *input;
};

static const char *chosen_or(const char *name, const char *usual)
{
    const char *path = settings.peer_folder ? text("%s/%s", settings.peer_folder, name) : NULL;
    return path && !access(path, R_OK) ? path : usual && !access(usual, R_OK) ? usual : NULL;
}

static bool find_code(const char *path, Elf64_Phdr *code)
{
    FILE *file = fopen(path, "rb");
    Elf64_Ehdr header;
    bool is_found = false;
    if (file && fread(&header, sizeof header, 1, file) && !fseek(file, header.e_phoff, SEEK_SET))
        for (int i = 0; !is_found && i < header.e_phnum && fread(code, sizeof *code, 1, file); i++)
            is_found = code->p_type == PT_LOAD && code->p_flags & PF_X && code->p_memsz;
    if (file)
        fclose(file);
    return is_found;
}

/* Each round has its own, since the time for one address depends on where its unit lies. */
static void write_addresses(const struct lookups *lookups, int count, int round)
{
    unsigned short seed[3] = {1, round, 2};
    FILE *file = fopen(lookups->input, "w");
    for (int i = 0; file && i < count; i++)
        fprintf(file, "0x%" PRIx64 "\n",
                lookups->code.p_vaddr + (uint64_t)nrand48(seed) % lookups->code.p_memsz);
    if (!file || fclose(file))
        die("cannot write %s", lookups->input);
}

static void lookup_turn(struct result *result, struct cell *cell, int round, const void *context)
{
    const struct lookups *lookups = context;
    struct usage usage;
    write_addresses(lookups, result->row->lookup.count, round);
    if (result_run(result, cell, &lookups->commands[cell - result->cells], &usage))
        cell->cost[round] = usage.wall_seconds;
}

/* A hash of each address's line numbers, from our output or from one like addr2line -afi's. The
 * tools spell paths and choose among aliases differently, so the tests compare those. */
static uint64_t *read_answers(const char *path, bool is_ours, int count)
{
    uint64_t *hashes = calloc(count, sizeof *hashes);
    FILE *file = fopen(path, "r");
    if (!hashes || !file)
        die("cannot read %s", path);
    char *line = NULL;
    size_t room = 0;
    bool is_inlined = false;
    for (int at = -1; getline(&line, &room, file) > 0;) {
        at += is_ours ? !is_inlined : !strncmp(line, "0x", 2);
        is_inlined = strstr(line, " [inlined]");
        const char *colon = strchr(line, ':');
        while (colon && !isdigit((unsigned char)colon[1]))
            colon = strchr(colon + 1, ':');
        unsigned long number = colon ? strtoul(colon + 1, NULL, 10) : 0;
        if (number && at >= 0 && at < count)
            hashes[at] = hashes[at] * 1000003 + number;
    }
    free(line);
    fclose(file);
    return hashes;
}

/* The last round's answers. Only the reference must agree. */
static void compare_answers(struct result *result, const struct lookups *lookups)
{
    int count = result->row->lookup.count;
    uint64_t *ours = read_answers(lookups->commands[0].output, true, count);
    for (int column = 1; column < result->cell_count; column++) {
        const struct cell *cell = &result->cells[column];
        uint64_t *theirs = read_answers(lookups->commands[column].output, false, count);
        int unequal = 0;
        for (int i = 0; i < count; i++)
            unequal += ours[i] != theirs[i];
        free(theirs);
        const char *note =
            text("%s: other lines at %d of %d addresses", cell->column.name, unequal, count);
        if (cell == result->reference)
            result->checked = count - unequal;
        if (cell == result->reference && unequal > count / 1000)
            result->failed = note;
        else if (unequal)
            result_note(result, note);
    }
    free(ours);
}

static struct cell *add_column(struct result *result, struct lookups *lookups, const char *name,
                               const char *const *argv)
{
    if (!argv[0])
        return NULL;
    struct command *command = &lookups->commands[result->cell_count];
    words_add(&command->argv, argv);
    command->input = lookups->input;
    command->output = scratch_path(text("answers%d", result->cell_count));
    return result_add(result, name, METHOD_NONE, "", !result->cell_count);
}
#define ADD_COLUMN(name, ...) \
    add_column(result, &lookups, name, (const char *const[]){__VA_ARGS__, NULL})

static bool has_lines(struct result *result, const struct lookups *lookups)
{
    enum { TRIES = 100 };
    write_addresses(lookups, TRIES, 0);
    if (!result_run(result, NULL, &lookups->commands[0], NULL))
        return false;
    uint64_t *hashes = read_answers(lookups->commands[0].output, true, TRIES), any = 0;
    for (int i = 0; i < TRIES; i++)
        any |= hashes[i];
    free(hashes);
    return any;
}

void run_lookup(struct result *result)
{
    const struct lookup *row = &result->row->lookup;
    struct lookups lookups = {.input = scratch_path("addresses")};
    const char *file = chosen_or(strrchr(row->path, '/') + 1, row->path);
    ADD_COLUMN("unspool lookup", build_path("unspool"), "lookup", "--no-demangle", file);
    if (!file || !find_code(file, &lookups.code) || !has_lines(result, &lookups)) {
        result->skipped = text("%s has no debug information (%s)", row->path, row->package);
        return;
    }

    struct cell *llvm = ADD_COLUMN("llvm-symbolizer", peer_optional(result, PEER_LLVM_SYMBOLIZER),
                                   "--output-style=GNU", "--no-demangle", "-a", "-e", file);
    struct cell *binutils =
        ADD_COLUMN("addr2line", peer_optional(result, PEER_ADDR2LINE), "-afi", "-e", file);
    ADD_COLUMN("libbacktrace", chosen_or("libbacktrace", build_path("bench/libbacktrace")), file);
    ADD_COLUMN("gimli", chosen_or("gimli-addr2line", NULL), "-afi", "-e", file);
    result->reference = row->count == 1 ? binutils : llvm;
    result->unit = UNIT_WALL_SECONDS;
    run_rounds(result, lookup_turn, &lookups);
    if (!result->failed)
        compare_answers(result, &lookups);
}

/* Our rows against readelf's, for every FDE of this machine's libraries. */
#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "dwarf/index.h"
#include "local/loader.h"
#include "spell.h"
#include "support/unit.h"

enum { LINE_BYTES = 1024, CIES_MAX = 256, WORDS_MAX = 80 };

/* A row as readelf printed it. */
struct printed {
    uint64_t start;
    char cfa[SPELLING_MAX], rules[COLUMNS_FEW][SPELLING_MAX];
};

struct comparison {
    uint64_t bias;
    struct dwarf_index index;
    _Atomic uint32_t guide[DWARF_GUIDE_SIZE];
    struct {
        uint64_t offset;
        struct printed row;
    } cies[CIES_MAX];
    size_t cie_count, fde_count, row_count;
    bool in_fde;
    struct dwarf_fde fde;
    int columns[WORDS_MAX]; /* of the table being read; -1 for one that we do not track */
    struct printed row;     /* the latest, whose end is not known yet */
};

static void compare_at(struct comparison *c, uint64_t address, uint64_t end)
{
    struct dwarf_fde found;
    for (int is_guided = 0; is_guided < 2; is_guided++) {
        c->index.hdr.guide = is_guided ? c->guide : NULL;
        require(usp_dwarf_index_find(&c->index, address + c->bias, &found) == END_NONE &&
                    found.start == c->fde.start,
                "the index at %#lx", address);
    }
    struct dwarf_row row;
    char text[SPELLING_MAX];
    require(usp_dwarf_row(&c->fde, address + c->bias, &row), "no row at %#lx", address);
    require(row.start == c->row.start + c->bias && row.end == end + c->bias, "the range at %#lx",
            address);
    require(!strcmp(spell_cfa(&row.cfa, text), c->row.cfa), "the CFA at %#lx is %s", address,
            c->row.cfa);
    for (int i = 0; i < COLUMNS_FEW; i++)
        require(!strcmp(spell_rule(&row.rules[i], text), c->row.rules[i]), "%s at %#lx is %s",
                column_names[i], address, c->row.rules[i]);
}

static void end_row(struct comparison *c, uint64_t end)
{
    end = MIN(end, c->fde.end - c->bias);
    if (!c->in_fde || c->row.start >= end)
        return;
    compare_at(c, c->row.start, end);
    compare_at(c, end - 1, end);
    c->row_count++;
}

static uint64_t hex(const char *text)
{
    return strtoull(text, NULL, 16);
}

/* OFFSET LENGTH ID FDE cie=OFFSET pc=START..END. One that adds nothing to its CIE has no table. */
static void begin_fde(struct comparison *c, char **words)
{
    size_t cie = 0;
    while (cie < c->cie_count && c->cies[cie].offset != hex(words[4] + 4))
        cie++;
    require(cie < c->cie_count, "no CIE for FDE %s", words[0]);
    c->row = c->cies[cie].row;
    char *dots;
    c->row.start = strtoull(words[5] + 3, &dots, 16);
    require(usp_dwarf_fde_at(&c->index.section, c->index.hdr.eh_frame + hex(words[0]), &c->fde),
            "FDE %s", words[0]);
    assert_int_equal(c->fde.start - c->bias, c->row.start);
    assert_int_equal(c->fde.end - c->bias, hex(dots + 2));
    c->in_fde = true;
    c->fde_count++;
}

static void read_columns(struct comparison *c, char **words, int count)
{
    for (int i = 2; i < count; i++) {
        c->columns[i] = COLUMNS_FEW - 1;
        while (c->columns[i] >= 0 && strcmp(column_names[c->columns[i]], words[i]) != 0)
            c->columns[i]--;
    }
}

static void read_row(struct comparison *c, char **words, int count)
{
    end_row(c, hex(words[0]));
    c->row.start = hex(words[0]);
    snprintf(c->row.cfa, SPELLING_MAX, "%s", words[1]);
    for (int i = 0; i < COLUMNS_FEW; i++)
        memcpy(c->row.rules[i], "u", 2);
    for (int i = 2; i < count; i++)
        if (c->columns[i] >= 0)
            snprintf(c->row.rules[c->columns[i]], SPELLING_MAX, "%s", words[i]);
    if (!c->in_fde && c->cie_count)
        c->cies[c->cie_count - 1].row = c->row;
}

static void read_line(struct comparison *c, char *line)
{
    char *words[WORDS_MAX];
    int count = 0;
    /* A register rule is two words: "r5 (rdi)". */
    for (char *word = strtok(line, " \n"); word && count < WORDS_MAX; word = strtok(NULL, " \n"))
        if (word[0] != '(')
            words[count++] = word;

    if (count >= 6 && !strcmp(words[3], "FDE")) {
        end_row(c, UINT64_MAX);
        begin_fde(c, words);
    } else if (count >= 4 && !strcmp(words[3], "CIE")) {
        end_row(c, UINT64_MAX);
        require(c->cie_count < CIES_MAX, "too many CIEs");
        c->cies[c->cie_count++].offset = hex(words[0]);
        c->in_fde = false;
    } else if (count >= 2 && !strcmp(words[0], "LOC")) {
        read_columns(c, words, count);
    } else if (count >= 2 && strspn(words[0], "0123456789abcdef") == 16) {
        read_row(c, words, count);
    }
}

static void open_tables(struct comparison *c, const struct link_map *map)
{
    struct loaded module;
    require(usp_loader_find((uint64_t)map->l_ld, &module), "%s is not loaded", map->l_name);
    require(usp_loaded_index(&module, &c->index), "%s has no index", map->l_name);
    c->bias = map->l_addr;
}

static void rows_equal_readelfs(void **state)
{
    struct link_map *map;
    void *library = dlopen(*state, RTLD_LAZY);
    if (!library) {
        print_message("%s\n", dlerror());
        skip();
        return;
    }
    require(dlinfo(library, RTLD_DI_LINKMAP, &map) == 0, "dlinfo");
    static struct comparison c;
    memset(&c, 0, sizeof c);
    open_tables(&c, map);

    setenv("LIBRARY", map->l_name, 1);
    FILE *output =
        popen("LC_ALL=C readelf --debug-dump=frames-interp,no-follow-links \"$LIBRARY\"", "r");
    require(output, "popen");
    for (char line[LINE_BYTES]; fgets(line, sizeof line, output);)
        read_line(&c, line);
    end_row(&c, UINT64_MAX);
    int status = pclose(output);
    if (WIFEXITED(status) && WEXITSTATUS(status) == 127) {
        print_message("readelf is not installed\n");
        skip();
    }
    assert_int_equal(status, 0);
    print_message("%s: %zu FDEs, %zu rows\n", map->l_name, c.fde_count, c.row_count);
    assert_true(c.fde_count > 0 && c.row_count > c.fde_count);
    assert_int_equal(c.fde_count, c.index.hdr.count);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        {"libc", rows_equal_readelfs, NULL, NULL, "libc.so.6"},
        {"libstdc++", rows_equal_readelfs, NULL, NULL, "libstdc++.so.6"},
        {"libm", rows_equal_readelfs, NULL, NULL, "libm.so.6"},
        {"loader", rows_equal_readelfs, NULL, NULL, "ld-linux-x86-64.so.2"},
        {"libcrypto", rows_equal_readelfs, NULL, NULL, "libcrypto.so.3"},
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

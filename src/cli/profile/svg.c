/* A flame graph. The picture is complete without its script, which adds zoom, search and hover.
 * Names appear only as character data, never in the script or an attribute. */
#include "cli/alloc.h"
#include "cli/escape.h"
#include "cli/profile/shorten.h"
#include "cli/profile/writer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    WIDTH = 1200,
    MARGIN = 10,
    SPAN = WIDTH - 2 * MARGIN,
    HEADER = 92,
    ROW = 17,
    BASELINE = 12,
    PADDING = 3,
    TITLE_LETTERS = 100,
    MOST_BOXES = 50000 /* a browser crawls with more */
};
#define LETTER_WIDTH 6.7 /* of the 11-pixel monospace font */

static const char style[] =
    "text{font:11px monospace;fill:#1c1917}\n"
    "#title{font:bold 15px sans-serif}#total,#found,#whole{fill:#57534e}\n"
    ".inlined text{font-style:italic}\n"
    "#boxes g,#reset{cursor:pointer}#boxes text{pointer-events:none}#reset{fill:#1d4ed8}\n"
    "#boxes g:hover rect{stroke:#1c1917}.above rect{opacity:.45}.match rect{fill:#7dd3fc}\n"
    ".hidden{display:none}input{width:100%;height:100%;box-sizing:border-box;font:12px "
    "monospace}\n";

static const char script[] =
    "const $ = id => document.getElementById(id), root = document.documentElement;\n"
    "const boxes = new Map([...$('boxes').children].map(g => {\n"
    "  const [start, count, depth, scope] = g.dataset.at.split(' ').map(Number);\n"
    "  const [title, rect, label, desc] = g.children;\n"
    "  const [tip, place] = title.textContent.split('\\n'), figures = tip.lastIndexOf(' (');\n"
    "  const whole = tip.slice(0, figures), name = desc?.textContent ?? whole;\n"
    "  const mark = g.classList.contains('inlined') ? '" INLINED_MARK "' : '';\n"
    "  const details = name + mark + tip.slice(figures) + (place ? ' at ' + place : '');\n"
    "  return [g, {g, rect, label, details, name, scope, start, count, depth, end: start + count,\n"
    "    whole: whole === name + mark ? '' : whole}];\n"
    "}));\n"
    "const all = boxes.values().next().value, input = $('search');\n"
    "const boxAt = event => boxes.get(event.target.closest('g'));\n"
    "function zoom(to) {\n"
    "  for (const box of boxes.values()) {\n"
    "    const start = Math.max(box.start, to.start), end = Math.min(box.end, to.end);\n"
    "    box.g.classList.toggle('hidden', start >= end);\n"
    "    if (start >= end) continue;\n"
    "    box.g.classList.toggle('above', box.depth < to.depth);\n"
    "    const x = MARGIN + (start - to.start) / to.count * SPAN;\n"
    "    const width = (end - start) / to.count * SPAN;\n"
    "    const room = Math.floor((width - 2 * PADDING) / LETTER_WIDTH);\n"
    "    let letters = [...box.name];\n"
    "    if (letters.length > room) letters = letters.slice(box.scope);\n"
    "    box.rect.setAttribute('x', x);\n"
    "    box.rect.setAttribute('width', width > 2 ? width - 0.5 : width);\n"
    "    box.label.setAttribute('x', x + PADDING);\n"
    "    box.label.textContent = letters.length <= room ? letters.join('')\n"
    "      : room < 3 ? '' : letters.slice(0, room - 1).join('') + '\\u2026';\n"
    "  }\n"
    "  $('reset').classList.toggle('hidden', to === all);\n"
    "}\n"
    "function search() {\n"
    "  const text = input.value;\n"
    "  let pattern = null, covered = 0, reach = 0;\n"
    "  try { pattern = new RegExp(text); } catch { /* plain text, then */ }\n"
    "  for (const box of boxes.values()) {\n"
    "    const match = !!text && box !== all &&\n"
    "      [box.name, box.whole].some(name => name && (name.includes(text) || "
    "pattern?.test(name)));\n"
    "    box.g.classList.toggle('match', match);\n"
    "    if (match && box.end > reach) { covered += box.count; reach = box.end; }\n"
    "  }\n"
    "  $('found').textContent = text && `matched ${(100 * covered / all.count).toFixed(2)}%`;\n"
    "}\n"
    "function hover(box) {\n"
    "  $('details').textContent = box?.details;\n"
    "  $('whole').textContent = box?.whole;\n"
    "}\n"
    "$('boxes').addEventListener('click', event => zoom(boxAt(event)));\n"
    "$('boxes').addEventListener('mouseover', event => hover(boxAt(event)));\n"
    "$('boxes').addEventListener('mouseout', () => hover(null));\n"
    "$('reset').addEventListener('click', () => zoom(all));\n"
    "input.addEventListener('input', search);\n"
    "addEventListener('keydown', event => {\n"
    "  const find = event.key === '/' || (event.key === 'f' && (event.ctrlKey || event.metaKey));\n"
    "  if (event.key === 'Escape') { input.value = ''; search(); zoom(all); }\n"
    "  if (find && event.target !== input) { event.preventDefault(); input.focus(); }\n"
    "});\n"
    "function fit() {\n"
    "  root.setAttribute('width', '100%');\n"
    "  const scale = root.getBoundingClientRect().width / WIDTH;\n"
    "  root.setAttribute('height', root.viewBox.baseVal.height * scale);\n"
    "  const top = Math.max(0, -root.getBoundingClientRect().top / scale);\n"
    "  $('header').setAttribute('transform', `translate(0 ${top})`);\n"
    "}\n"
    "addEventListener('scroll', fit);\n"
    "addEventListener('resize', fit);\n"
    "$('field').classList.remove('hidden');\n"
    "fit();\n"
    "all.g.scrollIntoView({block: 'center'});\n";

/* How a name is drawn. */
struct look {
    const char *text;
    char *whole;     /* for the tip; null if that is `text` */
    const char *own; /* the end of `text`, for a box that has no room for all of it */
    size_t letters, scope_letters;
    bool is_inlined;
    char fill[24];
};

struct graph {
    FILE *file;
    const struct profile *profile;
    const struct call_tree *tree;
    enum order order;
    const char *unit; /* of the tree's amounts */
    size_t rows;
};

static bool starts_letter(char byte)
{
    return (byte & 0xc0) != 0x80;
}

/* Takes escaped text, and writes at most `room` characters: the last is an ellipsis if it was cut.
 */
static void put_xml(FILE *file, const char *text, size_t room)
{
    const char *end = text, *last = text;
    for (size_t letters = 0; *end && (letters < room || !starts_letter(*end)); end++) {
        letters += starts_letter(*end);
        last = starts_letter(*end) ? end : last;
    }
    if (*end && room < 3)
        return;
    for (const char *at = text; at < (*end ? last : end); at++) {
        if (*at == '<' || *at == '>' || *at == '&')
            fputs(*at == '<' ? "&lt;" : *at == '>' ? "&gt;" : "&amp;", file);
        else
            putc_unlocked(*at, file);
    }
    if (*end)
        fputs("&#8230;", file);
}

/* For a large graph, printf would cost as much as taking the samples did. */
static void put_number(FILE *file, const char *before, uint64_t number)
{
    char digits[20];
    size_t count = 0;
    while (*before)
        putc_unlocked(*before++, file);
    do
        digits[count++] = (char)('0' + number % 10);
    while (number /= 10);
    while (count)
        putc_unlocked(digits[--count], file);
}

static void put_decimal(FILE *file, const char *before, double number)
{
    uint64_t hundredths = ((uint64_t)(number * 200) + 1) / 2;
    put_number(file, before, hundredths / 100);
    put_number(file, hundredths % 100 < 10 ? ".0" : ".", hundredths % 100);
}

/* A function has the same colour everywhere, paler where it was inlined. Programs and threads are
 * violet, and labels and nameless code grey. */
static unsigned colour(const struct call_name *name)
{
    uint32_t hash = 0;
    for (const char *at = name->text; *at; at++)
        hash = (hash + (uint8_t)*at) * 0x9e3779b1;
    unsigned shade = hash >> 24;
    if (name->kind == CALL_TASK)
        return 0xb8aee6 + shade / 11 * 0x010101;
    if (name->text[0] == '[' || strstr(name->text, "+0x"))
        return 0xcdc4bc + shade / 10 * 0x010101;
    if (name->kind == CALL_INLINED)
        return 0xfd0000 | (222 + shade / 12) << 8 | (160 + shade / 8);
    return (240 + (hash >> 20 & 15)) << 16 | (125 + shade * 75 / 255) << 8 | (70 + shade / 6);
}

static size_t count_letters(const char *text)
{
    size_t count = 0;
    while (*text)
        count += starts_letter(*text++);
    return count;
}

static struct look look_of(const struct profile *profile, const struct call_name *name)
{
    struct look look = {.text = name->text,
                        .own = name->text,
                        .letters = count_letters(name->text),
                        .is_inlined = name->kind == CALL_INLINED};
    if (name->whole != NO_ID) {
        look.own += scope_length(name->text);
        look.scope_letters = look.letters - count_letters(look.own);
        look.whole = escape_text(profile_string(profile, name->whole), "");
    }
    if (look.whole && !look.is_inlined && strcmp(look.whole, look.text) == 0) {
        free(look.whole);
        look.whole = NULL;
    }
    snprintf(look.fill, sizeof look.fill, "\" fill=\"#%06x", colour(name));
    return look;
}

static void put_tip(const struct graph *graph, const struct look *look,
                    const struct call_place *place, uint64_t count)
{
    FILE *file = graph->file;
    fputs("<title>", file);
    put_xml(file, look->whole ? look->whole : look->text, SIZE_MAX);
    put_number(file, look->is_inlined ? INLINED_MARK " (" : " (", count);
    putc_unlocked(' ', file);
    fputs(count == 1 && strcmp(graph->unit, "samples") == 0 ? "sample" : graph->unit, file);
    put_decimal(file, ", ", 100 * (double)count / (double)graph->tree->total);
    fputs("%)", file);
    if (place && place->file != NO_ID) {
        char *path = escape_text(profile_string(graph->profile, place->file), "");
        putc_unlocked('\n', file);
        put_xml(file, path, SIZE_MAX);
        put_number(file, ":", place->line);
        free(path);
    }
    fputs("</title>", file);
}

static void put_box(const struct graph *graph, const struct look *look,
                    const struct call_place *place, uint64_t start, uint64_t count, size_t depth)
{
    FILE *file = graph->file;
    double total = (double)graph->tree->total;
    double x = MARGIN + (double)start / total * SPAN, width = (double)count / total * SPAN;
    size_t y = HEADER + ROW * (graph->order == ORDER_CALLER ? graph->rows - 1 - depth : depth);

    put_number(file, look->is_inlined ? "<g class=\"inlined\" data-at=\"" : "<g data-at=\"", start);
    put_number(file, " ", count);
    put_number(file, " ", depth);
    put_number(file, " ", look->scope_letters);
    fputs("\">", file);
    put_tip(graph, look, place, count);
    put_decimal(file, "<rect x=\"", x);
    put_number(file, "\" y=\"", y);
    put_decimal(file, "\" width=\"", width > 2 ? width - 0.5 : width);
    put_number(file, "\" height=\"", ROW - 1);
    fputs(look->fill, file);
    put_decimal(file, "\"/><text x=\"", x + PADDING);
    put_number(file, "\" y=\"", y + BASELINE);
    fputs("\">", file);
    size_t room = width > 2 * PADDING ? (size_t)((width - 2 * PADDING) / LETTER_WIDTH) : 0;
    put_xml(file, look->letters <= room ? look->text : look->own, room);
    fputs("</text>", file);
    if (look->whole) {
        fputs("<desc>", file);
        put_xml(file, look->text, SIZE_MAX);
        fputs("</desc>", file);
    }
    fputs("</g>\n", file);
}

/* The least amount that gets a box. What would be a pixel wide is always drawn. */
static uint64_t threshold(const struct call_tree *tree)
{
    for (uint64_t least = 1;; least += least / 2 + 1) {
        size_t boxes = 0;
        for (size_t i = 0; i < tree->count; i++)
            boxes += tree->nodes[i].total >= least;
        if (boxes <= MOST_BOXES || 2 * least > tree->total / SPAN)
            return least;
    }
}

static void put_boxes(const struct graph *graph, uint64_t least)
{
    const struct call_tree *tree = graph->tree;
    uint64_t *next = xcalloc(tree->levels + 1, sizeof *next); /* free position, at each depth */
    struct look *looks = xcalloc(tree->names.keys.count, sizeof *looks);
    fputs("<g id=\"boxes\">\n", graph->file);
    struct look all = look_of(graph->profile, &(struct call_name){"all", NO_ID, CALL_TASK});
    put_box(graph, &all, NULL, 0, tree->total, 0);
    for (const struct call_node *node = tree->nodes; node < tree->nodes + tree->count; node++) {
        uint64_t start = next[node->depth];
        next[node->depth] += node->total;
        next[node->depth + 1] = start;
        if (node->total < least)
            continue;
        if (!looks[node->name].text)
            looks[node->name] = look_of(graph->profile, &tree->names.list[node->name]);
        put_box(graph, &looks[node->name], call_place(&tree->names, node->place), start,
                node->total, node->depth + 1);
    }
    fputs("</g>\n", graph->file);
    for (uint32_t i = 0; i < tree->names.keys.count; i++)
        free(looks[i].whole);
    free(looks);
    free(next);
}

static void put_totals(const struct graph *graph, const struct profile_event *event, uint64_t least)
{
    FILE *file = graph->file;
    char *name = escape_text(strcmp(event->name, "cpu") == 0 ? "CPU" : event->name, "");
    fprintf(file, "%" PRIu64 " samples, ", event->samples);
    if (event->is_time)
        fprintf(file, "%.2f s of ", (double)event->weight / 1e9);
    else
        fprintf(file, "%" PRIu64 " ", event->weight);
    put_xml(file, name, SIZE_MAX);
    fputs(event->is_time ? " time" : "", file);
    if (least > 1)
        fprintf(file, "; frames with fewer than %" PRIu64 " %s are not drawn", least, graph->unit);
    bool has_inlined = false;
    for (uint32_t i = 0; i < graph->tree->names.keys.count; i++)
        has_inlined |= graph->tree->names.list[i].kind == CALL_INLINED;
    fputs(has_inlined ? "; pale boxes are inlined" : "", file);
    free(name);
}

static void put_header(const struct graph *graph, const struct profile_event *event,
                       const char *title, uint64_t least)
{
    FILE *file = graph->file;
    fprintf(file,
            "<g id=\"header\"><rect width=\"%d\" height=\"%d\" fill=\"#fff\"/>\n"
            "<text id=\"title\" x=\"%d\" y=\"24\">",
            WIDTH, HEADER - 4, MARGIN);
    put_xml(file, title, TITLE_LETTERS);
    fprintf(file, "</text>\n<text id=\"total\" x=\"%d\" y=\"44\">", MARGIN);
    put_totals(graph, event, least);
    fprintf(file,
            "</text>\n<text id=\"details\" x=\"%d\" y=\"64\"/>\n"
            "<text id=\"whole\" x=\"%d\" y=\"80\"/>\n"
            "<text id=\"reset\" class=\"hidden\" x=\"%d\" y=\"44\">Reset zoom</text>\n"
            "<text id=\"found\" x=\"%d\" y=\"44\" text-anchor=\"end\"/>\n"
            "<foreignObject id=\"field\" class=\"hidden\" x=\"%d\" y=\"7\" width=\"240\" "
            "height=\"24\"><input xmlns=\"http://www.w3.org/1999/xhtml\" id=\"search\" "
            "placeholder=\"Search: text or regex\"/></foreignObject></g>\n",
            MARGIN, MARGIN, WIDTH - MARGIN - 240, WIDTH - MARGIN, WIDTH - MARGIN - 240);
}

void write_svg(FILE *file, const struct profile *profile, enum order order)
{
    struct tree_shape shape = tree_shape_of(profile, profile_main_event(profile), order);
    shape.keeps_overloads = true;
    const struct profile_event *event = &profile->events[shape.event];
    struct call_tree tree = call_tree_build(profile, shape, "");
    uint64_t least = threshold(&tree);
    struct graph graph = {file, profile, &tree, order, tree_unit(profile, shape), 1};
    for (size_t i = 0; i < tree.count; i++)
        if (tree.nodes[i].total >= least && tree.nodes[i].depth + 2 > graph.rows)
            graph.rows = tree.nodes[i].depth + 2;

    char *title = escape_text(profile->title ? profile->title : "Flame graph", "");
    size_t height = HEADER + graph.rows * ROW + MARGIN;
    fprintf(file,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" "
            "viewBox=\"0 0 %d %zu\">\n<title>",
            WIDTH, height, WIDTH, height);
    put_xml(file, title, TITLE_LETTERS);
    fprintf(file, "</title>\n<style>\n%s</style>\n", style);
    fputs("<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n", file);
    if (tree.total)
        put_boxes(&graph, least);
    put_header(&graph, event, title, least);
    if (tree.total)
        fprintf(file,
                "<script><![CDATA[\n"
                "const WIDTH = %d, MARGIN = %d, SPAN = %d, PADDING = %d, LETTER_WIDTH = %g;\n"
                "%s]]></script>\n",
                WIDTH, MARGIN, SPAN, PADDING, LETTER_WIDTH, script);
    fputs("</svg>\n", file);
    free(title);
    call_tree_free(&tree);
}

#include "cli/profile/callnames.h"
#include "cli/alloc.h"
#include "cli/escape.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Frees the text. */
static uint32_t add_name(struct call_names *names, char *text, uint32_t whole, enum call_kind kind)
{
    const uint32_t tail[] = {kind, names->keeps_overloads ? whole : 0};
    size_t size = strlen(text) + 1;
    text = xrealloc(text, size + sizeof tail, 1);
    memcpy(text + size, tail, sizeof tail);
    uint32_t known = names->keys.count, id = intern_add(&names->keys, text, size + sizeof tail);
    if (id == known) {
        names->list = xreserve(names->list, &names->capacity, id + 1, sizeof *names->list);
        names->list[id] = (struct call_name){escape_text(text, names->also), whole, kind};
    }
    free(text);
    return id;
}

static char *function_text(const struct profile *profile, const struct profile_source *source)
{
    char *name = profile_name(profile, source, profile->details);
    if (source->file == NO_ID)
        return name;
    char *text =
        xformat("%s at %s:%" PRIu32, name, profile_string(profile, source->file), source->line);
    free(name);
    return text;
}

uint32_t call_names_function(struct call_names *names, const struct profile_source *source,
                             bool is_inlined)
{
    struct {
        struct profile_source source;
        uint32_t kind;
    } key = {*source, is_inlined ? CALL_INLINED : CALL_FUNCTION};
    if (!(names->profile->details & DETAIL_LINES)) {
        key.source.file = NO_ID;
        key.source.line = 0;
    }
    uint32_t known = names->functions.count, id = intern_add(&names->functions, &key, sizeof key);
    if (id == known) {
        names->function_names = xreserve(names->function_names, &names->function_capacity, id + 1,
                                         sizeof *names->function_names);
        names->function_names[id] =
            add_name(names, function_text(names->profile, &key.source), source->name, key.kind);
    }
    struct call_place place = {names->function_names[id], source->file, source->line};
    return intern_add(&names->places, &place, sizeof place);
}

uint32_t call_names_task(struct call_names *names, const char *name, int tid)
{
    char *text = tid ? xformat("%s/%d", name ? name : "thread", tid) : xstrdup(name);
    struct call_place place = {add_name(names, text, NO_ID, CALL_TASK), NO_ID, 0};
    return intern_add(&names->places, &place, sizeof place);
}

void call_names_free(struct call_names *names)
{
    for (uint32_t i = 0; i < names->keys.count; i++)
        free(names->list[i].text);
    free(names->list);
    free(names->function_names);
    intern_free(&names->keys);
    intern_free(&names->places);
    intern_free(&names->functions);
}

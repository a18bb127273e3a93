#include "cli/profile/shorten.h"
#include "cli/alloc.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static size_t starts(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return *text == *prefix && strncmp(text, prefix, length) == 0 ? length : 0;
}

static size_t starts_any(const char *text, const char *const *prefixes)
{
    size_t length = 0;
    while (*prefixes && !(length = starts(text, *prefixes)))
        prefixes++;
    return length;
}

static bool is_word(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_';
}

/* The length of "operator" and its signs, which may look like brackets; or 0. */
static size_t operator_at(const char *name, const char *at)
{
    static const char *const signs[] = {"()",  "[]", "<=>", "<<=", "<<", "<=", "<",
                                        ">>=", ">>", ">=",  ">",   "->", NULL};
    size_t length = *at == 'o' ? starts(at, "operator") : 0;
    if (!length || is_word(at[length]) || (at > name && is_word(at[-1])))
        return 0;
    return length + starts_any(at + length, signs);
}

/* What follows the bracket that closes the one at `at`, or null. */
static const char *skip_group(const char *name, const char *at)
{
    static const char *const comparisons[] = {"<(", "<<(", "<=(", ">=(", ">>(", NULL};
    size_t angles = 0, others = 0;
    do {
        size_t length = operator_at(name, at);
        if (!length && angles && at[-1] == ')')
            length = starts_any(at, comparisons) ? strcspn(at, "(") : 0;
        if (length || (length = starts(at, "->"))) {
            at += length;
            continue;
        }
        if (!*at || (!others && (*at == ')' || *at == ']')))
            return NULL;
        others += (*at == '(' || *at == '[') - (*at == ')' || *at == ']');
        angles += others ? 0 : (*at == '<') - (*at == '>');
        at++;
    } while (angles || others);
    return at;
}

/* Rust's <Type as Trait> becomes Type. Returns what follows it, or null. */
static const char *put_rust_type(const char *name, char **out)
{
    const char *end = skip_group(name, name), *at = name + strspn(name, "<");
    while (end && at && at < end - 1 && *at != '>' && !starts(at, " as ")) {
        if (*at == '<') {
            at = skip_group(name, at);
            continue;
        }
        size_t length = starts(at, "->") ? 2 : 1;
        *out = mempcpy(*out, at, length);
        at += length;
    }
    return at ? end : NULL;
}

/* "virtual thunk to " and the like have spaces, but are no return type. */
static size_t lead_length(const char *name)
{
    static const char *const leads[] = {"non-virtual thunk to ",
                                        "virtual thunk to ",
                                        "covariant return thunk to ",
                                        "TLS init function for ",
                                        "TLS wrapper function for ",
                                        "transaction clone for ",
                                        NULL};
    return starts_any(name, leads);
}

/* Returns the end of the result, which is never longer than the name; or null. */
static char *shorten(const char *name, char *out)
{
    static const char *const qualifiers[] = {" const", " volatile", " restrict", " &&", " &", NULL};
    const char *at = name + lead_length(name);
    char *start = out = mempcpy(out, name, at - name);
    bool keeps_spaces = false; /* in "operator new" and "{unnamed type#1}" */
    if (*name == '<')
        at = put_rust_type(name, &out);
    while (at && *at && *at != ')') {
        size_t length = operator_at(name, at);
        if (length) {
            out = mempcpy(out, at, length);
            at += length;
            at += starts(at, " <") != 0;
            keeps_spaces = *at == ' ';
        } else if ((length = starts(at, "(anonymous namespace)::"))) {
            at += length;
        } else if (starts(at, " [clone ") || starts(at, "[abi:") || starts(at, "::<") ||
                   *at == '<') {
            at = skip_group(name, at + strcspn(at, "[<"));
        } else if (!keeps_spaces && (starts(at, " (*") || starts(at, " (&"))) {
            /* The name of a function that returns a pointer to one lies within that type. */
            at += 2 + strspn(at + 2, "*&");
            out = start;
        } else if (*at == '(') {
            bool is_list = at > name && at[-1] != ' ';
            at = skip_group(name, at);
            while (at && is_list && (length = starts_any(at, qualifiers)) && !is_word(at[length]))
                at += length;
            keeps_spaces = false;
        } else if (*at == ' ' && !keeps_spaces) {
            at++;
            out = start;
        } else {
            keeps_spaces = *at == '{' || (keeps_spaces && *at != '}');
            *out++ = *at++;
        }
    }
    return at && out > start ? out : NULL;
}

/* Go writes the types of a generic function in square brackets. */
static char *shorten_go(const char *name, char *out)
{
    for (const char *at = name; at;) {
        if (!*at)
            return out;
        if (starts(at, "[go.shape."))
            at = skip_group(name, at);
        else
            *out++ = *at++;
    }
    return NULL;
}

/* As DWARF names an inlined template that has no linkage name. */
static bool is_plain_template(const char *name)
{
    const char *at = name + operator_at(name, name);
    while (is_word(*at))
        at++;
    return at > name && *at == '<' && name[strlen(name) - 1] == '>';
}

char *short_name(const char *name, bool is_demangled)
{
    char *text = xstrdup(name);
    char *end = (is_demangled || is_plain_template(name) ? shorten : shorten_go)(name, text);
    if (end && end - text > 0) {
        *end = '\0';
        return text;
    }
    free(text);
    return xstrdup(name);
}

/* A closure, or a compiler's copy of a function, says nothing without the name before it. */
static bool can_stand_alone(const char *part)
{
    static const char *const suffixes[] = {"{",    "operator()", "$_",   "func", "abi",      "cold",
                                           "part", "constprop",  "isra", "llvm", "lto_priv", NULL};
    size_t length = starts_any(part, suffixes);
    return length ? isalpha((unsigned char)*part) && isalpha((unsigned char)part[length])
                  : *part && !isdigit((unsigned char)*part);
}

size_t scope_length(const char *name)
{
    size_t scope = 0;
    if (strstr(name, "+0x"))
        return 0;
    /* After a space, a dot belongs to a file's name; after a bracket, to a section's. */
    const char *space = name + strcspn(name, " ");
    for (const char *at = name; *at && !starts(at, "operator "); at++) {
        size_t length = *at == '.' ? at < space && at > name && at[-1] != '(' : starts(at, "::");
        if (length && can_stand_alone(at + length))
            scope = at + length - name;
    }
    return scope;
}

/* Rules as `readelf --debug-dump=frames-interp` prints them. */
#pragma once
#include <stdio.h>

#include "dwarf/row.h"

enum { SPELLING_MAX = 40 };

static const char *const column_names[COLUMNS_FEW] = {"rax", "rdx", "rcx", "rbx", "rsi", "rdi",
                                                      "rbp", "rsp", "r8",  "r9",  "r10", "r11",
                                                      "r12", "r13", "r14", "r15", "ra"};

static inline const char *spell_cfa(const struct dwarf_rule *rule, char text[SPELLING_MAX])
{
    if (rule->kind != RULE_REGISTER)
        return rule->kind == RULE_VAL_EXPRESSION ? "exp" : "?";
    snprintf(text, SPELLING_MAX, "%s%+ld", rule->reg < COLUMNS_FEW ? column_names[rule->reg] : "?",
             rule->offset);
    return text;
}

static inline const char *spell_rule(const struct dwarf_rule *rule, char text[SPELLING_MAX])
{
    switch (rule->kind) {
    case RULE_OFFSET:
    case RULE_VAL_OFFSET:
        snprintf(text, SPELLING_MAX, "%c%+ld", rule->kind == RULE_OFFSET ? 'c' : 'v', rule->offset);
        return text;
    case RULE_REGISTER:
        snprintf(text, SPELLING_MAX, "r%d", rule->reg);
        return text;
    case RULE_EXPRESSION:
        return "exp";
    case RULE_VAL_EXPRESSION:
        return "vexp";
    case RULE_SAME:
        return "s";
    default:
        return "u";
    }
}

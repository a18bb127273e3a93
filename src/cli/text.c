#include "cli/text.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

void put_text(FILE *file, const char *text)
{
    while (*text) {
        size_t run = 0;
        for (size_t length; (length = printable_length(text + run)) != 0;)
            run += length;
        fwrite(text, 1, run, file);
        text += run;
        if (*text)
            fprintf(file, "\\x%02x", (unsigned char)*text++);
    }
}

void put_json(FILE *file, const char *text)
{
    if (!text) {
        fputs("null", file);
        return;
    }
    fputc('"', file);
    while (*text) {
        size_t run = 0;
        while (text[run] >= ' ' && text[run] <= '~' && text[run] != '"' && text[run] != '\\')
            run++;
        text += run;
        fwrite(text - run, 1, run, file);
        if (!*text)
            break;

        uint32_t code;
        size_t length = decode_utf8(text, &code);
        if (length == 0)
            fputs("\\ufffd", file);
        else if (code == '"' || code == '\\')
            fprintf(file, "\\%c", *text);
        else if (printable_length(text) == 0)
            fprintf(file, "\\u%04x", code);
        else
            fwrite(text, 1, length, file);
        text += length ? length : 1;
    }
    fputc('"', file);
}

const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

#include "cli/text.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* How many bytes are printable ASCII, in whole words. Any other byte sets a top bit in one sum. */
static size_t plain_words(const char *text, size_t size)
{
    const uint64_t ones = UINT64_MAX / 0xff;
    size_t run = 0;
    for (uint64_t word; run + sizeof word <= size; run += sizeof word) {
        memcpy(&word, text + run, sizeof word);
        if (((word - ones * ' ') | (word + ones)) & ones * 0x80)
            break;
    }
    return run;
}

void put_text(FILE *file, const char *text)
{
    for (const char *end = text + strlen(text); text < end;) {
        size_t run = plain_words(text, end - text);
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

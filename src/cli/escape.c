#include "cli/escape.h"
#include "cli/alloc.h"
#include "cli/text.h"
#include "common/hex.h"

#include <string.h>

char *escape_text(const char *text, const char *also)
{
    const char *end = text;
    while (*end >= ' ' && *end <= '~')
        end++;
    if (!*end && !strpbrk(text, also))
        return xmemdup(text, end - text + 1);

    char *escaped = xrealloc(NULL, strlen(text) + 1, 4);
    size_t size = 0;
    while (*text) {
        size_t length = strchr(also, *text) ? 0 : printable_length(text);
        if (length == 0) {
            size += snprintf(escaped + size, 5, "\\x%02x", (unsigned char)*text++);
            continue;
        }
        while (length--)
            escaped[size++] = *text++;
    }
    escaped[size] = '\0';
    return xrealloc(escaped, size + 1, 1);
}

char *hex_text(const unsigned char *bytes, size_t size)
{
    char *text = xcalloc(size + 1, 2);
    for (size_t i = 0; i < size; i++) {
        text[2 * i] = hex_digit(bytes[i] >> 4);
        text[2 * i + 1] = hex_digit(bytes[i]);
    }
    return text;
}

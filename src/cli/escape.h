/* Arbitrary bytes as new strings of text. */
#pragma once
#include <stddef.h>

/* Valid UTF-8: each byte that is in `also`, or in no printable character, becomes \xNN. */
char *escape_text(const char *text, const char *also);

/* Two hexadecimal digits for each byte, as a build-id is shown. */
char *hex_text(const unsigned char *bytes, size_t size);

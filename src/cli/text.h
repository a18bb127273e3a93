/* Names come from binaries and recordings, so they may hold any bytes. These keep them text. */
#pragma once
#include "common/utf8.h"

#include <stdio.h>

/* Writes text for a terminal: each byte that is not part of a printable character as \xNN. */
void put_text(FILE *file, const char *text);

/* Writes a JSON string with its quotes, or null. A malformed byte becomes U+FFFD. */
void put_json(FILE *file, const char *text);

/* What follows the last slash. */
const char *base_name(const char *path);

#pragma once

/* A few hundred bytes of symbol can stand for gigabytes of name, or for hours of work. */
enum { NAME_BYTES_MAX = 16384, NAME_MILLISECONDS_MAX = 100 };

/* A C++ or Rust symbol as its programmer wrote it, in a new string; a suffix such as @plt is kept.
 * Any other symbol comes back unchanged, and so does one that passes a limit. A symbol that is
 * itself too long is cut, and ends in "...". For one thread at a time; it takes SIGVTALRM. */
char *demangle(const char *symbol);

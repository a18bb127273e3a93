#pragma once

/* A symbol as its programmer wrote it, in a new string; a suffix such as @plt is kept. It comes
 * back unchanged if it is not a C++ name, or if the machine has no libstdc++. */
char *demangle(const char *symbol);

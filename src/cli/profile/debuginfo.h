/* Where the command seeks debug files, and fetching them from $DEBUGINFOD_URLS. */
#pragma once
#include <stdbool.h>
#include <unspool.h>

/* Seeks them in `directories`, each followed by a colon; then in the system's, and in debuginfod's
 * cache. */
void debuginfo_search(const char *directories);

/* The same, starting with the system's directory under a root, which may be null. */
void debuginfo_search_under(const char *root);

bool debuginfo_may_fetch(void);

/* Takes the result of a lookup, to learn which modules lack their debug information. */
void debuginfo_note(const struct unspool_source *source);

/* Notes an address that has yet to be looked up. */
void debuginfo_probe(const unspool_space *space, uint64_t address);

/* Asks for what those lack, once. Returns whether lookups are worth repeating. Not for a callback
 * of one: it ends the life of all names that the library has given out. */
bool debuginfo_fetch(void);

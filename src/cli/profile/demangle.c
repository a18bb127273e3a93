#include "cli/profile/demangle.h"
#include "cli/alloc.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

typedef char *demangler(const char *mangled, char *buffer, size_t *size, int *status);

/* Loaded at the first C++ name, so that the command neither needs libstdc++ nor waits for it. */
static demangler *load_demangler(void)
{
    static demangler *function;
    static bool tried;
    if (!tried) {
        tried = true;
        void *library = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_LOCAL);
        if (library)
            function = (demangler *)dlsym(library, "__cxa_demangle");
    }
    return function;
}

char *demangle(const char *symbol)
{
    /* The demangler also takes types, and would turn a function named "f" into "float". */
    demangler *function = strncmp(symbol, "_Z", 2) == 0 ? load_demangler() : NULL;
    if (!function)
        return xstrdup(symbol);

    size_t stem_length = strcspn(symbol, "@");
    char *stem = xstrdup(symbol);
    stem[stem_length] = '\0';
    int status;
    char *plain = function(stem, NULL, NULL, &status);
    char *name = xformat("%s%s", plain ? plain : stem, symbol + stem_length);
    free(plain);
    free(stem);
    return name;
}

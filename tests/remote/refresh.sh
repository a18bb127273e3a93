#!/bin/bash
# unspool_space_refresh follows dlopen and dlclose, and says when there was nothing to follow.
# shellcheck source=tests/support/script.sh
. "$(dirname "$0")/../support/script.sh"

compile_native "$SRCDIR/tests/remote/refresh.c" -ldl -o refresh
for id in sha1 none; do
    for name in alpha omega; do
        echo "int $name(void) { return 1; } void *entry = $name;" >$name.c
        compile -shared -fPIC -Wl,--build-id=$id $name.c -o $name.so
    done
    check "build-id: $id" ./refresh alpha.so omega.so
done
finish

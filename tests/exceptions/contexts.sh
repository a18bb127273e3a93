#!/bin/bash
# The tests of contexts.c, on both libraries.
# shellcheck source=tests/exceptions/common.sh
. "$(dirname "$0")/common.sh"

compile -fexceptions "$here/contexts.c" -lcmocka -ldl -o contexts
for library in "$OURS" "$DROP_IN_DIR/libunwind.so.8"; do
    check "${library##*/}" env LD_PRELOAD="$library" ./contexts "$library"
done
finish

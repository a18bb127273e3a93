#!/bin/bash
# What spares a trace its work: the loader's counts, prepared tables, and digests of code.
# shellcheck source=tests/harm/fixtures.sh
. "$(dirname "$0")/../harm/fixtures.sh"
plugins other 520

is_built static || skip "static libraries are not built"
compile -I"$SRCDIR/src" "$SRCDIR/tests/local/warm.c" "$NATIVE_DIR/libunspool.a" -Wl,-z,now -pthread \
    -ldl -o warm
for case in counts quiet prepared sampled code; do
    check "$case" ./warm $case
done
finish

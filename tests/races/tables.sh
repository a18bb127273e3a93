#!/bin/bash
# The tables, lists and locks, through the calls that the library hides.
# shellcheck source=tests/support/script.sh
. "$(dirname "$0")/../support/script.sh"
is_built static || skip "static libraries are not built"
read -ra libraries <<<"$(sed -n 's/^Libs.private://p' "$BUILDDIR/unspool.pc")"
# shellcheck source=tests/races/plugins.sh
. "$SRCDIR/tests/races/plugins.sh"
compile -shared -DFRAME=264 "$SRCDIR/tests/harm/plugin.S" -Wl,--build-id=none -o bare.so

for scene in slots lookups witnesses locks shelf listed findings stacks places shapes; do
    compile -Wl,-z,now,--build-id -I"$SRCDIR/src" "$SRCDIR/tests/races/$scene.c" "$NATIVE_DIR/libunspool.a" \
        "$DROP_IN_DIR/libunwind.a" "${libraries[@]}" -pthread -ldl -o $scene
    check "$scene" ./$scene
done
finish

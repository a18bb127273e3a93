#!/bin/bash
# The ptrace and core accessors. tracer.c has the tests.
# shellcheck source=tests/support/script.sh
. "${SRCDIR:-$(dirname "$0")/../..}/tests/support/script.sh"
here=$SRCDIR/tests/compat

for id in sha1 none; do
    for frame in 24 56; do
        flags=("-Wl,--build-id=$id" "-DFRAME=$frame" "$here/plugin.S")
        compile -shared -Wl,-e,plugin "${flags[@]}" -o "$id $frame.so"
        compile -static -nostdlib "${flags[@]}" "$here/program.S" -o "$id-$frame"
    done
    check "samplers, build-id $id" "$BUILDDIR/tests/compat/tracer" "$(pwd -P)/$id"\ {24,56}.so \
        "$(pwd -P)/$id"-{24,56}
done
check 'ptrace and cores' "$BUILDDIR/tests/compat/tracer" "$(pwd -P)"/sha1\ {24,56}.so
finish

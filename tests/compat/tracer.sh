#!/bin/bash
# The ptrace and core accessors. tracer.c, sampler.c and coredump.c have the tests.
# shellcheck source=tests/support/script.sh
. "${SRCDIR:-$(dirname "$0")/../..}/tests/support/script.sh"
here=$SRCDIR/tests/compat

for id in sha1 none; do
    for frame in 24 56; do
        flags=("-Wl,--build-id=$id" "-DFRAME=$frame" "$here/plugin.S")
        compile -shared -Wl,-e,plugin "${flags[@]}" -o "$id $frame.so"
        compile -static -nostdlib "${flags[@]}" "$here/program.S" -o "$id-$frame"
    done
    check "samplers, build-id $id" "$BUILDDIR/tests/compat/sampler" "$(pwd -P)/$id"\ {24,56}.so \
        "$(pwd -P)/$id"-{24,56}
done
check ptrace "$BUILDDIR/tests/compat/tracer" "$(pwd -P)"/sha1\ {24,56}.so
check cores "$BUILDDIR/tests/compat/coredump" "$(pwd -P)"/sha1\ {24,56}.so
finish

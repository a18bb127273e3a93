#!/bin/bash
# The ptrace and core accessors. tracer.c has the tests.
# shellcheck source=tests/support/script.sh
. "${SRCDIR:-$(dirname "$0")/../..}/tests/support/script.sh"

for frame in 24 56; do
    compile -shared -Wl,--build-id -DFRAME=$frame "$SRCDIR/tests/compat/plugin.S" -o "plugin $frame.so"
done
check 'ptrace and cores' "$BUILDDIR/tests/compat/tracer" "$(pwd -P)"/plugin\ {24,56}.so
finish

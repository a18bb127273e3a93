#!/bin/bash
# The tests of contexts.c and duties.c, on both libraries.
# shellcheck source=tests/exceptions/common.sh
. "$(dirname "$0")/common.sh"

compile -fexceptions "$here/contexts.c" -lcmocka -ldl -o contexts
compile "$here"/duties{.c,-frames.S} -lcmocka -ldl -o duties
for library in "$OURS" "$DROP_IN_DIR/libunwind.so.8"; do
    for program in contexts duties; do
        check "${library##*/}: $program" env LD_PRELOAD="$library" ./$program "$library"
    done
done
finish

#!/bin/bash
# Each operation on the caches, against each other one at every instruction.
# shellcheck source=tests/support/script.sh
. "$(dirname "$0")/../support/script.sh"
here=$SRCDIR/tests/races

compile_both -Wl,-z,now -I"$SRCDIR/src" "$here/wordmap.c" "$SRCDIR"/src/common/{wordmap,signals}.c \
    -o wordmap
check "the word map" ./wordmap
compile_both -Wl,-z,now -I"$SRCDIR/src" "$here/holds.c" "$SRCDIR"/src/common/{pages,signals}.c -o holds
check "holding signals" ./holds
compile_both -Wl,-z,now -I"$SRCDIR/src" "$here/epochs.c" "$SRCDIR/src/common/epoch.c" -o epochs
check epochs ./epochs
compile_both -Wl,-z,now "$here/traces.c" -o traces
check "traces and flushes" ./traces

is_built static || skip "static libraries are not built"
compile -Wl,-z,now -I"$SRCDIR/src" "$here/leases.c" "$NATIVE_DIR/libunspool.a" -pthread -ldl -o leases
check "leases of memos" ./leases
check "a descendant with its ancestor's process id" ./leases pid
check "a thread whose storage is under a protection key" ./leases key
finish

#!/bin/bash
# The programs in examples/ do what they say.
# shellcheck source=tests/cli/record/common.sh
source "$(dirname "$0")/common.sh"
EXAMPLES=$BUILDDIR/examples

# names FILE: the functions of a numbered backtrace, on one line.
names() {
    awk '/^#/ { sub(/[+.].*/, "", $3); printf "%s ", $3 } END { print "" }' "$1"
}

"$EXAMPLES/backtrace" >out
check_match "backtrace" '^print_backtrace compare .*qsort.* main .*_start $' <(names out)
if readelf -S "$EXAMPLES/backtrace" | grep -c debug_line >/dev/null; then
    line=$(grep -n ' print_backtrace();' "$SRCDIR/examples/backtrace.c" | cut -d: -f1)
    check_match "backtrace: a source line" " compare at backtrace.c:$line " out
else
    skip_check "backtrace: a source line" "the build has no -g"
fi

# crash HOW SIGNAL STACK
crash() {
    status=0
    { "$EXAMPLES/crash-handler" "$1" 2>err; } 2>/dev/null || status=$?
    check_equal "crash-handler $1: the signal" "$2" "$(kill -l $status)"
    check_match "crash-handler $1: the stack" "$3" <(names err)
}
crash store SEGV '^(store )?misbehave main .*_start $'
crash call SEGV '^\?\? misbehave main .*_start $'
crash abort ABRT ' abort misbehave main .*_start $'
ulimit -S -s 1024
crash overflow SEGV '^(recurse ){1,2}misbehave main .*_start $'

cat >hungry.c <<'EOF2'
#include <stdlib.h>
void *volatile kept;
__attribute__((noinline)) void gulp(void) { kept = malloc(100000); }
int main(void) { for (volatile int i = 0; i < 70; i++) gulp(); return 0; }
EOF2
compile -o hungry hungry.c
LD_PRELOAD=$EXAMPLES/.libs/malloc-tracer.so ./hungry 2>err
check_equal "malloc-tracer" "7000000 bytes in 70 calls gulp main" "$(head -n 3 err | xargs)"

compile -pthread -o workload "$FIXTURES/workload.c" -ldl
if ! may_trace; then
    skip_check snapshot-profiler "tracing is not allowed here"
elif "$EXAMPLES/snapshot-profiler" ./workload ratio >folded 2>err &&
    "$EXAMPLES/snapshot-profiler" sh -c 'sleep 0.1; exec ./workload deep 130' >>folded 2>err &&
    "$EXAMPLES/snapshot-profiler" ./workload handler >>folded 2>err; then
    # A thread that waits for a processor is sampled too, so there is no upper bound.
    check_range "snapshot-profiler: a thread" 10 100000 "$(samples '^[^[].*;heavy[; ]')"
    check_range "snapshot-profiler: 130 frames after exec" 1 100000 \
        "$(samples '^_start;.*;main(;descend){130}[; ]')"
    check_range "snapshot-profiler: a signal's trampoline" 1 100000 "$(samples ';restorer;handler[; ]')"
else
    cat err
    fail snapshot-profiler
fi

finish

#!/bin/bash
# A goroutine's stack is whole, from Go code and from the C code that it calls.
# shellcheck source=tests/support/script.sh
. "$(dirname "$0")/../support/script.sh"
need_tool gcc go
may_trace || skip "this machine lets no process trace another"

GOCACHE=$SCRATCH/cache GOPATH=$SCRATCH/path GOPROXY=off go build -o spin "$SRCDIR/tests/runtimes/spin.go"
for leaf in go c; do
    mkfifo ready-$leaf
    # While it is being preempted, a goroutine is on no thread.
    GODEBUG=asyncpreemptoff=1 ./spin $leaf >ready-$leaf &
    pid=$!
    read -r <ready-$leaf
    "$BUILDDIR/unspool" stack $pid >stacks || true
    kill -KILL $pid
    wait $pid 2>/dev/null || true
    awk -v RS= "/spin_in_$leaf/" stacks |
        awk '/^ *#/ { sub(/\+0x.*/, "", $3); printf "%s ", $3 } /incomplete/ { printf "cut" }' >names
    check_match "from $leaf" \
        "spin_in_$leaf (.* )?main.inner main.outer main.main runtime.main runtime.goexit[.a-z0-9]* \$" names
    # Idle threads wait in the scheduler, on a stack of their own.
    check_equal "every other thread is whole too" "" "$(grep incomplete stacks)"
done
finish

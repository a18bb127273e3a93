#!/bin/bash
# Code that compilers made, announced through GDB's JIT interface.
# shellcheck source=tests/support/script.sh
. "${SRCDIR:-$(dirname "$0")/../..}/tests/support/script.sh"
here=$SRCDIR/tests/remote

compile_native "$here/inspect.c" -o inspect
compile -fomit-frame-pointer "$here/target.c" -o target -ldl
compile -fomit-frame-pointer -rdynamic -s "$here/target.c" -o stripped -ldl
compile -fomit-frame-pointer -static -nostdlib -fno-stack-protector "$here/library.c" -o linked \
    -Wl,-Ttext-segment=0x20000000,-e,library_outer,-z,noseparate-code
for way in pid core; do
    check "a linked image, $way" ./inspect $way ./target announced linked
    check "an exported descriptor, $way" ./inspect $way ./stripped announced linked
done

# Stripped of its descriptor, the target is left with the map that it writes for perf.
strip -o hidden target
named_by_perf_map() {
    local pid address start
    rm -f input output out && mkfifo input output
    (ulimit -S -c hard && exec ./hidden announced linked) <input >output &
    pid=$!
    exec 3>input
    cat output >truth
    nm -S linked | awk '$3 == "T" { print $1, $2, "JS:*" $4, "a.js:1" }' >"/tmp/perf-$pid.map"
    if [[ $1 == core ]]; then
        echo >&3
        wait "$pid" 2>/dev/null
        mv core* dumped 2>/dev/null && "$BUILDDIR/unspool" stack --core dumped >out
    else
        may_trace && "$BUILDDIR/unspool" stack "$pid" >out
    fi
    exec 3>&-
    rm "/tmp/perf-$pid.map"
    [[ -e out ]] || return 77
    address=$(awk '$2 == "inner" { print $1 }' truth)
    start=$(nm linked | awk '$3 == "library_inner" { print $1 }')
    grep -F "$address JS:*library_inner a.js:1+$(printf %#x $((0x$address - 0x$start)))" out
}
check 'a perf map, pid' named_by_perf_map pid
check 'a perf map, core' named_by_perf_map core

need_tool clang lli
FIXTURE_CC=clang compile -fomit-frame-pointer -g -fPIC -S -emit-llvm "$here/target.c" -o target.ll
# JITLink 14 announces no object that lacks DWARF, or whose .bss is larger than the object.
for engine in --jit-kind=mcjit --jit-kind=orc '--jit-kind=orc --jit-linker=jitlink'; do
    for way in pid core; do
        # shellcheck disable=SC2086
        check "LLVM, $engine, $way" ./inspect $way \
            lli --nozero-initialized-in-bss $engine target.ll
    done
done
finish

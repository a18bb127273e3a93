#!/bin/bash
# perf script unwinds through the drop-in: the system's stacks, without its trailing all-ones frame.
# shellcheck source=tests/clients/clients.sh
source "$(dirname "$0")/clients.sh"
need_client perf
need_tool g++
need_system_libunwind

record() {
    local stack_bytes=$1
    shift
    perf record -q --no-buildid-cache -e cpu-clock:u -F 2000 --call-graph "dwarf,$stack_bytes" \
        -o perf.data -- "$@" >/dev/null
}
record 512 true 2>record.err || skip "perf cannot record: $(<record.err)"

one_stack_a_line() {
    awk '/^\t/ && $1 != "ffffffffffffffff" { stack = stack " " $1 }
         /^$/ { print stack; stack = "" }'
}

compare() {
    local side
    for side in ours system; do
        check "$1: perf script runs on $side" on "$side" perf script --no-inline -i perf.data
        one_stack_a_line <"$side.out" >"$side.stacks"
    done
    check_ours_served "$1" _Ux86_64_step
    check_equal "$1: no frame of all ones" 0 "$(grep -c ffffffffffffffff ours.out)"
    # A few samples land in code without unwind tables, where libunwind goes astray.
    check_stacks "$1" 30 4
}

record 16384 "${PYTHON[@]}" 100
compare python3
check_match "python3: stacks reach _start" ' _start' ours.out

record 8192 "$(g++ -print-prog-name=cc1plus)" -quiet -imultiarch x86_64-linux-gnu -D_GNU_SOURCE \
    -fsyntax-only "$SRCDIR/bench/inputs/work.cc" -o /dev/null
compare cc1plus

record 512 "${PYTHON[@]}" 100
compare "a short stack copy"
check "a short stack copy: it mostly runs out" \
    test "$(grep -c ' _start' ours.out)" -lt $(($(wc -l <ours.stacks) / 2))
finish

#!/bin/bash
# Made-up recordings in both layouts, and small real ones where perf can record.
set -euo pipefail
tool=$(mktemp)
trap 'rm -f "$tool"' EXIT
gcc -D_GNU_SOURCE "$SRCDIR"/tests/cli/perf/{synthesize,builder}.c -o "$tool"
for layout in file pipe; do
    "$tool" plain "$layout" >"plain-$layout"
    "$tool" mixed "$layout" >"mixed-$layout"
done

record() {
    perf record -q -B --no-bpf-event -e page-faults:u -c 20 --call-graph dwarf,64 "$@" -- true
}
record -o real-file 2>/dev/null || rm -f real-file
record -z -o - >real-compressed 2>/dev/null || rm -f real-compressed

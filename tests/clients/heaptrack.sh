#!/bin/bash
# heaptrack profiles python3 and cc1plus through the drop-in, and records the system's stacks.
# shellcheck source=tests/clients/clients.sh
source "$(dirname "$0")/clients.sh"
need_tool heaptrack heaptrack_print g++
need_system_libunwind

unpack() {
    if [[ $1 == *.zst ]]; then zstd -dc "$1"; else gzip -dc "$1"; fi
}

# A raw recording has "t ADDRESS PARENT" for each node of the call tree, and "+ SIZE NODE ...".
distinct_stacks() {
    awk '$1 == "t" { stack[sprintf("%x", ++nodes)] = substr($2, length($2) - 2) " " stack[$3] }
         $1 == "+" && !seen[$3]++ { print stack[$3] }'
}

# compare LABEL LEAST COMMAND...
compare() {
    local label=$1 least=$2 side
    shift 2
    for side in ours system; do
        check "$label runs on $side" on "$side" heaptrack --raw -o "$side-$label" "$@"
        unpack "$side-$label".raw.* | distinct_stacks >"$side.stacks"
    done
    check_ours_served "$label" unw_backtrace
    # Both programs hash addresses, so two runs do not allocate in quite the same places.
    check_stacks "$label" "$least" 2
}

compare python3 2000 "${PYTHON[@]}" 0

cat >input.cc <<'END'
template <int N> int power(int x) { return x * power<N - 1>(x); }
template <> int power<0>(int) { return 1; }
int sum(int n) { int s = 0; while (n--) s += power<5>(n); return s; }
END
compare cc1plus 1000 "$(g++ -print-prog-name=cc1plus)" -quiet -nostdinc -O2 input.cc -o input.s

# The whole way to a report. With no display, heaptrack cannot open its viewer.
compile -g -o burn "$SRCDIR/tests/clients/burn.c"
check "a recording is interpreted" on ours env -u DISPLAY -u WAYLAND_DISPLAY \
    heaptrack -o named ./burn 0
check "and printed" on ours heaptrack_print -F folded named.*
check_match "with the allocation's callers" 'main[^;]*;outer[^;]*;middle[^;]*;inner[^;]*; *1$' folded
finish

#!/bin/bash
# tcmalloc's heap profiler and the CPU profiler run on the drop-in.
# shellcheck source=tests/clients/clients.sh
source "$(dirname "$0")/clients.sh"
need_system_libunwind
tcmalloc=$(system_library libtcmalloc.so.4)
profiler=$(system_library libprofiler.so.0)
[[ $tcmalloc && $profiler ]] || skip "gperftools is not installed"
[[ $(ldd "$profiler") == *libunwind* ]] || skip "this gperftools does not use libunwind"
export TCMALLOC_STACKTRACE_METHOD=libunwind
compile -no-pie -o burn "$SRCDIR/tests/clients/burn.c"

unpadded() {
    sed -E 's/0x0*/0x/g'
}

check "heap: runs" on ours env "LD_PRELOAD=$tcmalloc" HEAPPROFILE=burn ./burn 0
unpadded <burn.0001.heap >heap
check_match "heap: a block has its true callers" " 123456\] @ 0x[0-9a-f]+ $(<ours.out) " heap

# The profile is cut at 1 MiB, somewhere among the stacks that hold no memory any more.
for side in ours system; do
    check "heap of python3: runs on $side" \
        on "$side" env "LD_PRELOAD=$tcmalloc" "HEAPPROFILE=$side" "${PYTHON[@]}" 0
    sed -nE 's/^ *[1-9].*@ 0x/0x/p' "$side.0001.heap" | page_offsets >"$side.stacks"
done
check_ours_served "heap of python3" _ULx86_64_step
check_stacks "heap of python3" 50 2

# After a header of five words, each record is a count, a depth and that many addresses.
callers() {
    od -An -v -w8 -tu8 "$1" | awk '
        NR <= 5 || done { next }
        !state { done = $1 == 0; state = 1; next }
        state == 1 { left = $1; depth = 0; stack = ""; state = 2; next }
        { if (depth++) stack = stack sprintf(" 0x%x", $1 < 2 ^ 31 ? $1 : $1 % 4096) }
        depth == left { print stack; state = 0 }'
}

for side in ours system; do
    check "cpu: runs on $side" on "$side" env "LD_PRELOAD=$profiler" "CPUPROFILE=$side.profile" \
        CPUPROFILE_FREQUENCY=250 ./burn 250
    # Samples in inner itself; a few others may fall in clock, or outside main.
    callers "$side.profile" >all
    grep "^ $(<"$side.out") " all | sort -u >"$side.stacks" || true
    check_equal "cpu: on $side, each stack with inner's caller has the rest" \
        "$(grep -c " $(cut -d' ' -f1 "$side.out")" all)" "$(grep -c " $(<"$side.out") " all)"
done
check_ours_served cpu _ULx86_64_step
check_stacks cpu 1 0
finish

#!/bin/bash
# strace -k unwinds and names through the drop-in, and prints the system's stacks.
# shellcheck source=tests/clients/clients.sh
source "$(dirname "$0")/clients.sh"
need_client strace
need_system_libunwind
strace -o /dev/null true 2>strace.err || skip "strace cannot trace: $(<strace.err)"

# Modules and offsets. Names differ: libunwind gives a nameless function its neighbour's.
distinct_stacks() {
    sed -E 's/^ > ([^(]*)\(.*\) \[(0x[0-9a-f]+)\]$/ > \1+\2/' |
        awk '/^ > / { stack = stack $0; next } stack { print stack; stack = "" }' | sort -u
}

# compare LABEL LEAST ARGUMENT...
compare() {
    local label=$1 least=$2 side
    shift 2
    for side in ours system; do
        # When the heap grows depends on where it starts.
        check "$label: strace runs on $side" on "$side" strace -k -o "$side.trace" -e 'trace=!brk' \
            -E LD_LIBRARY_PATH -E LD_DEBUG -E LD_DEBUG_OUTPUT "$@"
        distinct_stacks <"$side.trace" >"$side.stacks"
    done
    check_ours_served "$label" _UPT_create
    check_stacks "$label" "$least" 0
}

compare python3 50 "${PYTHON[@]}" 0
check_match "python3: its frames are named" '^ > .*python3.*\(Py_BytesMain\+0x' ours.trace
check_match "python3: so are libc's" '^ > .*libc\.so\.6\(__libc_start_main\+0x' ours.trace
finish

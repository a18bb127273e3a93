#!/bin/bash
# The benchmark measures what it says, prints valid JSON, and fails when frames are unequal.
# shellcheck source=tests/clients/clients.sh
source "$(dirname "$0")/clients.sh"
getconf GNU_LIBC_VERSION &>/dev/null || skip "the benchmark needs glibc"
mkdir temporary empty

# bench LABEL STATUS ARGUMENT...
bench() {
    local label=$1 expected=$2 status=0
    shift 2
    TMPDIR=$SCRATCH/temporary timeout -k 5 300 "$BUILDDIR/bench/unspool-bench" --quick --effort 0 \
        "$@" >out 2>err || status=$?
    ((status == expected)) || cat err
    check_equal "$label: exit status" "$expected" "$status"
}

check_parses() {
    local status=0
    /usr/bin/python3 "$SRCDIR/tests/clients/results.py" out >results || status=$?
    check_equal "$1" 0 "$status"
}

# The drop-in on the loader's path must not become the libunwind column.
LD_LIBRARY_PATH=$DROP_IN_DIR bench "rows of each kind" 0 --json repeated depth-5-random \
    dlopen-random jit-repeated signal-coroutines wild coroutines step-random first-python3 snapshot-warm accessors
check_parses "the JSON parses"
check_match "it names the machine" '^machine .' results
check_match "and the peers" '^peer glibc .*[0-9]' results
for column in unspool glibc 'frame pointers'; do
    check_match "$column walks 30 frames" "^repeated $column depth 30 rss [1-9]" results
done
check_match "a shallow stack is 5 deep" '^depth-5-random unspool depth 5 ' results
check_match "the snapshot is 130 deep" '^snapshot-warm unspool depth 130 ' results
check_match "frames were compared" '^coroutines passed equal [1-9]' results
check_equal "no peer is the drop-in" 0 "$(grep -F "$DROP_IN_DIR" out | grep -c '"ours": false')"

mv out run.json
chart() {
    /usr/bin/python3 "$SRCDIR/bench/chart.py" "$1" run.json
}
chart tables >tables.md
check_match "a table is drawn" '^\| .repeated.: .* \| [0-9.]+ \|' tables.md
chart details >details.md
check_match "and one of details" '^\| .repeated., unspool \| [0-9,]+ \| 30\.0 ' details.md
if [[ $(system_library libunwind.so.8) ]]; then
    chart svg >chart.svg
    check "a chart is drawn" /usr/bin/python3 -c 'import xml.dom.minidom as dom; dom.parse("chart.svg")'
fi

bench "exceptions" 0 --json throw-cleanup-10-threads
check_parses "their JSON parses"
check_match "both unwinders did the same" '^throw-cleanup-10-threads passed equal 2' results

bench "a command" 0 --json malloc -- sh -c 'ls / | sort' $'"\\\n\xff'
check_parses "odd words stay valid JSON"
check_match "its frames were compared" '^malloc-command passed equal [1-9]' results
bench "a failing command" 1 first -- sh -c 'exit 3'
check_match "is reported" 'exited with 3' err

if may_trace; then
    bench "a tracee" 0 --json ptrace-1
    check_parses "its JSON parses"
    check_match "it is 30 deep" '^ptrace-1 unspool depth 30 ' results
else
    skip_check "a tracee" "ptrace is not permitted"
fi

bench "no peers" 0 --peers empty repeated
check_match "an absent peer is named" 'libunwind is absent' out
check_equal "and left out" 0 "$(grep -cE 'libunwind +[0-9]' out)"

for fault in RIGHT WRONG SHORT; do
    compile -shared -fPIC "-D$fault" -o "$fault.so" "$SRCDIR/tests/clients/wrong.c"
done
bench "another library" 0 --library other=RIGHT.so random
check_match "is a column" ' other +[0-9]+ +30\.0 ' out
bench "one wrong frame" 1 --json --library wrong=WRONG.so random
check_match "is reported" 'random: frames are unequal' err
check_parses "in the JSON too"
check_match "as a failure" '^random failed' results
bench "a lost frame in a real program" 1 --library short=SHORT.so malloc -- "${PYTHON[@]}" 0
check_match "is reported" 'malloc-command: frames are unequal' err

bench "an unknown row" 2 no-such-row
bench "a row that takes no command" 2 repeated -- true
bench "a missing library" 2 --library gone=gone.so
check_equal "no scratch files are left" "" "$(ls temporary)"
finish

#!/bin/bash
# unspool stack on the cores of crashes: the signal, lines, deep stacks, and files that have moved.
# shellcheck source=tests/support/script.sh
. "${SRCDIR:-$(dirname "$0")/../../..}/tests/support/script.sh"
need_tool objcopy
source=$SRCDIR/tests/cli/stack/crash.c
# A core has each file's first page, which must not hold the code and its tables too.
compile -O1 -g -Wl,--build-id,-z,separate-code "$source" -o crash

for way in fault sent overflow tangle; do
    { (ulimit -S -c hard -s 512 && exec ./crash $way); } 2>/dev/null || true
    mv core* $way 2>/dev/null || skip 'cores do not go to the working directory'
done

stack() {
    "$BUILDDIR/unspool" stack --core "$@" >out 2>err || true
}
line_of() {
    echo "$source:$(grep -n "the line of $1" "$source" | cut -d: -f1)"
}
under_first_frame() {
    grep -A2 '^  #0 .* fault+' out | sed '1d; s/^ *//' | paste -sd'|'
}
lines="in store at $(line_of store) [inlined]|in fault at $(line_of fault)"

stack fault
check_match 'the program' '^process [0-9]+ \(crash\)$' out
check_match 'the signal and the address' '^signal 11 \(Segmentation fault\) at address 0x1234$' out
check_equal 'inlined functions and lines' "$lines" "$(under_first_frame)"
stack fault --no-lines
check_equal '--no-lines' 0 "$(grep -c crash.c out)"
stack fault --json
check_match 'the same in JSON' '"program": "crash", "signal": 11, "fault_address": "0x1234"' out
check_match 'with lines' '"name": "fault".*"line": [0-9]+, "inlined": \[\{"name": "store", "file": "/' out
stack sent
check_match 'a signal that was sent has no address' '^signal 11 \(Segmentation fault\)$' out

for way in overflow tangle; do
    stack $way --no-fold
    mv out all
    stack $way
    check "$way: --no-fold has thousands of frames" test "$(grep -c '^  #' all)" -gt 10000
    check_equal "$way: frames keep their numbers" '' "$(grep '^  #' out | grep -vxFf all)"
    check_match "$way: the root is shown" ' main\+' out
    cp out $way.out
done
check_match 'recursion is folded' '^ +\.\.\. #[0-9]+ to #[0-9]{5} repeat #[01], [0-9]{5} times$' overflow.out
check 'to a screenful' test "$(wc -l <overflow.out)" -lt 25
check 'any other deep stack keeps every frame' cmp all tangle.out

mkdir -p moved "root$(pwd -P)"
cp crash "root$(pwd -P)/"
objcopy --only-keep-debug crash moved/program.debug
objcopy --strip-debug --add-gnu-debuglink=moved/program.debug crash moved/program
rm crash
stack fault
check_match 'a program that is gone' 'incomplete: cannot use .*/crash' out
stack fault --exe moved/program
check_equal '--exe, with a debug file beside it' "$lines" "$(under_first_frame)"
stack fault --sysroot root
check_equal '--sysroot' "$lines" "$(under_first_frame)"
check_equal "with this machine's own libc" 0 "$(grep -c incomplete out)"

compile -O0 -Wl,--build-id "$source" -o other
stack fault --exe other
check_match 'another program is refused' 'cannot use other: .*build-id; give --exe' err
cp other "root$(pwd -P)/crash"
stack fault --sysroot root
check_match 'and so is one under the root' 'incomplete: cannot use .*/crash: .*build-id' out
stack fault --sysroot absent
check_match 'a missing root' 'absent is not a directory' err
check_match 'they need a core' 'go with --core' <("$BUILDDIR/unspool" stack --exe other $$ 2>&1)
finish

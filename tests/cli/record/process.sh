#!/bin/bash
# unspool record: it follows the program everywhere, changes nothing, and says what it cannot do.
# shellcheck source=tests/cli/record/common.sh
source "$(dirname "$0")/common.sh"

compile -I"$SRCDIR/src" -pthread -o host "$FIXTURES/host.c"
ADVICE="use --sampler outside"

# check_work LABEL STATUS: the last recording ended so, and holds the host's 100 ms.
check_work() {
    check_equal "$1: status" "$2" "$status"
    check_range "$1: samples" 50 150 "$(samples ';work[; ]')"
}

for case in masked masked-thread reset-actions ignored sleeps closed-descriptors fork vfork \
    posix_spawn execle fexecve system leader-exits; do
    record ./host $case
    check_work $case 0
    check_equal "$case: warnings" "" "$(grep warning err)"
done
record env -i ./host plain
check_work "env -i" 0
record "$UNSPOOL" record -o inner.folded ./host plain
check_match "one recording inside another" ';work[; ]' inner.folded
check_match "the outer one says where its samples went" "host went to another .*$ADVICE" err
check_equal "and does not call the command idle" "" "$(grep 'too little' err)"
# The first sample comes at a random time, so even this has one now and then.
for _ in 1 2 3; do
    record -F 1 true
    [[ -s folded ]] || break
done
check_match "an idle command is" 'too little CPU time.*--wall' err
record ./host pending-exec
check_equal "a pending SIGPROF does not kill the next program" 0 "$status"

record ./host scribble
check_work "a damaged channel" 0
check_match "its damaged packets are counted" ' 5 samples were dropped' err

record ./host _exit 42
check_work _exit 42
for name in SEGV ABRT KILL PROF; do
    record ./host raise "$(kill -l $name)" 2>/dev/null
    check_work "SIG$name" $((128 + $(kill -l $name)))
done

# Ctrl-C goes to the whole group, and kill to the recorder alone.
for how in "INT -" "TERM "; do
    rm -f ready folded
    set -m
    env --default-signal "$UNSPOOL" record -F 1000 --format folded -o folded ./host pause 100 2>err &
    set +m
    until [[ -e ready ]] || ! kill -0 $!; do sleep 0.02; done
    kill -s "${how% *}" -- "${how#* }$!"
    status=0
    wait $! 2>/dev/null || status=$?
    check_work "SIG${how% *}" $((128 + $(kill -l "${how% *}")))
done

record sh -c 'tr a-z A-Z; echo complaint >&2; exit 3' <<<words
check_equal "input, output and status pass through" "WORDS complaint 3" \
    "$(cat out) $(head -n 1 err) $status"
state=(env --ignore-signal=CHLD --ignore-signal=HUP --block-signal=USR1)
probe=(grep -E '^Sig(Blk|Ign)' /proc/self/status)
check_equal "blocked and ignored signals are inherited" "$("${state[@]}" "${probe[@]}")" \
    "$("${state[@]}" "$UNSPOOL" record "${probe[@]}" 2>err)"
check_equal "no descriptor is added" "$(ls /proc/self/fd)" \
    "$("$UNSPOOL" record -o /dev/null ls /proc/self/fd 2>err)"
LD_PRELOAD=libm.so.6 record printenv LD_PRELOAD
check_match "the user's LD_PRELOAD is kept" '^libm.so.6:' out

mkfifo gate
exec 7<>gate
{ "$UNSPOOL" record -o survivor.folded ./host outlives <gate 2>err && touch ended; } 7>&- |
    cat >out 7>&- &
for _ in {1..3000}; do [[ -e ended ]] || sleep 0.02; done
exec 7>&-
wait $!
check_match "a process that outlives the command is reported" '1 of .* outlived it' err
check_equal "and is unharmed" survived "$(cat out)"

for case in own-profiler waited-for; do
    record ./host $case
    check_work $case 0
    check_match "$case: message" "host takes SIGPROF for itself.*$ADVICE" err
done
record ./host raw-action
check_match "SIGPROF taken behind libc's back" "host takes SIGPROF for itself.*$ADVICE" err
record ./host raw-mask
check_match "time that no sample covers" "the samples cover .*$ADVICE" err
(ulimit -i 0 && record ./host plain)
check_match "a thread without a timer" "1 threads were refused a timer" err

echo 'int main(void) { return 5; }' >five.c
if compile -static -o static five.c; then
    echo good >kept.svg
    record --sampler preload -o kept.svg ./static
    check_match "a static program" "static is statically linked.*leave out '--sampler preload'" err
    check_equal "it still runs, and an earlier profile is kept" "5 good" "$status $(cat kept.svg)"
    record --sampler preload sh -c ./static
    check_match "a static child" "static is statically linked.*leave out '--sampler preload'" err
else
    skip_check "a static program" "there is no static libc"
fi
compile -o privileged five.c
if ((EUID == 0)) && chown nobody privileged && chmod u+s privileged; then
    record ./privileged
    check_match "a setuid program" "privileged is setuid.*as root with -p" err
else
    skip_check "a setuid program" "only root can make one for another user"
fi
if have musl-gcc && FIXTURE_CC=musl-gcc compile -o foreign five.c; then
    record --sampler preload ./foreign
    check_match "a program for another C library" "foreign uses another C library.*from outside" err
    check_equal "it still runs" 5 "$status"
else
    skip_check "a program for another C library" "musl-gcc is not installed"
fi

echo 'int main(void) { return 0; }' >zero.c
for build in "gcc address" "gcc leak" "clang thread"; do
    export ASAN_OPTIONS=detect_leaks=0 LSAN_OPTIONS=detect_leaks=0
    flags=(-O0 -fsanitize="${build#* }" -pthread -o sanitized)
    if FIXTURE_CC=${build% *} compile "${flags[@]}" zero.c 2>/dev/null && ./sanitized; then
        FIXTURE_CC=${build% *} compile "${flags[@]}" -I"$SRCDIR/src" "$FIXTURES/host.c"
        record ./sanitized masked-thread
        check_equal "the sanitizer of $build" 0 "$status"
    else
        skip_check "the sanitizer of $build" "it does not work here"
    fi
done

record -o missing/profile.svg touch started
check_match "an unwritable output is refused" 'cannot write missing/profile.svg' err
check "before the program starts" test "$status" = 1 -a ! -e started
record ./absent
check_equal "a missing command" "127 unspool: cannot run ./absent: No such file or directory" \
    "$status $(cat err)"
record ./five.c
check_equal "a file that is not a program" 126 "$status"
for bad in 0 -1 1.5 fast "" 100001; do
    record -F "$bad" true
    check_equal "-F '$bad' is refused" 2 "$status"
done
record
check_equal "no command" 2 "$status"

finish

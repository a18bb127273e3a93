#!/bin/bash
# unspool record of a command, from outside: wall time, static programs, Go, and daemons.
# shellcheck source=tests/cli/record/common.sh
source "$(dirname "$0")/common.sh"

find_ways
compile -pthread -fno-omit-frame-pointer -o server "$FIXTURES/server.c"
compile -pthread -o workload "$FIXTURES/workload.c" -ldl
for name in alpha omega; do
    compile -shared -fPIC -DNAME=$name -o $name.so "$FIXTURES/plugin.c"
done
at_exit 'touch go leave; wait'

for way in "${ways[@]}"; do
    record --sampler "$way" --wall ./server naps
    read -r percent milliseconds <out
    all=$(samples ';naps[; ]')
    check_equal "$way, wall: the program noticed nothing" 0 "$status"
    check_range "$way, wall: total" $((milliseconds * 9 / 10)) $((milliseconds * 11 / 10)) "$all"
    check_range "$way, wall: asleep, of $percent%" $((percent - 6)) $((percent + 6)) \
        $((100 * $(samples '^_start;.*;main;naps;nap;') / all))
    # These cannot be stopped, and their frames are based on a register that /proc does not show.
    for function in awaits_signal writes; do
        check_range "$way, wall: $function has its whole stack" $((milliseconds * 9 / 10)) \
            $((milliseconds * 11 / 10)) "$(samples "^[^[].*;${function}[; ]")"
    done

    record --sampler "$way" -F 200 ./workload plugins ./alpha.so ./omega.so 2>/dev/null
    check_equal "$way: death by a signal passes through" 137 "$status"
    for name in alpha omega; do
        check_range "$way: $name, at the other's address" 28 52 \
            "$(samples "^_start;.*;plugin_entry;${name}[; ]")"
    done
    for file in "" memfd; do
        record --sampler "$way" -F 200 ./workload generated $file
        rm -f "$(cat out)"
        check_range "$way: generated code is named${file:+, in a $file}" 5 52 \
            "$(samples ';generated;jitted loop ')"
    done
    record --sampler "$way" -F 200 ./workload handler
    check_range "$way: a signal's trampoline" 12 28 "$(samples ';main;.*;restorer;handler[; ]')"
    record --sampler "$way" -F 200 ./workload memfd alpha.so
    check_range "$way: a library without a path" 28 52 "$(samples ';plugin_entry;alpha[; ]')"
done
if [[ ${ways[0]} == perf ]]; then
    record --sampler perf --wall -F 2000 ./server relays
    if grep -q 'were dropped' err; then
        skip_check "wall: threads of 2 ms" "too little memory may be locked"
    else
        check_range "wall: threads of 2 ms" 50 110 "$(samples ';passing[; ]')"
    fi
    record --sampler perf ./workload deep 10000
    check_match "a stack beyond the copy" 'beyond the 65528 bytes.*--sampler ptrace' err
fi
if [[ ${ways[*]} == *ptrace ]]; then
    record --sampler ptrace -F 200 ./workload deep 10000
    check_range "which ptrace gives whole" 12 28 "$(samples '^_start;.*;main;descend;')"
fi

state=(env --ignore-signal=CHLD --ignore-signal=HUP --block-signal=USR1)
probe=(grep -E '^(Sig(Blk|Ign)|Max open)' /proc/self/status /proc/self/limits)
check_equal "signals and limits are inherited" "$(ulimit -Sn 200 && "${state[@]}" "${probe[@]}")" \
    "$(ulimit -Sn 200 && "${state[@]}" "$UNSPOOL" record --wall "${probe[@]}" 2>err)"
check_equal "no descriptor is added" "$(ls /proc/self/fd)" \
    "$("$UNSPOOL" record --wall ls /proc/self/fd 2>err)"
record --wall --duration 0.1 sh -c 'until [ -e folded ]; do sleep 0.05; done; exit 3'
check_equal "after --duration the profile is written, and the command awaited" 3 "$status"

if compile -pthread -static -o static "$FIXTURES/server.c"; then
    record ./static steady 200
    check_range "a static program" 160 240 "$(samples '^_start;.*;main;steady[; ]')"
    record sh -c './static steady 300; ./workload deep 1; :'
    check_range "a static child" 180 340 "$(samples '^_start;.*;main;steady[; ]')"
    check_range "its sibling counts once" 70 130 "$(samples ';main;descend')"
    compile -o forbid "$FIXTURES/forbid.c"
    if ./forbid both true; then
        echo good >kept.svg
        check "with neither way it still runs" ./forbid both "$UNSPOOL" record -o kept.svg ./static steady 1 2>err
        check_match "and one line says why" 'static is statically linked.*perf_event_open.*ptrace' err
        check_equal "an earlier profile is kept" good "$(cat kept.svg)"
    fi
else
    skip_check "a static program" "there is no static libc"
fi
if have musl-gcc; then
    FIXTURE_CC=musl-gcc compile -o foreign "$FIXTURES/server.c"
    record ./foreign steady 100
    check_range "a program for another C library" 70 130 "$(samples 'main;steady[; ]')"
else
    skip_check "a program for another C library" "musl-gcc is not installed"
fi

cp workload a-program-with-a-long-name
for way in preload "${ways[@]}"; do
    record --sampler "$way" -F 200 --programs sh -c './a-program-with-a-long-name deep 1; ./server steady 100'
    check_range "$way: programs are apart" 12 28 "$(samples '^[^;]*a-program-with-a-long-name[^;]*;_start;.*descend')"
    check_range "$way: under their names" 12 28 "$(samples '^[^;]*server[^;]*;_start;.*steady')"
    record --sampler "$way" -F 200 --threads ./server named
    check_range "$way: and so are threads" 12 28 "$(samples '^[^;]*night shift[^;]*;.*steady')"
done

if have go; then
    GOCACHE=$PWD/cache go build -buildmode=pie -o spin "$FIXTURES/spin.go"
    for launcher in "" env; do
        record $launcher ./spin
        check_range "Go${launcher:+, started by $launcher}" 380 900 "$(samples 'main.crunch ')"
        check_range "and in asyncPreempt" 0 25 "$(samples asyncPreempt)"
    done
else
    skip_check Go "it is not installed"
fi

for way in preload "${ways[@]}"; do
    rm -f go 'done' leave
    record --sampler "$way" -F 20 ./server daemonizes
    check_match "$way: a daemon is reported" 'outlived it.*--wait-children' err
    check_equal "$way: and not called idle" "" "$(grep 'too little' err)"
    touch go leave
    await test -e 'done'
    record --sampler "$way" -F 500 --wait-children ./server daemonizes
    check_range "$way: --wait-children samples it" 80 120 "$(samples '^_start;.*;main;.*steady[; ]')"
done
finish

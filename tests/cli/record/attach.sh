#!/bin/bash
# unspool record -p: right stacks and totals by either way, and the process is left as it was.
# shellcheck source=tests/cli/record/common.sh
source "$(dirname "$0")/common.sh"

find_ways
compile -pthread -o server "$FIXTURES/server.c"
compile -o forbid "$FIXTURES/forbid.c"
at_exit 'touch go leave; wait'

# serve PROGRAM [LAUNCHER...]: sets $server.
serve() {
    rm -f ready go 'done' leave folded
    "${@:2}" ./server "$1" &
    server=$!
    await test -e ready
}

# check_unharmed LABEL: ends the server, which checks its own system calls.
check_unharmed() {
    check_equal "$1: no thread is left traced or stopped" "" \
        "$(cat /proc/$server/task/*/status | grep -E '^(TracerPid:.[^0]|State:.[tT])')"
    touch go leave
    check "$1: the process noticed nothing" wait $server
}

# is_sampling PID: it, or the process behind it, has descriptors for the server's five threads.
# Sets $worker to that process.
is_sampling() {
    worker=
    read -r worker _ <"/proc/$1/task/$1/children" || worker=${worker:-$1}
    (($(find "/proc/$worker/fd" -lname '*perf_event*' -o -lname '*schedstat' | wc -l) >= 5))
} 2>/dev/null

# has_ended PID. A process lets go of its tracees only after it has closed its descriptors.
has_ended() {
    ! grep -qs '^State:.[^ZX]' "/proc/$1"/task/*/status
}

# check_profile LABEL LAUNCHER...
check_profile() {
    serve works
    "${@:2}" "$UNSPOOL" record -F 500 --format folded -o folded -p $server 2>err &
    await is_sampling $!
    touch go
    await test -e 'done'
    kill -INT $!
    check "$1: Ctrl-C ends it well" wait $!
    check_range "$1: an old thread, and a child" 125 175 "$(samples '^_start;.*;main;.*steady[; ]')"
    check_range "$1: threads that come and go" 115 185 "$(samples '^[^[].*;passing[; ]')"
    check_unharmed "$1"
}

for way in "${ways[@]}"; do
    other=perf
    [[ $way == ptrace ]] || other=ptrace
    if ./forbid $other true; then
        check_profile "$way, as $other is forbidden" ./forbid $other
    else
        skip_check "$way" "there are no seccomp filters"
    fi
done

serve preforks
for way in "${ways[@]}"; do
    record --sampler "$way" -F 200 --programs --duration 0.5 -p $server
    check_range "$way: a child from before" 2 $((elapsed / 5 + 2)) "$(samples ';main;.*steady[; ]')"
    check_equal "$way: has the name that was executed" "$(samples .)" "$(samples '^server;')"
done
check_unharmed "an idle parent"
# shellcheck disable=SC2016
bash -c '"$0" record --wall --programs --duration 0.2 -o self.folded -p $$; :' "$UNSPOOL" 2>err
check_equal "we leave ourselves out" bash "$(cut -d';' -f1 self.folded | sort -u)"

serve works
record -p $server --duration 0.2
check_equal "--duration ends it" 0 "$status"
record -p "$(basename "$(find /proc/$server/task/* -maxdepth 0 | tail -n 1)")" --wall --duration 0.3
check_range "a thread's id stands for its process, whose five threads wait" 1200 $((5 * elapsed + 5)) \
    "$(samples .)"

rm folded
"$UNSPOOL" record -F 1000 --format folded -o folded --wall --duration 0.3 -p $server 2>err &
await eval "is_sampling $! || has_ended $!"
sleep 0.05
kill -STOP "$worker" && sleep 0.3 && kill -CONT "$worker"
wait $!
check_range "a recorder that is held up past the end loses no time" 900 1000000 "$(samples .)"

"$UNSPOOL" record -o /dev/null -p $server 2>err &
await is_sampling $!
touch go leave
await has_ended $!
has_ended $! || kill -KILL $!
check "the end of the process ends it" wait $!
check "the process noticed nothing" wait $server

if [[ ${ways[*]} == *ptrace ]]; then
    # Eight threads keep returning to epoll_wait, so at this rate most moments are amid a stop.
    serve serves
    for i in {1..12}; do
        set -m
        "$UNSPOOL" record --wall --sampler ptrace -F 100000 -o killed.svg -p $server 2>err &
        set +m
        await is_sampling $!
        sleep 0.03
        if ((i % 2)); then kill -KILL $!; else kill -KILL -- -$!; fi
        wait $! 2>/dev/null || true
        await has_ended "$worker"
    done
    check "nothing is written after SIGKILL" test ! -e killed.svg
    check_unharmed SIGKILL
fi

# check_refusal LABEL EXTENDED-REGEX COMMAND...
check_refusal() {
    status=0
    "${@:3}" 2>err || status=$?
    check_equal "$1: status and lines" "1 1" "$status $(wc -l <err)"
    check_match "$1: cause and remedy" "$2" err
}

serve serves
attach=(record -o /dev/null --duration 0.1 -p "$server")
if ./forbid both true; then
    check_refusal "neither way" 'seccomp filter forbids perf_event_open .*PERFMON.* forbids ptrace' \
        ./forbid both "$UNSPOOL" "${attach[@]}"
    check_refusal "a command that must be sampled from outside" 'seccomp filter forbids' \
        ./forbid both "$UNSPOOL" record --sampler outside touch started
    check "it is not started" test ! -e started
    [[ ${ways[*]} != *ptrace ]] ||
        check "a filter that kills leaves ptrace" ./forbid kill "$UNSPOOL" "${attach[@]}"
fi
nobody=(setpriv --reuid 65534 --regid 65534 --clear-groups)
if ((EUID == 0)) && have setpriv && chmod a+rwx . && cp "$UNSPOOL" . && "${nobody[@]}" ./unspool --version; then
    check_refusal "another user's process" 'belongs to user 0; run as that user' \
        "${nobody[@]}" ./unspool "${attach[@]}"
    check_unharmed refusals
    if (($(cat /proc/sys/kernel/perf_event_paranoid) == 2)); then
        rm -f folded
        (ulimit -l 64 && "${nobody[@]}" ./unspool record --sampler perf -o folded --format folded \
            sh -c './server steady 200; dd if=/dev/zero of=/dev/null bs=1M count=20000' 2>err)
        check_range "a user without privilege" 30 50 "$(samples '^_start;.*;main;steady[; ]')"
        check_match "who is told what the kernel's time takes" 'in the kernel, which takes CAP_PERFMON' err
    fi
else
    skip_check "another user" "only root can become one"
    check_unharmed refusals
fi
check_refusal "no such process" 'there is no process' "$UNSPOOL" "${attach[@]}"

for bad in "-p 0" "-p 1x" "-p $$," "-p $$ true" "--duration 0 true" "--duration nan true" \
    "--sampler magic true" "--sampler preload --wall true" "--sampler preload -p $$"; do
    # shellcheck disable=SC2086
    record $bad
    check_equal "'${bad/$$/PID}' is refused" 2 "$status"
done
finish

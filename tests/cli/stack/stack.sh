#!/bin/bash
# unspool stack: right stacks from processes and cores, targets left as they were, and bad input.
# shellcheck source=tests/support/script.sh
. "${SRCDIR:-$(dirname "$0")/../../..}/tests/support/script.sh"
unspool=$BUILDDIR/unspool
# A core has each file's first page, which must not hold the code and its tables too.
compile "$SRCDIR/tests/cli/stack/target.c" -Wl,-z,separate-code -o target -pthread
mkfifo input
pid=
# shellcheck disable=SC2016
at_exit '[[ -z $pid ]] || kill -KILL "$pid"'

# eventually COMMAND...
eventually() {
    local tries
    for ((tries = 0; tries < 6000; tries++)); do
        "$@" && return
        sleep 0.01
    done
    return 1
}

start() {
    : >truth
    ./target "$1" <input >truth &
    pid=$!
    exec 3>input
    eventually grep -q ready truth
}

# Succeeds if the target noticed nothing.
stop() {
    local target=$pid
    pid=
    exec 3>&-
    wait "$target"
}

stack() {
    timeout 120 "$unspool" stack "$@" >out 2>err
}

# Each thread's return addresses must appear under it in a row, and every stack must be whole.
is_right() {
    awk 'NR == FNR { if (NF == 2) wanted[$1] = wanted[$1] " " $2; next }
         $1 == "thread" { tid = $2 }
         $1 ~ /^#/ { found[tid] = found[tid] " " $2 }
         $1 == "incomplete:" && tid in wanted { print; bad = 1 }
         END {
             for (tid in wanted) {
                 threads++
                 if (!index(found[tid], wanted[tid])) { print "thread " tid " is wrong"; bad = 1 }
             }
             exit bad || !threads
         }' truth out
}

right_stacks() {
    stack "$@" && is_right
}

# repeat COUNT COMMAND...
repeat() {
    local round
    for ((round = 0; round < $1; round++)); do
        "${@:2}" || return
    done
}

# refused LABEL REGEX COMMAND...: one line on stderr, nothing on stdout, and a failing status.
refused() {
    local status=0
    "${@:3}" >out 2>err || status=$?
    check_equal "$1: one line" "failed 1 0" \
        "$( ((status == 1 || status == 2)) && echo failed) $(wc -l <err) $(wc -c <out)"
    check_match "$1: cause and remedy" "$2" err
}

all_threads_are() {
    ! grep -h State: /proc/"$pid"/task/*/status | grep -v "$1" >/dev/null
}

refused 'no arguments' 'process id or --core' "$unspool" stack
refused 'not a number' 'after --core' "$unspool" stack target
refused 'missing process' 'no process.*pgrep' "$unspool" stack 2147483647
refused 'missing core' 'No such file.*check' "$unspool" stack --core absent
refused 'a program for a core' 'not a core; give' "$unspool" stack --core target
refused 'text for a core' 'not a core file.*unpack' "$unspool" stack --core "$SRCDIR/COPYING"
refused 'a pipe for a core' 'not a core file' timeout 60 "$unspool" stack --core input

may_trace || skip 'tracing is not allowed here'
start varied
check 'running, deep and signal-stack threads' repeat 5 right_stacks "$pid"
check_equal 'the program' "process $pid (target)" "$(head -n 1 out)"
check_equal 'every thread' 6 "$(grep -c ^thread out)"
check_match 'control bytes are escaped' '^thread [0-9]+ \(a\\ "b"\\x1b\[m\)$' out
check_match 'C++ names' ' demo::arrive\(int\)\+0x' out
read -r offset address < <(sed -n 's/.* descend+\(0x[0-9a-f]*\) (.*target+\(.*\))$/\1 \2/p' out)
check_equal 'offsets agree with nm' "$((0x$(nm target | sed -n 's/ t descend$//p')))" \
    "$((address - offset))"

json_as_text() {
    /usr/bin/python3 -c '
import json, sys
for thread in json.load(sys.stdin)["threads"]:
    assert thread["complete"] and thread["name"] in ("target", "a\\ \"b\"\033[m")
    assert thread["frames"][0]["exact"] and not thread["frames"][-1]["exact"]
    last = [f for f in thread["frames"] if f["module"].endswith("/target")][-1]
    assert last["build_id"] == sys.argv[1] and last["name"] in ("_start", "run", "descend", "descend_on_rbp")
    print("thread", thread["tid"])
    for frame in thread["frames"]:
        print("#", "0x%016x" % int(frame["address"], 16))
' "$(readelf -n target | sed -n 's/.*Build ID: //p')" <out >text && mv text out
}
right_json() {
    stack --json "$@" && json_as_text && is_right
}
if [[ -x /usr/bin/python3 ]]; then
    check json right_json "$pid"
else
    skip_check json 'python3 is not installed'
fi

kill -STOP "$pid"
eventually all_threads_are 'T (stopped)'
check 'a stopped process' right_stacks "$pid"
check 'it stays stopped' eventually all_threads_are 'T (stopped)'
kill -CONT "$pid"
check 'it goes on, with its pending signal' stop

start many
check '100 threads' right_stacks "$pid"
stop

start polling
check 'threads in epoll_wait' repeat 10 right_stacks "$pid"
check 'they see no EINTR' stop

compile "$SRCDIR/tests/cli/stack/blocked.c" -o blocked -pthread
./blocked </dev/null >alone &
./blocked <input >watched &
pid=$!
exec 3>input
eventually grep -q ready watched
eventually all_threads_are 'S (sleeping)'
check 'threads in calls with a timeout' stack "$pid"
check_equal 'all are whole, but for one in connect' '' "$(grep incomplete: out | grep -v 'its connect')"
stop
wait
check 'their calls end as they do alone' diff alone watched

start churn
check 'threads that come and go' repeat 30 right_stacks "$pid"
check 'they are unharmed' stop

start main-exited
eventually grep -q 'State:.Z' "/proc/$pid/status"
check 'the main thread has exited' right_stacks "$pid"
stop

# Any thread may be in that state for a moment, so all the others must have gone to sleep.
find_stuck() {
    local awake
    awake=$(grep 'State:.[^S]' /proc/"$pid"/task/*/status)
    stuck=$(cut -d/ -f5 <<<"$awake")
    [[ $awake == *'D (disk sleep)' && $awake != *$'\n'* ]]
}
start uninterruptible
eventually find_stuck
sed -i "/^$stuck /d" truth
check 'an uninterruptible thread does not hold up the others' right_stacks "$pid"
check_match 'it shows where it sleeps' '#0 .*call_on_rbp' <(grep -A1 "^thread $stuck " out)
check_match 'and why there is no more' 'incomplete: it does not stop' out
check 'it is not left traced' grep -q 'TracerPid:.0$' "/proc/$pid/task/$stuck/status"
stop

# Slowed down, the command finds the thread stopped on its way to a handler.
slowly() {
    : >log
    strace -f -o log -e trace=execve,ptrace -e inject=ptrace:delay_exit="${1:-20000}" \
        "$unspool" stack "$pid" >/dev/null
}
killed_holding_a_signal() {
    : >log # here too, or the last run's might be read
    slowly 100000 &
    eventually grep -Eq "GETSIGINFO.*SIGRT|^$(eventually grep -m 1 execve log | cut -d' ' -f1) .*exited" log
    kill -KILL "$(awk '{ print $1; exit }' log)" || true
    wait $! || true
}
start signals
check 'a thread that takes signals' repeat 20 right_stacks "$pid"
if have strace && strace -o /dev/null true; then
    repeat 2 slowly
    repeat 2 killed_holding_a_signal 2>/dev/null
else
    skip_check 'killed while a thread is stopped' 'strace is not available'
fi
check 'no signal is lost, even if we are killed' stop

start forbidden
unprivileged=()
((EUID != 0)) || unprivileged=(setpriv --bounding-set=-all --inh-caps=-all)
if "${unprivileged[@]}" true; then
    refused 'forbidden process' 'permission denied; run as' \
        "${unprivileged[@]}" "$unspool" stack "$pid"
else
    skip_check 'forbidden process' 'setpriv cannot drop our capabilities'
fi
stop

# shellcheck disable=SC2016
echo '_start: mov $29, %eax; int $0x80; .globl _start' >pause32.s
if [[ $(ld -V) == *elf_i386* ]]; then
    gcc -m32 -nostdlib -static pause32.s -o pause32
    refused '32-bit file' 'not from an x86_64 or aarch64 program.*gdb' "$unspool" stack --core pause32
    ./pause32 2>/dev/null &
    pid=$!
    is_started() { [[ /proc/$pid/exe -ef pause32 ]] || ! kill -0 "$pid" 2>/dev/null; }
    eventually is_started
    if kill -0 "$pid" 2>/dev/null; then
        refused '32-bit process' 'not a 64-bit.*gdb' "$unspool" stack "$pid"
        kill "$pid"
    else
        skip_check '32-bit process' 'the kernel does not run one'
    fi
    wait "$pid" || true
    pid=
else
    skip_check '32-bit programs' 'the linker cannot make one'
fi

ulimit -S -c hard
ulimit -S -s 1024
mkdir probe
{ sh -c 'cd probe && kill -ABRT $$'; } 2>/dev/null || true
cores=(probe/core*)
[[ -s ${cores[0]} ]] || skip 'cores do not go to the working directory'
start varied
echo >&3
stop 2>/dev/null || true
cores=(core*)
check core right_stacks --core "${cores[0]}"
check_equal 'no warning about a whole core' '' "$(<err)"
head -c $(($(stat -c %s "${cores[0]}") - 100000)) "${cores[0]}" >cut-off
check 'a cut-off core gives what it holds' right_stacks --core cut-off
check_match 'with a warning' 'warning: cut-off is cut off' err
head -c 500 "${cores[0]}" >cut-off
refused 'a core without a thread' 'cut off.*ulimit' "$unspool" stack --core cut-off
compile -O1 "$SRCDIR/tests/cli/stack/target.c" -o target -pthread
stack --core "${cores[0]}"
check_match 'a rebuilt program is refused by name' 'cannot use .*/target: .*another build-id' out
finish

#!/bin/bash
# Prints the table in docs/runtimes.md: the share of real runtimes' stacks that are whole. A stack
# counts only if its outermost frame is one of that runtime's true roots. It takes minutes, so it is
# no part of `make check`.
#
# Usage: BUILDDIR=build bash tests/runtimes/shares.sh [PROGRAM...]
# KEEP=DIRECTORY keeps the stacks, as folded lines. STOPS is how often each program is stopped.
# shellcheck source=tests/support/script.sh
. "$(dirname "$0")/../support/script.sh"
programs=$SRCDIR/tests/runtimes/programs
unspool=$BUILDDIR/unspool
stops=${STOPS:-100} cores=5
export GOCACHE=$SCRATCH/cache GOPATH=$SCRATCH/path GOPROXY=off

# prepare PROGRAM: builds it, and sets `command` and `roots`. Fails if its runtime is not installed.
prepare() {
    # Stripped programs name few functions: their entry point is then only an address.
    roots='_start|_dl_start_user|ld-linux[^;]*|(__)?clone3?'
    case $1 in
    java)
        command=(java -XX:+PreserveFramePointer -cp . Work)
        have javac && javac -d . "$programs/Work.java"
        ;;
    pure | cgo)
        command=("./$1") roots+='|runtime\.(goexit|mstart|rt0_go|clone|mcall)(\.abi0)?'
        have go && go build -o "$1" "$programs/$1.go"
        ;;
    ocaml)
        command=(./effects)
        have ocamlopt && [[ $(ocamlopt -version) == [5-9].* ]] && cp "$programs/effects.ml" . &&
            ocamlopt -g effects.ml -o effects
        ;;
    ruby)
        command=(ruby "$programs/fibers.rb") roots+='|(lib)?ruby[^;]*\+0x[0-9a-f]+|fiber_entry'
        have ruby
        ;;
    boost)
        command=(./context) roots+='|make_fcontext'
        FIXTURE_CC=g++ compile "$programs/context.cc" -lboost_context -o context
        ;;
    threads)
        command=(./threads)
        compile "$programs/threads.c" -pthread -o threads
        ;;
    luajit)
        command=(luajit "$programs/traces.lua") roots+='|luajit\+0x[0-9a-f]+'
        have luajit
        ;;
    *) return 1 ;;
    esac
}

# Folds the output of `unspool stack`.
fold_stacks() {
    awk 'function flush() { if (stack) print stack, 1; stack = "" }
        /^thread/ { flush() }
        /^ *#/ { name = $3; sub(/\+0x.*/, "", name)
            if (name == "??") { name = $4; gsub(/.*\/|[()]/, "", name) }
            stack = name (stack ? ";" stack : "") }
        /incomplete:/ { stack = "[incomplete];" stack }
        END { flush() }'
}

by_record() {
    "$unspool" record -F 1000 -o "$1" -- "${command[@]}"
}

by_perf() {
    perf record -q -N -e cpu-clock:u -F 1000 --call-graph dwarf,32768 -o perf.data -- "${command[@]}" &&
        "$unspool" report -o "$1" perf.data
}

# while_running COUNT FUNCTION: calls it with the program's pid, up to that often.
while_running() {
    "${command[@]}" >/dev/null &
    local pid=$! i
    sleep 0.3
    for ((i = 0; i < $1; i++)); do
        "$2" $pid || break
        sleep 0.005
    done
    kill -KILL $pid || true
    wait $pid || true
}

print_stacks() {
    "$unspool" stack "$1"
}

print_core() {
    kill -STOP "$1" && gcore -o core "$1" >&2 && kill -CONT "$1" &&
        "$unspool" stack --core "core.$1" && rm "core.$1"
}

by_ptrace() {
    while_running "$stops" print_stacks | fold_stacks >"$1"
}

by_core() {
    while_running $cores print_core | fold_stacks >"$1"
}

share() {
    ROOTS="^($roots)[; ]" awk '{ all += $NF } $0 ~ ENVIRON["ROOTS"] { whole += $NF }
        END { if (all) printf "%.1f%% of %d", int(1000 * whole / all) / 10, all; else printf "-" }' "$1"
}

# Tarantool walks its own sleeping fibers through libunwind. Prints how many C frames it lists.
count_fiber_frames() {
    "$@" tarantool "$programs/sleepers.lua" | grep -c '^\(sleeper\|reader\).*#' || true
}

(($#)) || set -- java pure cgo ocaml ruby boost threads luajit tarantool
echo '| program | record | perf | ptrace | cores |'
echo '|---|---:|---:|---:|---:|'
for program; do
    if [[ $program == tarantool ]] && have tarantool; then
        echo "Tarantool's sleeping fibers: $(count_fiber_frames "$unspool" run --) frames," \
            "and $(count_fiber_frames env) with libunwind"
    elif prepare "$program"; then
        row="| $program |"
        for way in ${WAYS:-record perf ptrace core}; do
            stacks=${KEEP:-$SCRATCH}/$program-$way.folded
            : >"$stacks"
            "by_$way" "$stacks" &>"${stacks%.*}.log" || cat "${stacks%.*}.log" >&2
            row+=" $(share "$stacks") |"
        done
        echo "$row"
    else
        echo "$program is left out: it is not installed, or does not build" >&2
    fi
done

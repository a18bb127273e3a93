#!/bin/bash
# Prints the table in docs/runtimes.md: the share of real runtimes' stacks that are whole. A stack
# counts only if its outermost frame is one of that runtime's true roots. It takes minutes, so it is
# no part of `make check`.
#
# Usage: BUILDDIR=build bash tests/runtimes/shares.sh [PROGRAM...]
# KEEP=DIRECTORY keeps the stacks, as folded lines. WAYS picks the columns.
# shellcheck source=tests/support/script.sh
. "$(dirname "$0")/../support/script.sh"
programs=$SRCDIR/tests/runtimes/programs
unspool=$BUILDDIR/unspool
stops=50 cores=3
export GOCACHE=$SCRATCH/cache GOPATH=$SCRATCH/path GOPROXY=off

# prepare PROGRAM: builds it, and sets `command`, `roots`, and how to sample it.
prepare() {
    is_go='' period=1000000 copy=32768
    # A stripped program's entry point is only an address, and so is the start of Ruby's fibers.
    roots='_start|[^;]*;__libc_start_main|_dl_start_user|ld-linux[^;]*|(__)?clone3?'
    case $1 in
    java)
        command=(java -XX:+PreserveFramePointer -Xmx128m -XX:CompressedClassSpaceSize=16m -cp . Work)
        have javac && javac -d . "$programs/Work.java"
        ;;
    pure | cgo)
        command=("./$1") roots+='|runtime\.(goexit|mstart|rt0_go|clone|mcall|morestack)(\.abi0)?'
        is_go=yes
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
        command=(./threads) period=20000 copy=2048
        compile "$programs/threads.c" -pthread -o threads
        ;;
    luajit)
        command=(luajit "$programs/traces.lua")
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
            if (name == "") name = "[anon]"
            stack = name (stack ? ";" stack : "") }
        /incomplete:/ { stack = "[incomplete];" stack }
        END { flush() }'
}

by_record() {
    "$unspool" record -F 1000 -o "$1" "${@:2}" -- "${command[@]}"
}

by_events() {
    [[ -z $is_go ]] || by_record "$1" --sampler perf
}

by_perf() {
    perf record -q -N -e cpu-clock -c "$period" --call-graph "${2:-dwarf,$copy}" -o perf.data \
        -- "${command[@]}" && "$unspool" report -o "$1" perf.data
}

by_chain() {
    [[ -z $is_go ]] || by_perf "$1" fp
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
    "$@" tarantool "$programs/sleepers.lua" | grep -Ec '^(sleeper|reader)\s#' || true
}

(($#)) || set -- java pure cgo ocaml ruby boost threads luajit tarantool
echo '| program | record | with perf events | perf, dwarf | perf -g | stack | cores |'
echo '|---|---:|---:|---:|---:|---:|---:|'
for program; do
    if [[ $program == tarantool ]] && have tarantool; then
        echo "Tarantool's sleeping fibers: $(count_fiber_frames "$unspool" run --) frames," \
            "and $(count_fiber_frames env) with libunwind"
    elif prepare "$program"; then
        row="| $program |"
        for way in ${WAYS:-record events perf chain ptrace core}; do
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

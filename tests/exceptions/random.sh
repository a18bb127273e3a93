#!/bin/bash
# Random programs must log the same events on our unwinder as on libgcc. SEEDS="1 2 3" gives each
# compiler's setting those programs, in place of one.
# shellcheck source=tests/exceptions/common.sh
. "$(dirname "$0")/common.sh"

# logs LIBRARY FILE COMMAND...
logs() {
    LD_PRELOAD=$1 LD_DEBUG=bindings "${@:3}" >"$2" 2>bound && binds_to "${1##*/}" bound
}

# agrees LIBRARY COMMAND...: its log is as on libgcc, and is added to all.log.
agrees() {
    logs libgcc_s.so.1 theirs.log "${@:2}" && logs "$1" ours.log "${@:2}" &&
        cmp theirs.log ours.log && cat ours.log >>all.log
}

# has_events WORD...: the logs have many of each.
has_events() {
    local event
    for event; do
        check "the logs have '$event'" test "$(grep -c "^$event " all.log)" -ge 20
    done
    rm all.log
}

compile "$here/generate.c" -o generate
compile_cxx -c "$here/random.cc"
llvm=$(gcc -print-file-name=libc++abi.so.1)
setting=0 protection=-fcf-protection sections=-fbasic-block-sections=all
[[ $MACHINE == x86_64 ]] || protection=-mbranch-protection=standard sections=$protection
while read -r compiler flags; do
    setting=$((setting + 1))
    have "$compiler" || { skip_check "$compiler $flags" "it is not installed" && continue; }
    arguments=(600)
    [[ $flags != *non-call* ]] || arguments+=(faults)
    for seed in ${SEEDS:-$setting}; do
        label="$compiler $flags, seed $seed"
        ./generate "$seed" >program.cc
        # shellcheck disable=SC2086
        FIXTURE_CC=$compiler compile_cxx -std=c++17 -w $flags -c program.cc
        compile_cxx -no-pie program.o random.o -o program
        check "$label" agrees "$OURS" ./program "${arguments[@]}"
        [[ $MACHINE != x86_64 ]] ||
            check "$label, on the drop-in" agrees "$DROP_IN_DIR/libunwind.so.8" ./program "${arguments[@]}"
        [[ $compiler == clang++ ]] || continue
        if [[ $llvm == /* ]]; then
            compile -no-pie program.o random.o -pthread "$llvm" -l:libunwind.so.1 -o program
            check "$label, on LLVM's runtime" agrees "$OURS" ./program "${arguments[@]}"
        else
            skip_check "$label, on LLVM's runtime" "libc++abi is not installed"
        fi
    done
done <<END
g++ -O0 -fnon-call-exceptions
g++ -O2 -fnon-call-exceptions
g++ -Os -fno-pie
g++ -O3 -fno-omit-frame-pointer $protection
clang++ -O0
clang++ -O2
clang++ -O1 -fno-omit-frame-pointer $sections
END
has_events passed destroyed terminated escaped returned faulted exited

need_tool rustc
[[ -z ${GUEST_ROOT:-} ]] || skip "rustc builds for the host"
for level in 0 3; do
    rustc -C opt-level=$level "$here/panics.rs"
    check "Rust at level $level" agrees "$OURS" ./panics
done
has_events dropped caught panicked escaped returned
finish

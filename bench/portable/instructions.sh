#!/bin/bash
# instructions.sh BUILD: aarch64 instructions per level of a warm trace, counted by qemu-aarch64.
# Run it under tests/aarch64/emulate.sh.
set -euo pipefail
levels=("$1/bench/unsigned-levels" "$1/.libs/libunspool.so.0")
# libunwind 1.6 stops at a signed return address.
gcc -O2 -mbranch-protection=none "$(dirname "$0")/levels.c" -o "${levels[0]}" -ldl
few=300 many=500 # a thread takes a while to settle whether its memo pays

# instructions UNWINDER STACK TRACES
instructions() {
    QEMU_SINGLESTEP=1 QEMU_LOG=exec,nochain "${levels[@]}" "$@" 2>&1 >/dev/null | grep -c '^Trace'
}

# cost UNWINDER STACK
cost() {
    echo $(($(instructions "$@" $many) - $(instructions "$@" $few)))
}

for stack in repeated random; do
    bare=$(cost none $stack)
    for unwinder in unspool libunwind libgcc; do
        [[ $unwinder != libgcc ]] || few=10 many=20 bare=$(cost none $stack)
        frames=$("${levels[@]}" $unwinder $stack 1)
        tenths=$((10 * ($(cost $unwinder $stack) - bare) / (many - few) / frames))
        echo "$stack, $frames frames, $unwinder: ${tenths%?}.${tenths: -1}"
    done
    few=300 many=500
done

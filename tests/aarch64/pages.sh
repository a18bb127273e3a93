#!/bin/bash
# The tests that map, count and free memory, with larger pages under qemu-user. Its list of mappings
# lacks some at these sizes, so other processes are left to system.sh.
# shellcheck source=tests/aarch64/common.sh
. "$(dirname "$0")/common.sh"
[[ -n ${GUEST_ROOT:-} ]] || skip "it is for emulation; here the other tests have the kernel's pages"

compile -xc - -o page <<<'#include <unistd.h>
    int main(void) { return getpagesize() >> 10; }'
compile_both "$SRCDIR/tests/jit/traces.c" -o jit
compile_both "$SRCDIR/tests/harm/freed.c" -fno-omit-frame-pointer -fno-optimize-sibling-calls -o freed

for kib in 16 64; do
    export QEMU_PAGESIZE=$((kib << 10))
    if ./page || (($? != kib)); then
        skip_check "pages of $kib KiB" "this qemu does not offer them"
        continue
    fi
    for test in image/keep local/modules lines/library aarch64/states; do
        check "$kib KiB: $test" indented "$BUILDDIR/tests/$test"
    done
    check "$kib KiB: generated code" ./jit remote-table reuse
    check "$kib KiB: freed stacks" ./freed
done
finish

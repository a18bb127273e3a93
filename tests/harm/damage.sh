#!/bin/bash
# Stacks and code that are not what they were.
# shellcheck source=tests/harm/fixtures.sh
. "$(dirname "$0")/fixtures.sh"

fixture corrupt.c -fno-omit-frame-pointer -fno-optimize-sibling-calls
check "damaged stacks" ./corrupt
check "damaged stacks, without process_vm_readv" ./corrupt deny
fixture freed.c -fno-omit-frame-pointer -fno-optimize-sibling-calls
check "freed stacks" ./freed
plugins other 520
for frames in omit no-omit; do
    fixture depths.c -f$frames-frame-pointer
    check "a trace at every depth, with -f$frames-frame-pointer" ./depths
done

fixture reuse.c
check "another library at the same address, and flushes" ./reuse
check "the same, with prepared tables" ./reuse prepared
check "the same, without the loader's counts" env UNCOUNTED=1 ./reuse prepared
finish

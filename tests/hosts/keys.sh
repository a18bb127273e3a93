#!/bin/bash
# Text and stacks under protection keys.
# shellcheck source=tests/harm/fixtures.sh
. "$(dirname "$0")/../harm/fixtures.sh"
here=$SRCDIR/tests/hosts
grep -qw ospke /proc/cpuinfo || skip "this machine has no protection keys"

fixture keys.c -Wl,-z,separate-code
for scene in execute-only text generated stack coroutine; do
    check "$scene" ./keys $scene
done
fixture keys.c -Wl,-z,separate-code -fno-asynchronous-unwind-tables -fno-omit-frame-pointer
for scene in execute-only text; do
    check "$scene, without CFI" ./keys $scene
done
finish

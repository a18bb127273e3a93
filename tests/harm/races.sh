#!/bin/bash
# Memory that goes, and forks and tables that come, at the worst moment.
# shellcheck source=tests/harm/fixtures.sh
. "$(dirname "$0")/fixtures.sh"

fixture switched.c
check "stacks that are changed by hand" ./switched
fixture atfork.c -rdynamic
for part in jit dynamic registry; do
    check "a fork during the first use: $part" ./atfork "$part"
done
fixture described.c
check "an FDE that is registered after a guess" ./described registered
check "a return address that is never used up" ./described endless
# On aarch64 those bits are a signature or a tag, and are stripped.
[[ $MACHINE == x86_64 ]] || finish
for frames in -fomit-frame-pointer -fno-omit-frame-pointer; do
    fixture flipped.c "$frames"
    check "high bits in a return address, $frames" ./flipped
done
finish

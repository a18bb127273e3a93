#!/bin/bash
# Roots, bad calls and bare signal restorers: see edges.c.
# shellcheck source=tests/support/script.sh
. "$(dirname "$0")/../support/script.sh"
need_tool gcc

for flag in -fomit-frame-pointer -fno-omit-frame-pointer; do
    compile_both "$SRCDIR/tests/exact/edges.c" $flag -o edges
    for case in null unmapped heap data epilogue restorers adjoining-restorer thread \
        coroutine constructor exit abort; do
        check "$case $flag" ./edges $case
    done
done
finish

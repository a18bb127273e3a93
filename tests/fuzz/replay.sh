#!/bin/bash
# Runs every fuzz target on its seeds, and on each input that once broke it.
# shellcheck source=tests/support/script.sh
. "${SRCDIR:-$(dirname "$0")/../..}/tests/support/script.sh"
shopt -s nullglob

for source in "$SRCDIR"/tests/fuzz/*.c; do
    name=$(basename "$source" .c)
    target=$BUILDDIR/tests/fuzz/$name
    seeds=$SRCDIR/tests/fuzz/seeds/$name.sh
    mkdir "$name"
    if [[ -e $seeds ]] && ! (cd "$name" && SRCDIR=$SRCDIR BUILDDIR=$BUILDDIR bash "$seeds"); then
        skip_check "$name" "some seeds could not be made"
    fi
    check "$name: seeds" "$target" "$name"/*
    for finding in "$SRCDIR/tests/fuzz/findings/$name"/*; do
        check "$name: ${finding##*/}" "$target" "$finding"
    done
done
finish

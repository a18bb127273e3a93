#!/bin/bash
# Runs every fuzz target on its seeds, and on each input that once broke it.
# shellcheck source=tests/support/script.sh
. "${SRCDIR:-$(dirname "$0")/../..}/tests/support/script.sh"
need_tool gcc cc as objcopy objdump
shopt -s nullglob

# make_seeds FOLDER SCRIPT
make_seeds() {
    (cd "$1" && SRCDIR=$SRCDIR BUILDDIR=$BUILDDIR bash "$2") && [[ $(ls "$1") ]]
}

for source in "$SRCDIR"/tests/fuzz/*.c; do
    name=$(basename "$source" .c)
    target=$BUILDDIR/tests/fuzz/$name
    seeds=$SRCDIR/tests/fuzz/seeds/$name.sh
    mkdir "$name"
    [[ ! -e $seeds ]] || check "$name: its seeds are made" make_seeds "$name" "$seeds"
    check "$name: seeds" "$target" "$name"/*
    for finding in "$SRCDIR/tests/fuzz/findings/$name"/*; do
        check "$name: ${finding##*/}" "$target" "$finding"
    done
done
finish

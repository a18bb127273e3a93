#!/bin/bash
# Stacks like those of Java, OCaml, Ruby and Tarantool are whole, inside and outside: see frames.c.
# shellcheck source=tests/support/script.sh
. "$(dirname "$0")/../support/script.sh"
here=$SRCDIR/tests/runtimes
need_tool gcc

compile_both "$here/frames.c" -Wl,-z,now -o frames
for case in pushed-return "small-stacks "{0123,3210,2031,1302,5948372610} \
    "hidden-return "{code,data} system-stack fiber "cold-part "{return,tail-call,abort} \
    {,no-}new-thread; do
    read -ra words <<<"$case"
    check "$case" ./frames "${words[@]}"
done

# The prologue lies in the first pages of the text, and lld's text does not start at a page.
compile -c "$here/frames.c" -fno-asynchronous-unwind-tables -fno-reorder-blocks-and-partition
for linker in bfd lld; do
    if have ld.$linker; then
        compile_both frames.o -fuse-ld=$linker -o bare
        check "no-return, $linker" ./bare no-return
    else
        skip_check $linker "it is not installed"
    fi
done
finish

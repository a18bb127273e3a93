#!/bin/bash
# No trace invents a caller while the stack is being switched: see switches.c.
# shellcheck source=tests/support/script.sh
. "$(dirname "$0")/../support/script.sh"
here=$SRCDIR/tests/exact
need_tool gcc g++

for flag in -fomit-frame-pointer -fno-omit-frame-pointer; do
    FIXTURE_CC=g++ compile -c "$here/thrower.cc" $flag -fno-reorder-blocks-and-partition
    compile_native "$here/switches.c" thrower.o $flag -Wl,-z,now -lstdc++ -o switches
    for case in swapcontext {return,pop,load}{,-bare} throw; do
        check "$case $flag" ./switches "$case"
    done
done
finish

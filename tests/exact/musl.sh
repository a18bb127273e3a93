#!/bin/bash
# Debian's musl has neither CFI nor frame pointers, so every frame in it is a guess.
# shellcheck source=tests/support/script.sh
. "$(dirname "$0")/../support/script.sh"
here=$SRCDIR/tests/exact
need_tool musl-gcc
export FIXTURE_CC=musl-gcc

compile -O0 -fPIC -fvisibility=hidden -I"$SRCDIR/src" -I"$BUILDDIR" -r -nostdlib \
    "$SRCDIR"/src/{common,elf,dwarf,image,lines,jit,walk,{x86_64,aarch64}{,/guess},local,ids,remote,api,compat{,/client}}/*.[cS] -o unwinder.o
compile -c "$here"/{oracle,compiled,libraries,edges}.c

for linkage in -pie -static; do
    compile $linkage oracle.o compiled.o unwinder.o -o compiled
    check "$linkage: calls, the PLT and the vDSO" ./compiled calls noreturn plt vdso crt
    compile $linkage edges.o unwinder.o -o edges
    for case in null restorers thread constructor exit abort; do
        check "$linkage: $case" ./edges $case
    done
done
compile oracle.o libraries.o unwinder.o -o libraries
check "strings, floats, conversions and callbacks" ./libraries
finish

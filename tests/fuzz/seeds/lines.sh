#!/bin/bash
# Small programs with their code at 0x1000, and the other files that go with them.
set -eu
cp "$SRCDIR"/tests/lines/{sample.c,other.c,sample.h} .

# build NAME COMPILER FLAG...
build() {
    "$2" -O2 -g -fno-asynchronous-unwind-tables -fdebug-prefix-map="$PWD"=. "${@:3}" -c sample.c other.c
    gcc -O2 -g -nostdlib -static -Wl,-e,main,-n,-Ttext=0x1000,--build-id=none,--no-warn-rwx-segments \
        sample.o other.o -o "$1"
    objcopy --only-keep-debug --remove-section=.comment "$1"
}
build version-2 gcc -gdwarf-2
build version-5 gcc -gdwarf-5 -ffunction-sections
objcopy --compress-debug-sections=zlib version-5 zlib
objcopy --compress-debug-sections=zstd version-5 zstd 2>/dev/null || true
build lto gcc -flto -gdwarf64

build split gcc -gdwarf-4 -gsplit-dwarf
sed 's/sample\.dwo/part\x00\x00\x00\x00\x00\x00/' split | cat - sample.dwo >dwo
if command -v clang llvm-dwp | grep -c . | grep -qx 2; then
    build split clang -gdwarf-5 -gsplit-dwarf -ffunction-sections
    llvm-dwp sample.dwo other.dwo -o - | cat split - >dwp
fi
if command -v dwz >/dev/null; then
    cp version-5 one
    cp version-5 two
    dwz -m part -M part one two
    cat one part >dwz
fi
rm -f ./*.[cho] ./*.dwo split one two part

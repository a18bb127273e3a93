#!/bin/bash
# Finding an image's FDEs and ELF addresses, however it was linked, against readelf.
# shellcheck disable=SC2317 # check calls the functions
. "${SRCDIR:-$(dirname "$0")/../..}/tests/support/script.sh"
. "$SRCDIR/tests/image/compare.sh"

check "libc" fdes_match "$LIBC" file "$LIBC"
check "libc from memory" fdes_match "$LIBC" loaded libc.so.6

# offsets_match FILE: the first and last byte of each section that is loaded.
offsets_match() {
    readelf -SW "$1" | sed 's/.*\]//' | awk "$AWK_HEX"'
        $2 != "NOBITS" && $7 ~ /A/ && hex($5) {
            printf "%s\n%x\n", $4, hex($4) + hex($5) - 1 >"questions"
            printf "%s\n%016x\n", $3, hex($3) + hex($5) - 1
        }' >truth
    "$QUERY" offsets file "$1" <questions >answers && same_lines truth answers
}

compile -fPIC -c "$SAMPLE" -o library.o
compile -fPIE -DPROGRAM -c "$SAMPLE" -o program.o
for linker in bfd gold lld mold; do
    can_link $linker $linker || continue
    compile -shared library.o -fuse-ld=$linker -o indexed.so
    compile -shared library.o -fuse-ld=$linker -Wl,--no-eh-frame-hdr -o plain.so
    cp indexed.so tableless.so
    header=$(readelf -lW indexed.so | awk '$1 == "GNU_EH_FRAME" { print $2 }')
    printf '\xff\xff' | dd of=tableless.so bs=1 seek=$((header + 2)) conv=notrunc status=none
    for kind in indexed tableless plain; do
        for how in file loaded; do
            check "$linker, $kind, $how" fdes_match $kind.so $how ./$kind.so
        done
    done
    compile -shared library.o -fuse-ld=$linker -Wl,--section-start=apart=0x800000 -o apart.so
    check "$linker, code on both sides of the header" fdes_match apart.so file apart.so
    compile program.o -no-pie -fuse-ld=$linker -o program
    check "$linker, a library's offsets" offsets_match indexed.so
    check "$linker, a program's offsets" offsets_match program
done

compile program.o -static -o static
check "static" fdes_match static bytes static
check "static, offsets" offsets_match static
cp static bare
drop_sections bare
check "static, no section headers" fdes_match static file bare

printf '.section .rodata\n.balign 8\n.incbin "static"\n' >cargo.s
compile -shared cargo.s library.o -Wa,--noexecstack -Wl,--no-eh-frame-hdr -o carrier.so
check "a larger program as data" fdes_match carrier.so loaded ./carrier.so

compile -shared -fPIC -g -fno-asynchronous-unwind-tables "$SAMPLE" -o debug.so
readelf -SW debug.so >sections
check_match "the fixture has .debug_frame" '\.debug_frame' sections
check ".debug_frame" fdes_match debug.so file debug.so
objcopy --only-keep-debug debug.so split.debug
objcopy --strip-all --add-gnu-debuglink=split.debug debug.so split.so
check ".debug_frame in a debug file" fdes_match debug.so file split.so
finish

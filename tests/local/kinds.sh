#!/bin/bash
# However a program or library was linked, its traces and names are right.
. "${SRCDIR:-$(dirname "$0")/../..}/tests/support/script.sh"
. "$SRCDIR/tests/local/build.sh"

compile -fPIE -c "$HERE/host.c"
compile -fPIE -c "$HERE/host.c" -DSTATIC -o static.o
compile -fPIE -c "$HERE/host.c" -DSTATIC "${DEBUG_FRAME[@]}" -o debug.o
library -o plain.so
library -Wl,--no-eh-frame-hdr -o unindexed.so
library "${DEBUG_FRAME[@]}" -o debug.so
cp plain.so tableless.so
drop_table tableless.so
objcopy --only-keep-debug debug.so split.debug
objcopy --strip-all --add-gnu-debuglink=split.debug debug.so split.so
strip plain.so -o stripped.so
library -Wl,-Ttext-segment=0x20000000 -o fixed.so
echo '__attribute__((section(".spare"), aligned(8))) char spare[1024] = {1};' >spare.c
library spare.c -o patched.so
move_phdrs patched.so
mkdir empty

compile_both host.o -Wl,-z,now -ldl -o pie
check "PIE" ./pie trace
for kind in plain unindexed tableless debug split fixed patched; do
    check "$kind library" ./pie open=./$kind.so measure-stack trace
done
check "stripped library" ./pie open=./stripped.so static-name=- trace
check "dlmopen" ./pie open-apart=./plain.so trace open-apart=./debug.so trace
check "remapped text" ./pie open=./plain.so remap trace
check "remapped text, .debug_frame" ./pie open=./debug.so remap trace
interpreter=${GUEST_ROOT:-}$(readelf -lW pie | sed -n 's/.*interpreter: \(.*\)]/\1/p')
check "started through the loader" "$interpreter" ./pie open=./plain.so trace

# kind LABEL LINK-ARGUMENT...
kind() {
    compile_both "${@:2}" -ldl -o program
    check "$1" ./program trace
}
kind "not PIE" host.o -no-pie
kind ".debug_frame only" debug.o
check ".debug_frame only, through the loader" "$interpreter" ./program trace
kind "no .eh_frame_hdr" host.o -Wl,--no-eh-frame-hdr
check "no .eh_frame_hdr and no file" ./program open=./unindexed.so chroot=empty program-unnamed \
    static-name=- trace
check "no .eh_frame_hdr and no memory" ./program open=./unindexed.so forbid=memory trace
for linker in gold lld mold; do
    if have ld.$linker; then
        kind "$linker" host.o -fuse-ld=$linker
        kind "$linker, no .eh_frame_hdr" host.o -fuse-ld=$linker -Wl,--no-eh-frame-hdr
        check "$linker, nor a file" ./program chroot=empty program-unnamed trace
    else
        skip_check $linker "ld.$linker is not installed"
    fi
done
if have ld.lld; then
    compile_both host.o -fuse-ld=lld -Wl,--section-start=apart=0x800000 -ldl -o program
    check "lld, code on both sides of .eh_frame_hdr" ./program trace
fi
cp pie program
drop_table program
check "no table in .eh_frame_hdr" ./program trace

need_archives
compile static.o -static "${ARCHIVES[@]}" -o static
check "-static" ./static measure-stack trace
check "-static, remapped text" ./static remap trace
check "-static, no /proc and no file" ./static chroot=empty program-unnamed measure-stack trace
check "-static, no /proc" ./static chroot=. trace
check "-static, no memory" ./static forbid=memory measure-stack trace allow=memory flush trace
check "-static, no descriptor" ./static forbid=files program-unnamed trace
compile static.o -static-pie "${ARCHIVES[@]}" -o static-pie
check "-static-pie" ./static-pie trace
compile debug.o -static "${ARCHIVES[@]}" -o static-debug
check "-static, .debug_frame only" ./static-debug trace
finish

#!/bin/bash
# C libraries that have no _dl_find_object: glibc before 2.35, and musl.
. "${SRCDIR:-$(dirname "$0")/../..}/tests/support/script.sh"
. "$SRCDIR/tests/local/build.sh"
need_archives
mkdir empty

library -o plain.so
library -O0 -DSPELLING=library_other -o other.so
library "${DEBUG_FRAME[@]}" -o debug.so
library -Wl,-Ttext-segment=0x20000000 -o fixed.so
cp plain.so churned.so

# Our loader.o takes the place of the archives'.
compile -O0 -fPIC -I"$SRCDIR/src" -DUNSPOOL_NO_FIND_OBJECT -c "$SRCDIR/src/local/loader.c"
check_equal "the fixture does without _dl_find_object" 0 "$(grep -c _dl_find_object loader.o)"
compile -fPIE -c "$HERE/host.c"
compile host.o loader.o "${ARCHIVES[@]}" -Wl,-z,now -ldl -o old
check "program" ./old trace
for kind in plain debug fixed; do
    check "$kind library" ./old open=./$kind.so measure-stack trace
done
check "no /proc" ./old open=./plain.so chroot=empty program-unnamed static-name=- trace
check "another library at the address" ./old open=./plain.so trace close \
    open=./other.so static-name=library_other trace
if [[ $(printf '%s\n' "$(getconf GNU_LIBC_VERSION)" "glibc 2.35" | sort -V | sed -n 1p) == *2.35 ]]; then
    check "dlmopen" ./old open-apart=./plain.so trace
else
    skip_check "dlmopen" "this glibc does not list its namespaces"
fi
# Reopening ours moves it to the end of the loader's list, behind the links that are being freed.
rounds=()
for _ in {1..100}; do rounds+=("open=./plain.so" trace close); done
check "while other threads unload" ./old churn=./churned.so churn=./other.so flush "${rounds[@]}"

compile -shared -fPIC "$HERE/early.c" -o libearly.so
compile host.o loader.o -Wl,--no-as-needed ./libearly.so "${ARCHIVES[@]}" -ldl -o early
check "before our constructor" ./early trace

have musl-gcc || skip "musl-gcc is not installed (musl-tools)"
export FIXTURE_CC=musl-gcc
compile -O0 -Werror -fPIC -fvisibility=hidden -I"$SRCDIR/src" -I"$BUILDDIR" -r -nostdlib \
    "$SRCDIR"/src/{common,elf,dwarf,image,lines,jit,walk,{x86_64,aarch64}{,/guess},local,ids,remote,api,compat{,/client}}/*.[cS] -o unwinder.o
compile -shared unwinder.o -o libunwinder.so
compile "$HERE/host.c" ./libunwinder.so -o musl
compile "$HERE/host.c" -DSTATIC -static unwinder.o -o musl-static
library -o plain.so
library "${DEBUG_FRAME[@]}" -o debug.so
library -Wl,--no-eh-frame-hdr -o unindexed.so
# musl's own code has no .eh_frame, so a walk need not get past the frame that calls main.
check "musl" ./musl trace
for kind in plain debug unindexed; do
    check "musl, $kind library" ./musl open=./$kind.so trace
done
check "musl, no /proc" ./musl open=./plain.so chroot=empty program-unnamed static-name=- trace
compile -shared -DFRAME=264 "$SRCDIR/tests/harm/plugin.S" -o plugin.so
compile -I"$SRCDIR/src" "$HERE/warm.c" unwinder.o -o musl-warm
check "musl, no system call when warm" ./musl-warm quiet
check "musl, static" ./musl-static trace
check "musl, static, no /proc" ./musl-static chroot=empty program-unnamed trace
finish

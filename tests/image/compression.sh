#!/bin/bash
# Compressed sections and MiniDebugInfo, in builds with and without zlib and liblzma.
. "${SRCDIR:-$(dirname "$0")/../..}/tests/support/script.sh"
. "$SRCDIR/tests/image/compare.sh"
need_tool xz

# build_query NAME FLAG...: our decompressors.c takes the place of the archive's.
build_query() {
    compile -O0 -Werror -I"$SRCDIR/src" query.o "$SRCDIR/src/image/decompressors.c" \
        "$BUILDDIR/.libs/libengine.a" "${@:2}" -pthread -ldl -o "$1"
    QUERY=./$1
}
compile -O0 -I"$SRCDIR/src" -c "$SRCDIR/tests/image/query.c"

# Enough functions for compression to pay, or objcopy leaves the section alone.
for i in {1..40}; do echo "int filler$i(void) { return $i; }"; done >filler.c
compile -shared -fPIC -g -fno-asynchronous-unwind-tables "$SAMPLE" filler.c -o full.so
objcopy --compress-debug-sections=zlib-gabi full.so gabi.so
objcopy --compress-debug-sections=zlib-gnu full.so gnu.so
objcopy --only-keep-debug --compress-debug-sections=zlib full.so split.debug
objcopy --strip-all --add-gnu-debuglink=split.debug full.so split.so
objcopy --only-keep-debug full.so mini
strip --strip-debug mini
xz mini
objcopy --strip-all --add-section .gnu_debugdata=mini.xz full.so mini.so
head -c -40 mini.xz >cut.xz
objcopy --strip-all --add-section .gnu_debugdata=cut.xz full.so cut.so
cp gabi.so damaged.so
offset=$(readelf -SW gabi.so | sed 's/.*\]//' | awk '$1 == ".debug_frame" { print $4 }')
printf 'damage' | dd of=damaged.so bs=1 seek=$((0x$offset + 40)) conv=notrunc status=none

fde_in() {
    address_of full.so before | "$QUERY" fdes file "$1"
}

build_query without
check_equal "without zlib there is no FDE" "- -" "$(fde_in gabi.so) $(fde_in gnu.so)"
check_equal "without liblzma there is no name" - "$(name_at full.so private_function 0 file mini.so)"
check_equal "and .dynsym still serves" before "$(name_at full.so before 0 file mini.so)"

printf '#include <%s.h>\n' zlib lzma | compile -E - >/dev/null ||
    skip "zlib's or liblzma's header is not installed (zlib1g-dev, liblzma-dev)"
build_query with -DUNSPOOL_WITH_ZLIB -DUNSPOOL_WITH_LZMA -lz -llzma
for kind in gabi gnu split; do
    check "$kind .debug_frame" fdes_match full.so file $kind.so
done
check_equal "a damaged section is left out" - "$(fde_in damaged.so)"
check_equal "MiniDebugInfo" private_function "$(name_at full.so private_function 0 file mini.so)"
check_equal "MiniDebugInfo, cut off" - "$(name_at full.so private_function 0 file cut.so)"

# bindings KIND FILE: how many of zlib's own calls the loader binds in that run.
bindings() {
    LD_DEBUG=bindings "$QUERY" "$1" file "$2" </dev/null 2>&1 | grep -c 'binding file .*/libz.so.1 .* to'
}
check_equal "inflating binds nothing lazily" "$(bindings fdes full.so)" "$(bindings fdes gabi.so)"

# The program itself calls malloc the same number of times for any image.
cat >count.c <<'END'
#include <stdio.h>
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t);
static int calls;
void *malloc(size_t size) { calls++; return __libc_malloc(size); }
void *calloc(size_t count, size_t size) { calls++; return __libc_calloc(count, size); }
__attribute__((destructor)) static void report(void) { printf("%d calls\n", calls); }
END
compile -shared -fPIC count.c -o count.so
mallocs() {
    LD_PRELOAD=./count.so "$QUERY" "$1" file "$2" </dev/null
}
check_equal "zlib does not call malloc" "$(mallocs fdes full.so)" "$(mallocs fdes gabi.so)"
check_equal "liblzma does not call malloc" "$(mallocs names full.so)" "$(mallocs names mini.so)"
finish

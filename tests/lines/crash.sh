#!/bin/bash
# unspool_print in a crash handler, on a signal stack of 32 KiB.
# shellcheck source=tests/lines/common.sh
. "$(dirname "$0")/common.sh"
is_built shared || skip 'shared libraries are not built'

at() {
    echo "at $HERE/crash.c:$(line_of crash.c "$1")"
}

# crash LABEL PROGRAM ARGUMENT...: leaves the report in `out`, and without addresses in `plain`.
crash() {
    check "$1: no heap, descriptor or errno is used, and little stack" bash -c '"$@" >out' - "${@:2}"
    sed -E 's/ +0x[0-9a-f]{16}//; s/ \([^ ]*\)$//' out >plain
}

# is_whole LABEL
is_whole() {
    check_equal "$1: the frames" "#0 store $(at STORE) [inlined]
#0 fall $(at FALL)
#1 main $(at MAIN)" "$(head -n 3 plain)"
    check_equal "$1: the end" 'end: reached the root' "$(tail -n 1 plain)"
}

compile -g -fPIE -c "$HERE/crash.c"
compile_native crash.o -Wl,-z,now -ldl -o pie
compile_native crash.o -Wl,-z,now -ldl -no-pie -o fixed
for program in pie fixed; do
    crash $program ./$program
    is_whole $program
    address=$(sed -nE "s|^#1 .* \\($PWD/$program\\+(0x[0-9a-f]+)\\)\$|\\1|p" out)
    check_match "$program: another tool finds the line at the ELF address" \
        "/crash.c:$(line_of crash.c MAIN):" <(llvm-symbolizer --obj=$program "${address:-0}")
done
if is_built static; then
    # shellcheck disable=SC2046
    compile -g -DSTATIC "$HERE/crash.c" -static -Wl,--fatal-warnings "$NATIVE_DIR/libunspool.a" \
        $(sed -n 's/^Libs.private://p' "$BUILDDIR/unspool.pc") -o static
    crash static ./static
    is_whole static
fi
for scene in heap threads; do
    crash $scene ./pie $scene
    is_whole $scene
done

crash 'no memory' ./pie memory
check_equal 'no memory: names remain' '#0 fall #1 main' "$(head -n 2 plain | xargs)"
crash 'no descriptor' ./pie descriptors
check_match 'no descriptor: modules remain' '^#1 .*/pie\+0x' out

crash recursion ./pie recursion
check_match 'recursion is folded' '^     \.\.\. #4 to #1001 repeat #2 to #3, 499 times$' plain
check_match 'and the stack goes on' '^#1002 main ' plain
ulimit -S -s 4096
crash overflow ./pie overflow
check_match 'an overflow is walked to its root' '^#[0-9]{6} _start' plain
check 'in a few lines' test "$(wc -l <plain)" -lt 15
crash wandering ./pie wander
check_match 'what cannot be folded is cut' '^     \.\.\. #200 to #[0-9]+ are left out$' plain
check_match 'but for the outer frames' '^#1002 main ' plain

compile -g -shared -fPIC "$HERE/other.c" -o plugin.so
for damage in none name zeros letters; do
    label="a library from dlopen, with damage to its record: $damage"
    crash "$label" ./pie library ./plugin.so $damage
    check_match "$label: its frame" "^#0 .* other at $HERE/other.c:[0-9]+ \\($PWD/plugin.so\\+.*\\)\$" out
    crash "$label, as data" ./pie library ./plugin.so $damage data
    check_match "$label: the data" '^other (crash_in_library )?main .*_start\? reached the root$' out
done
crash 'a wild call with a ruined heap' ./pie wild
check_match 'its caller is found' '^#1 main at ' plain

check 'from the caller' bash -c './pie here >out'
check_match 'it starts there' "^#0 .* main $(at HERE) " out
check "write's error is returned" ./pie closed

objcopy --redefine-sym fall=$'fa\e[2J\nll' pie hostile
crash 'odd names' ./hostile
check_match 'they stay text' '^#0 fa\\x1b\[2J\\x0all at ' plain

objcopy --compress-debug-sections=zlib pie packed
if ! grep -q -e -lz "$BUILDDIR/unspool.pc"; then
    crash 'zlib is not loaded' ./packed
    check_match 'the report says so' '^note: .*needs zlib' plain
fi
crash zlib ./packed decompressors
is_whole zlib
if objcopy --compress-debug-sections=zstd pie packed 2>/dev/null; then
    crash zstd ./packed decompressors
    is_whole zstd
else
    skip_check zstd 'objcopy cannot write such sections'
fi
compile -g -gsplit-dwarf -fPIE -c "$HERE/crash.c"
objcopy --compress-debug-sections=zlib crash.dwo
compile_native crash.o -Wl,-z,now -ldl -o halves
crash 'a compressed .dwo file' ./halves decompressors
is_whole 'a compressed .dwo file'
crash 'zlib comes after a lookup' ./halves late-decompressors
is_whole 'zlib comes after a lookup'
mkdir parts
objcopy --decompress-debug-sections crash.dwo parts/crash.dwo
rm crash.dwo
crash 'the path comes after a lookup' ./halves late-path
is_whole 'the path comes after a lookup'
objcopy --only-keep-debug halves doomed.debug
objcopy --strip-debug --add-gnu-debuglink=doomed.debug halves
crash 'the debug file goes after a lookup' ./halves late-removal
check_match 'the lines that were read remain' "^#0 fall $(at STORE)\$" plain
finish

#!/bin/bash
# Debug information in other files, compressed, missing and damaged; and the lookup command itself.
# shellcheck source=tests/lines/common.sh
. "$(dirname "$0")/common.sh"

sample whole -Wl,--build-id
mark=$(nm -n whole | awk '$3 == "outer" { due = 1 } due && $3 ~ /^mark/ { sub(/^0+/, "", $1); print $1; due = 0 }')
innermost="innermost at $HERE/sample.h:$(line_of sample.h INNERMOST):5 [inlined]"
chain="0x$mark $innermost
0x$mark middle at $HERE/sample.h:$(line_of sample.h MIDDLE):9 [inlined]
0x$mark outer at $HERE/sample.c:$(line_of sample.c OUTER):5"

# answers LABEL EXPECTED ARGUMENT...: warnings count too.
answers() {
    check_equal "$1" "$2" "$("$UNSPOOL" lookup "${@:3}" "$mark" 2>&1)"
}

# warns LABEL WARNING-PATTERN OUTPUT-PATTERN FILE
warns() {
    "$UNSPOOL" lookup "$4" "$mark" >out 2>err
    check_match "$1: the warning" "^unspool: warning: .*$2" err
    check_match "$1: what remains" "$3" out
}

# ---- The command ----

answers 'the lines are those of the source' "$chain" whole
check_equal 'JSON' "0x$mark innermost $(line_of sample.h INNERMOST) 5 3 | 0x1 []" \
    "$(printf '0x%s\n\n 1' "$mark" | "$UNSPOOL" lookup --json whole | python3 -c '
import json, sys
one, two = map(json.loads, sys.stdin)
first = one["frames"][0]
assert list(first) == ["name", "file", "line", "column"]
print(one["address"], first["name"], first["line"], first["column"], len(one["frames"]), "|",
      two["address"], two["frames"])')"

coproc asked { "$UNSPOOL" lookup whole; }
echo "$mark" >&"${asked[1]}"
read -r -t 60 answer <&"${asked[0]}" || answer=nothing
check_equal 'it answers before the input ends' "0x$mark $innermost" "$answer"
input=${asked[1]}
exec {input}>&-
wait

status() {
    "$@" >out 2>err && echo 0 || echo $?
}
check_equal 'a bad word in the input keeps its line' '1 3' \
    "$(printf '1 main %0100d\n' 1 | status "$UNSPOOL" lookup --json whole) $(wc -l <out)"
check_equal 'a bad operand' 2 "$(status "$UNSPOOL" lookup whole -- -1)"
check_equal 'an address too large' 2 "$(status "$UNSPOOL" lookup whole 10000000000000000)"
check_equal 'no file' 2 "$(status "$UNSPOOL" lookup)"
check_equal 'a missing file' 1 "$(status "$UNSPOOL" lookup absent 1)"
check_equal 'a file that is no ELF' 1 "$(status "$UNSPOOL" lookup "$HERE/sample.c" 1)"
check_match 'says so' 'not an ELF file' err
sed 's/innermost/in\x1b"\\\nost/' whole >hostile
check_match 'names stay text' '^0x[0-9a-f]+ in\\x1b"\\\\x0aost' <("$UNSPOOL" lookup hostile "$mark")
# Long names are checked a word at a time.
for byte in 1f 7f 80 9f a0 ff; do
    LC_ALL=C sed "s/innermost/inn\\x${byte}rmost/" whole >hostile
    check_match "byte $byte is escaped" " inn\\\\x${byte}rmost " <("$UNSPOOL" lookup hostile "$mark")
done

# ---- Debug files ----

objcopy --only-keep-debug whole whole.debug
objcopy --strip-debug whole bare
objcopy --strip-all --add-gnu-debuglink=whole.debug whole linked
id=$(readelf -n whole | awk '/Build ID/ { print $3 }')
mkdir -p "tree/.build-id/${id:0:2}" "cache/$id" flat alone
cp whole.debug "tree/.build-id/${id:0:2}/${id:2}.debug"
cp whole.debug "cache/$id/debuginfo"
cp whole.debug flat
cp linked alone
warns 'no debug information' 'no debug information' "^0x$mark outer\$" bare
answers 'the debug file itself' "$chain" whole.debug
if have eu-strip; then
    eu-strip whole -o by-elfutils -f by-elfutils.debug
    answers "one of eu-strip's" "$chain" by-elfutils.debug
fi
answers 'by .gnu_debuglink' "$chain" linked
answers 'by build-id in a later directory' "$chain" --debug-dir alone --debug-dir tree bare
answers "in debuginfod's cache" "$chain" --debug-dir cache bare
answers 'by name in a directory' "$chain" --debug-dir flat alone/linked

# ---- Compression ----

for kind in zlib zlib-gnu zstd; do
    if objcopy --compress-debug-sections=$kind whole $kind 2>/dev/null; then
        answers "$kind sections" "$chain" $kind
    else
        skip_check "$kind sections" 'objcopy cannot write them'
    fi
done
mkdir lacking
# The command itself is linked with zlib, so this one lacks only a call that the library needs.
LC_ALL=C sed 's/inflateCopy/inflateGone/' "$(gcc -print-file-name=libz.so.1)" >lacking/libz.so.1
LD_LIBRARY_PATH=lacking warns 'without zlib' 'needs zlib' "^0x$mark outer\$" zlib
if have xz; then
    objcopy --strip-debug whole.debug mini
    xz mini
    objcopy --strip-all --add-section .gnu_debugdata=mini.xz whole fedora
    warns MiniDebugInfo 'no debug information' "^0x$mark outer\$" fedora
    echo 'int nothing;' | compile -shared -xc - -o lacking/liblzma.so.5
    LD_LIBRARY_PATH=lacking warns 'without liblzma' 'need liblzma' "^0x$mark \\?\\?\$" fedora
else
    skip_check MiniDebugInfo 'xz is not installed'
fi

# ---- dwz ----

if have dwz; then
    mkdir -p pair/.dwz links
    for flag in '' --dwarf-5; do
        cp whole pair/one
        cp whole pair/two
        dwz $flag -r -m pair/.dwz/common pair/one pair/two
        check "dwz $flag" agrees pair/one --like whole
        [[ $flag ]] || ! have eu-addr2line || check 'dwz, against eu-addr2line' agrees pair/one --elfutils
    done
    ln -s ../pair/one links/one
    answers 'dwz, through a link' "$chain" links/one
    cp whole pair/one
    cp whole pair/two
    dwz -m pair/.dwz/common -M /usr/lib/debug/.dwz/common pair/one pair/two
    answers 'dwz, unpacked elsewhere' "$chain" --debug-dir pair pair/one
    warns "dwz's file is missing" 'dwz file\) is missing' "sample.h:$(line_of sample.h MIDDLE):" pair/one
else
    skip_check dwz 'it is not installed'
fi

# ---- Split DWARF: the code is that of the plain build, which is the truth ----

# split COMPILER VERSION PACKER
split() {
    local name=$1-$2 flags=("-gdwarf-$2" -ffunction-sections -Wno-unused-command-line-argument)
    FIXTURE_CC=$1 sample "$name-plain" "${flags[@]}"
    FIXTURE_CC=$1 sample "$name" "${flags[@]}" -gsplit-dwarf
    check "$1, DWARF $2: .dwo files" agrees "$name" --like "$name-plain"
    if have "$3"; then
        "$3" "$name"-{sample,other}.dwo -o "$name.dwp"
        rm "$name"-*.dwo
        check "$1, DWARF $2: a package by $3" agrees "$name" --like "$name-plain"
    else
        skip_check "$1, DWARF $2: a package" "$3 is not installed"
    fi
}
split gcc 4 dwp
if have clang; then
    split clang 4 llvm-dwp
    split clang 5 llvm-dwp
else
    skip_check clang 'it is not installed'
fi
sample halves -gsplit-dwarf -fdebug-types-section
check 'gcc, DWARF 5: .dwo files with type units' agrees halves --like whole
mkdir moved
mv halves halves-*.dwo moved
answers '.dwo files beside the program' "$chain" moved/halves
mv moved/halves-{other,sample}.dwo
warns 'a .dwo file of another unit' 'is missing' "^0x$mark outer at .*sample.h:" moved/halves

# ---- A file that changes between two units ----

# change LABEL EXPECTED-PATTERN COMMAND...: runs the command after the first answer.
change() {
    rm -rf changing
    mkdir changing
    cp padded padded.debug changing
    coproc asked { "$UNSPOOL" lookup --debug-dir elsewhere changing/padded 2>&1; }
    echo "$padded_main" >&"${asked[1]}"
    read -r -t 60 _ <&"${asked[0]}"
    "${@:3}"
    address_of padded other >&"${asked[1]}"
    read -r -t 60 answer <&"${asked[0]}"
    input=${asked[1]}
    exec {input}>&-
    wait
    check_match "$1" "$2" <(echo "$answer")
}
# The second unit lies in a block that the first did not need.
for i in {1..4000}; do echo "int padding$i;"; done >padding.c
compile -g whole-sample.o padding.c whole-other.o -o padded
objcopy --only-keep-debug padded padded.debug
objcopy --strip-debug --add-gnu-debuglink=padded.debug padded
padded_main=$(address_of padded main)
mkdir elsewhere
change 'a debug file that is truncated' '^0x[0-9a-f]+ other$' truncate -s 100 changing/padded.debug
change 'a debug file that has moved is found again' 'other at ' mv changing/padded.debug elsewhere

# ---- Damage ----

# damage SECTION OFFSET: makes `damaged`.
damage() {
    local start
    start=$(readelf -SW whole | sed 's/.*\]//' | awk -v name="$1" '$1 == name { print $4 }')
    cp whole damaged
    printf '\376\377\377\177' | dd of=damaged bs=1 seek=$((0x$start + $2)) conv=notrunc status=none
}
damage .debug_info 0
warns "a unit's length" damaged "^0x$mark outer\$" damaged
check_equal 'the next unit is sound' "$("$UNSPOOL" lookup whole "$(address_of whole other)")" \
    "$("$UNSPOOL" lookup damaged "$(address_of whole other)" 2>&1)"
damage .debug_line 4
warns "a line program's version" damaged "^0x$mark innermost \\[inlined" damaged
damage .debug_aranges 0
answers 'damaged aranges cost nothing' "$chain" damaged
finish

#!/bin/bash
# Symbols, PLT stubs and debug files, against readelf, nm and objdump.
# shellcheck disable=SC2317 # check calls the functions
. "${SRCDIR:-$(dirname "$0")/../..}/tests/support/script.sh"
. "$SRCDIR/tests/image/compare.sh"

compile -g -fPIC -fno-toplevel-reorder -c "$SAMPLE" -o library.o
compile -shared -Wl,--build-id library.o -o full.so
strip full.so -o stripped.so

# ---- Which symbol ----

for how in file bytes loaded; do
    check_equal "$how: the public alias" public_spelling \
        "$(name_at full.so __internal_spelling 1 $how ./full.so)"
    check_equal "$how: a function inside another" "outer inner outer -" \
        "$(for at in 3 4 11 12; do name_at full.so outer $at $how ./full.so; done | xargs)"
    check_equal "$how: no size, so up to the next FDE" "unsized unsized -" \
        "$(for at in 0 7 8; do name_at full.so unsized $at $how ./full.so; done | xargs)"
    check_equal "$how: a stripped function has no neighbour's name" - \
        "$(name_at full.so private_function 0 $how ./stripped.so)"
done
check_equal "a static function" private_function "$(name_at full.so private_function 1 file full.so)"
check_equal "no type" untyped "$(name_at full.so untyped 7 file full.so)"
check_equal "start-up code has no sizes" frame_dummy "$(name_at full.so frame_dummy 4 file full.so)"
check_equal "data has no name" - "$(name_at full.so __dso_handle 0 file full.so)"

check "libc's .dynsym" functions_match --dyn-syms "$LIBC" file "$LIBC"
check "libc's .dynsym from memory" functions_match --dyn-syms "$LIBC" loaded libc.so.6
for name in write malloc free raise strchr memcmp open nanosleep; do
    check_equal "libc's $name" $name "$(nm -D "$LIBC" | awk "/ $name@@/"' { print $1 }' |
        "$QUERY" names file "$LIBC" | cut -d' ' -f1)"
done
build_id() {
    readelf -n "$1" | sed -n 's|.*Build ID: \(..\)\(.*\)|\1/\2|p' | sed -n 1p
}
if [[ -e /usr/lib/debug/.build-id/$(build_id "$LIBC").debug ]]; then
    check "libc's debug file" functions_match --syms \
        "/usr/lib/debug/.build-id/$(build_id "$LIBC").debug" loaded libc.so.6
else
    skip_check "libc's debug file" "it is not installed (libc6-dbg)"
fi

# exports_match HOW PATH
exports_match() {
    local name
    for name in before public_spelling after outer; do
        [[ $(name_at hashed.so "$name" 1 "$@") == "$name" ]] || return 1
    done
}
for style in gnu sysv; do
    compile -shared library.o -Wl,--hash-style=$style -o hashed.so
    cp hashed.so bare.so
    drop_sections bare.so
    check "$style hash, from memory" exports_match loaded ./hashed.so
    check "$style hash, no section headers" exports_match file bare.so
done

# ---- PLT stubs ----

# stubs_match TRUTH HOW PATH [SECTION...]: each jump through the GOT that objdump finds there is
# named after the relocation of its slot, an IFUNC's after a symbol at its resolver.
stubs_match() {
    local sections=("${@:4}")
    ((${#sections[@]})) || sections=(.plt .plt.sec .plt.got .iplt)
    {
        nm "$1" | sed 's/^/symbol /'
        readelf -rW "$1" | sed 's/^/relocation /'
        objdump -d --no-show-raw-insn "${sections[@]/#/-j}" "$1"
    } | awk "$AWK_HEX"'
        $1 == "symbol" { names[hex($2)] = names[hex($2)] " " $4 "@plt" }
        $4 ~ /JUMP_SLOT|GLOB_DAT/ { sub(/@.*/, "", $6); slots[hex($2)] = $6 "@plt" }
        $4 ~ /IRELATIVE/ { slots[hex($2)] = names[hex($5)] }
        /jmp +\*.*%rip/ && sub(/:.*# (0x)?/, " ") && hex($2) in slots { print $1, slots[hex($2)] }
    ' >truth
    (($(wc -l <truth) >= 3)) && "$QUERY" names "$2" "$3" <truth >answers &&
        cut -d' ' -f1 answers | paste -d' ' - truth |
        awk '{ for (i = 3; i <= NF && $i != $1; i++); if (i > NF) { print; wrong = 1 } }
             END { exit wrong }'
}

compile -fPIE -DPROGRAM -c "$SAMPLE" -o program.o
for linker in bfd gold lld mold; do
    can_link $linker "$linker's stubs" || continue
    compile -shared library.o -fuse-ld=$linker -o lazy.so
    compile program.o -no-pie -Wl,-z,now -fuse-ld=$linker -o now
    check "$linker's stubs in a library" stubs_match lazy.so file lazy.so
    check "$linker's stubs in a program" stubs_match now file now
    check_equal "$linker's stub from memory" puts@plt "$(objdump -d lazy.so |
        awk '/call.*<puts[@$]plt>/ { print $(NF - 1) }' |
        "$QUERY" names loaded ./lazy.so | cut -d' ' -f1)"
done
compile -shared library.o -Wl,-z,ibtplt -o ibt.so
check "stubs in .plt.sec" stubs_match ibt.so file ibt.so
check_equal "the lazy half of such a stub" \
    "$(objdump -d -j .plt.sec ibt.so | sed -n 's/^0.*<\([a-z]*@plt\)>:/\1/p' | sort | xargs)" \
    "$(objdump -d -j .plt ibt.so | awk '/push +\$/ { print $1 }' | "$QUERY" names file ibt.so |
        cut -d' ' -f1 | grep -v chosen | sort | xargs)"
compile program.o -static -o static
check "a static program's stubs" stubs_match static file static

# ---- Debug files ----

objcopy --only-keep-debug full.so full.debug
objcopy --add-gnu-debuglink=full.debug stripped.so linked.so
compile -shared -Wl,--build-id=0x0123456789 library.o -o other.so

# private_name PLACE [DEBUG-FILE] [HOW]: of /lib/a.so, in a root that has only that debug file.
private_name() {
    rm -rf root
    install -D linked.so root/lib/a.so
    install -D "${2:-full.debug}" "root/$1"
    name_at full.so private_function 0 "${3:-file}" /lib/a.so "$SCRATCH/root"
}
by_id=usr/lib/debug/.build-id/$(build_id full.so).debug
for place in lib/full.debug lib/.debug/full.debug usr/lib/debug/lib/full.debug "$by_id"; do
    check_equal "debug file in ${place%/*}" private_function "$(private_name "$place")"
done
check_equal "by build-id, from memory" private_function "$(private_name "$by_id" full.debug loaded)"
check_equal "another build-id is refused" - "$(private_name "$by_id" other.so)"
cp full.debug changed.debug
echo >>changed.debug
check_equal "another CRC is refused" - "$(private_name lib/full.debug changed.debug)"
objcopy --add-gnu-debuglink=changed.debug stripped.so odd.so
check_equal "the CRC of an odd size" private_function "$(name_at full.so private_function 0 file odd.so)"
objcopy --discard-all --add-gnu-debuglink=full.debug full.so globals.so
check_equal "a .symtab without locals" private_function \
    "$(name_at full.so private_function 0 file globals.so)"
rm full.debug
mkfifo full.debug
check_equal "a FIFO in its place" - "$(name_at full.so private_function 0 file linked.so)"
finish

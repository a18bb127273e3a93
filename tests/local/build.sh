# shellcheck shell=bash
# Building host.c and its libraries.
need_tool readelf objcopy strip
HERE=$SRCDIR/tests/local
read -ra PRIVATE_LIBS <<<"$(sed -n 's/^Libs.private://p' "$BUILDDIR/unspool.pc")"
# shellcheck disable=SC2034 # for the scripts that source this
ARCHIVES=("$NATIVE_DIR/libunspool.a" "$DROP_IN_DIR/libunwind.a" "${PRIVATE_LIBS[@]}" -pthread)
# shellcheck disable=SC2034 # for the scripts that source this
DEBUG_FRAME=(-g -fno-asynchronous-unwind-tables -fno-unwind-tables)

library() {
    compile -shared -fPIC "$HERE/library.c" "$@"
}

# patch_bytes FILE OFFSET: writes standard input there.
patch_bytes() {
    dd of="$1" bs=1 seek=$(($2)) conv=notrunc status=none
}

# drop_table FILE: its .eh_frame_hdr says that it has none.
drop_table() {
    printf '\xff\xff' | patch_bytes "$1" "$(readelf -lW "$1" | awk '$1 == "GNU_EH_FRAME" { print $2 }') + 2"
}

# move_phdrs FILE: into its section .spare, as patchelf moves them to a late segment.
move_phdrs() {
    local offset
    offset=$((0x$(readelf -SW "$1" | sed 's/.*\]//' | awk '$1 == ".spare" { print $4 }')))
    head -c 1088 "$1" | tail -c 1024 | patch_bytes "$1" $offset
    printf '%b' "$(printf '\\x%02x' $((offset & 255)) $((offset >> 8 & 255)) $((offset >> 16)))" | patch_bytes "$1" 32
}

need_archives() {
    is_built static || skip "the static libraries were not built"
}
